"""Turn an existing project's lines into a target, as far as that needs no index."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import reduce
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from envgen.catalog.load import load_catalog
from envgen.catalog.packages import cuda_part, package_facts
from envgen.catalog.platforms import Platform
from envgen.errors import InputError, excerpt
from envgen.project import ranges
from envgen.project.adoption import Adoption, Note, Relaxed, Wanted
from envgen.project.lines import Line
from envgen.target import values
from envgen.target.options import Target

_KERASES = ("keras", "keras-gpu", "keras-base", "tf-keras")
_ADDRESS = re.compile(r"^[-.]|[/\\@]|\.(whl|zip|tar\.gz)$")
# How `pip freeze` shows a package that conda built, often with the second at which it did.
_FROM_CONDA = re.compile(
    r"([\w.-]+) ?@ ?file:///(?:.*?_(1\d{9})\d{3}\b|.*(?:conda|croot|/ci/|/work\b)).*"
)
# People list these by hand. The others among conda's basics show that conda wrote the file.
_ASKED_FOR = ("pip", "setuptools", "wheel")


@dataclass(frozen=True)
class _Wish:
    """A line about TensorFlow or Keras."""

    line: Line
    name: str
    specifier: SpecifierSet
    pythons: tuple[str, ...]


def adopt(lines: Sequence[Line], platform: Platform, python: str | None = None) -> Adoption:
    """`python` is the one that the user asks for, whatever the project says."""
    adopter = _Adopter(platform)
    for line in lines:
        try:
            outcome = adopter.take(line)
        except InputError as error:
            raise InputError(f"{line.where}: {error.message}", hint=error.hint) from error
        if outcome:
            adopter.outcomes[line] = outcome
    return adopter.finish(lines, python)


class _Adopter:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._keys: dict[str, str | None] = {}
        self._wanted: list[Wanted] = []
        self._wishes: list[_Wish] = []
        self._relaxed: list[Relaxed] = []
        self._pythons = values.PYTHONS
        self._basics = 0
        self._days: list[str] = []
        self.outcomes: dict[Line, str] = {}

    def take(self, line: Line) -> str | None:
        """What became of the line, or None when it is kept as it is."""
        if line.kind == "pip":
            return self._pip(line)
        if line.kind == "optional":
            is_tensorflow = re.match(r"(?i)tensorflow([-_]gpu)?(?![\w.-])", line.text)
            return self._pip(line) if is_tensorflow else "left out; it is optional"
        if line.kind == "conda":
            return self._conda(line)
        if line.kind == "python":
            try:
                return self._python(SpecifierSet(re.sub(r"([<>]=?[\d. ]+)\.\*", r"\1", line.text)))
            except InvalidSpecifier as error:
                raise _unreadable(line, "a range of Pythons", ">=3.9") from error
        if line.kind == "channel":
            kept = line.text in ("conda-forge", "nodefaults")
            return None if kept else "left out; envgen uses conda-forge alone"
        if line.kind == "name":
            try:
                self._keys["name"] = values.name(line.text)
            except InputError as error:
                return f"left out; {error.message}"
            return None
        if line.kind == "code":
            return "left out; only running the file would tell whether it applies"
        return "left out; it has no place in envgen.yml"

    def _pip(self, line: Line) -> str | None:
        text = line.text
        if text.startswith(("-c", "--constraint")):
            return "left out; put the limits you need under add:"
        if text.startswith("-") and not text.startswith(("-e", "--editable")):
            return "left out; indexes and options come from your pip or uv settings"
        if text.lower().rstrip(":") in package_facts().titles:
            return "left out; it looks like a heading"
        if built := _FROM_CONDA.fullmatch(text):
            if built[2]:
                self._days.append(datetime.fromtimestamp(int(built[2]), UTC).date().isoformat())
            return self._requirement(line, built[1]) or "kept by name; the path was conda's"
        if _ADDRESS.search(text.split(";")[0]):
            return self._address(line)
        if line.in_environment and (slip := re.fullmatch(r"([\w.-]+) ?= ?(\d[\w.*]*)", text)):
            text = f"{slip[1]}{ranges.from_conda(slip[2]) or ''}"
            self._relaxed.append(Relaxed(slip[1], line.text, text, "pip knows no single ="))
        return self._requirement(line, text)

    def _address(self, line: Line) -> str | None:
        text = unquote(line.text)
        if wheel := re.search(r"(?:^|[/\\ ])([\w.]+)-(\d[\w.]*)-[^/\\]*\.whl\b", text):
            name, now = wheel[1], f"{wheel[1]}=={wheel[2]}"
            if canonicalize_name(name) in package_facts().tensorflows:
                return self._requirement(line, now)
        if "://" in text or wheel:
            named = re.match(r"([\w.-]+)(?:\[.*\])? ?@", text) or re.search(r"egg=([\w.-]+)", text)
            name = (named or wheel or ["", ""])[1] or re.split(r"\.git\b|@", text.split("/")[-1])[0]
            why = "an address cannot be pinned, so install it afterwards"
            self._relaxed.append(Relaxed(name, excerpt(line.text, 100), None, why))
        return "left out; a path or address cannot be pinned, so install it afterwards"

    def _requirement(self, line: Line, text: str) -> str | None:
        try:
            requirement = Requirement(re.sub(r"([<>]=? ?[\d.]+)\.\*", r"\1", text))
        except InvalidRequirement as error:
            raise _unreadable(line, "a pip requirement", "pandas or pandas==2.2") from error
        name = canonicalize_name(requirement.name)
        pythons = values.PYTHONS
        if requirement.marker:
            pythons = tuple(p for p in pythons if values.may_apply(requirement, self._platform, p))
        if not _is_decided_here(name) and name != "pip":
            self._add(line, str(requirement))
            return None
        if not pythons:
            return "left out; it is for another system"
        return self._decided(_Wish(line, name, requirement.specifier, pythons))

    def _conda(self, line: Line) -> str | None:
        channel, _, spec = re.sub("[\"']", "", line.text).rpartition("::")
        spec = re.sub(r" *([<>=!~,|]+) *", r"\1", " ".join(spec.lower().split()))
        name = values.conda_name(spec)
        # "=1.2=build" and " 1.2 build" end in a build string; ">=1,<=2" does not.
        rest = re.sub(r"\[version=([^\]]*)\]|\[.*\]", lambda m: m[1] or "", spec[len(name) :])
        version, *build = re.split(r"(?<=[\w*])[= ]", rest.strip(), maxsplit=1)
        version = (
            f"={version}"
            if version[:1].isdigit()
            else version.rstrip("=*" * (version in ("*", "=*")))
        )
        if not name:
            raise _unreadable(line, "a conda package", "pandas or pandas=2.2")
        if _is_decided_here(name) or name in package_facts().follow_python:
            self._basics += name in package_facts().follow_python and name not in _ASKED_FOR
            if (
                specifier := ranges.from_conda(version)
            ) is None and name not in package_facts().follow_python:
                raise _unreadable(line, "a conda package", f"{name}=2.10")
            return self._decided(_Wish(line, name, specifier or SpecifierSet(), values.PYTHONS))
        self._add(line, f"{values.CONDA_PREFIX}{name}{version}", "".join(build))
        changes = ["without its build"] * bool(build)
        changes += ["from conda-forge"] * (channel not in ("", "conda-forge"))
        return f"kept, {' and '.join(changes)}" if changes else None

    def _add(self, line: Line, package: str, build: str = "") -> None:
        values.validate("add", package)
        self._wanted.append(Wanted(package, line.where, build))

    def _decided(self, wish: _Wish) -> str | None:
        facts = package_facts()
        if wish.name in facts.follow_tensorflow:
            return "left out; TensorFlow decides its version"
        if wish.name in facts.follow_python:
            return "left out; it comes with Python"
        if wish.name == "python":
            return self._python(wish.specifier)
        if wish.name in (*facts.tensorflows, *_KERASES):
            self._wishes.append(wish)
            return None
        return "replaced by the CUDA and cuDNN that fit the card"

    def _python(self, specifier: SpecifierSet) -> str:
        allowed = tuple(
            python for python in self._pythons if ranges.allows_python(specifier, python)
        )
        if not allowed and self._pythons != values.PYTHONS:
            return "left out; it contradicts another line"
        version = ranges.exact(str(specifier)) or ""
        if len(allowed) == 1 or (not allowed and "." in version):
            self._keys["python"] = allowed[0] if allowed else ".".join(version.split(".")[:2])
        self._pythons = allowed or self._pythons
        python = self._keys.get("python")
        return f"became python: {python}" if python else "envgen chooses a Python in this range"

    def finish(self, lines: Sequence[Line], python: str | None) -> Adoption:
        pythons = (python,) if python else self._pythons
        wishes = self._wishes
        if any(w.pythons != values.PYTHONS for w in wishes):
            python = self._python_for_conditions(pythons)
            for wish in (w for w in wishes if python not in w.pythons):
                self.outcomes[wish.line] = "left out; it is for another Python"
            alike = [
                p for p in pythons if all((p in w.pythons) == (python in w.pythons) for w in wishes)
            ]
            pythons, wishes = tuple(alike), [w for w in wishes if python in w.pythons]
        self._tensorflow([wish for wish in wishes if wish.name not in _KERASES])
        self._keras([wish for wish in wishes if wish.name in _KERASES])
        return Adoption(
            keys=Target.from_keys(self._keys),
            notes=tuple(
                Note(x.where, x.text, self.outcomes[x]) for x in lines if x in self.outcomes
            ),
            relaxed=tuple(self._relaxed),
            pythons=pythons,
            is_dump=self._basics >= 3,
            built=max(self._days, default=None),
        ).with_wanted(self._wanted)

    def _python_for_conditions(self, pythons: Sequence[str]) -> str:
        """The newest for which the TensorFlow that the project asks of it exists."""
        stacks = load_catalog().on(self._platform) or load_catalog().stacks
        lines = [w for w in self._wishes if w.name not in _KERASES and w.line.kind != "optional"]

        def merit(python: str) -> tuple[bool, bool]:
            own = [wish.specifier for wish in lines if python in wish.pythons]
            fitting = (s for s in stacks if all(s.version in specifier for specifier in own))
            return any(python in stack.pythons for stack in fitting), bool(own)

        return max(pythons, key=merit)

    def _tensorflow(self, wishes: list[_Wish]) -> None:
        """Several lines mean what satisfies them all. Extras count when nothing else names it."""
        required = [wish for wish in wishes if wish.line.kind != "optional"]
        versions = [stack.version for stack in load_catalog().stacks]
        taken: list[_Wish] = []
        for wish in wishes:
            limits = [each.specifier for each in (*taken, wish)]
            if required and wish not in required:
                self.outcomes[wish.line] = "left out; it is optional"
            elif taken and not any(all(v in limit for limit in limits) for v in versions):
                self.outcomes[wish.line] = "left out; it contradicts another line"
                if required:
                    why = f"it contradicts {taken[0].line.text}"
                    self._relaxed.append(Relaxed(wish.name, wish.line.text, None, why))
            else:
                taken.append(wish)
        limits = [wish.specifier for wish in taken if "nightly" not in wish.name]
        pinned = [limit for limit in limits if re.fullmatch(r"==[\d.]+", str(limit))]
        merged = pinned[0] if pinned else reduce(SpecifierSet.__and__, limits, SpecifierSet())
        key = self._keys["tensorflow"] = ranges.tensorflow_key(merged)
        for wish in taken:
            usual = wish.name in ("tensorflow", "tensorflow-gpu")
            prefix = "" if usual else "replaced by the GPU build; "
            self.outcomes[wish.line] = prefix + _became("tensorflow", key)

    def _keras(self, wishes: list[_Wish]) -> None:
        # Beside tf-keras, the Keras 3 in a list is only what TensorFlow brought.
        for wish in sorted(wishes, key=lambda wish: wish.name != "tf-keras"):
            value = "2" if wish.name == "tf-keras" else ranges.keras_key(wish.specifier)
            key = self._keys["keras"] = self._keys.get("keras") or value
            is_overruled = value and key != value
            overruled = f"left out; another line has set keras: {key}"
            self.outcomes[wish.line] = overruled if is_overruled else _became("keras", value)


def _is_decided_here(name: str) -> bool:
    facts = package_facts()
    known = ("python", *_KERASES, *facts.tensorflows, *facts.conda_cuda, *facts.follow_tensorflow)
    return name in known or name.startswith("cuda-nvcc") or cuda_part(name) is not None


def _became(key: str, value: str | None) -> str:
    return f"became {key}: {value}" if value else f"envgen chooses the {key} version"


def _unreadable(line: Line, what: str, example: str) -> InputError:
    return InputError(f"{excerpt(line.text, 80)!r} is not {what}", hint=f"write {example}")
