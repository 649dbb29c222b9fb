"""Check and normalise the value of each option."""

from __future__ import annotations

import contextlib
import re
from calendar import monthrange
from collections.abc import Callable, Iterable
from datetime import date

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from envgen.base.versions import minor
from envgen.catalog.load import load_catalog
from envgen.catalog.platforms import Platform, find_platform
from envgen.catalog.runtimes import SOURCES
from envgen.catalog.stacks import BACKENDS, TENSORFLOW_ON_GPU, Line
from envgen.errors import InputError, did_you_mean, excerpt, redact
from envgen.hardware.gpu import Gpu
from envgen.hardware.names import identify
from envgen.target.dependency import CONDA_PREFIX as CONDA_PREFIX
from envgen.target.dependency import parse_dependency
from envgen.target.formats import is_no_gpu
from envgen.target.options import Index
from envgen.target.osnames import parse_arch, parse_os, system_label

FRONT_ENDS = ("python", "jupyter", "spyder", "r-keras", "r-keras3", "dotnet")
EXPORTS = ("pylock", "explicit", "dockerfile", "apptainer", "uv", "pixi")
_EXPORT_ALIASES = {
    "pylock.toml": "pylock",
    "conda-explicit": "explicit",
    "docker": "dockerfile",
    "singularity": "apptainer",
    "slurm": "apptainer",
}
_BACKEND_ALIASES = {"pytorch": "torch", "tf": "tensorflow"}
_RESERVED_NAMES = re.compile(r"(?i)(base|root|con|prn|aux|nul|com\d|lpt\d)(\..*)?")
_MAX_LENGTH = 300
PYTHONS = tuple(f"3.{number}" for number in range(20, 4, -1))


def _number(label: str, pattern: str, example: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        match = re.fullmatch(pattern, text.strip().lower(), re.ASCII)
        if not match:
            raise InputError(f"{text!r} is not a {label} version", hint=f"write it as {example}")
        return match[1]

    return parse


_PART = r"\d{1,4}"
python = _number("Python", rf"(?:python|py)? ?=*([23]\.{_PART})(?:\.(?:{_PART}|\*|x))?", "3.10")
glibc = _number("glibc", rf"(2\.{_PART})(?:\.{_PART})?", "2.17")
driver = _number("driver", rf"r?(\d{{3}}(?:\.{_PART}){{0,2}})(?:\.xx?)?", "535.104.05 or 535")
keras = _number("Keras", rf"(?:keras ?)?=*(\d(?:\.{_PART}){{0,2}})(?:\.[*x])?", "2, 3 or 2.2.4")
tensorflow_api = _number("TensorFlow API", r"v?([12])(?:\.x)?", "1 or 2")
_cuda = _number("CUDA", rf"(?:cuda ?)?v?(\d\d?(?:\.{_PART}){{0,2}})(?:\.[*x])?", "11.8")


def platform(text: str, line: Line) -> Platform:
    named = parse_os(text)
    return require_platform(named.os, named.arch, line)


def require_platform(os: str, arch: str | None, line: Line | None) -> Platform:
    """With a line, a processor that TensorFlow has no GPU build for is refused too."""
    found = find_platform(os, arch)
    if not found:
        raise InputError(
            f"envgen has nothing for {system_label(os, arch or '')}",
            hint="use --os wsl with --gpu none: WSL2 on that machine takes Linux's Arm packages",
        )
    if line != TENSORFLOW_ON_GPU or load_catalog().on(found):
        return found
    if arch == "x86-64":
        hint = "use --gpu none, or name Apple silicon"
        raise InputError("TensorFlow has no GPU build for Intel Macs", hint=hint)
    hint = "add --backend torch or --backend jax, or use --gpu none"
    raise InputError("TensorFlow has no CUDA build for Arm", hint=hint)


def gpu(text: str) -> Gpu | None:
    return None if is_no_gpu(text) else identify(text)


def backend(text: str) -> str:
    word = text.strip().lower()
    return _one_of(_BACKEND_ALIASES.get(word, word), BACKENDS, "back end")


def cuda(text: str) -> str:
    return minor(_cuda(text))


def tensorflow(text: str) -> SpecifierSet:
    """2.10 is any 2.10.x, and 2.10.1 is that one."""
    bare = re.sub(r"(?i)^(?:tensorflow(?:[-_ ]gpu)?|tf)?[ -]*(?:=(?!=))?", "", text.strip())
    plain = re.fullmatch(r"v?([0-9]+(?:\.[0-9]+)?)(?:\.[x*])?", bare)
    wanted = f"=={plain[1]}.*" if plain else re.sub(r"^v?(?=\d)", "==", bare)
    try:
        if wanted and "===" not in wanted and (specifier := SpecifierSet(wanted)):
            return specifier
    except InvalidSpecifier:
        pass
    raise InputError(
        f"{text!r} is not a TensorFlow version", hint='write it as 2.10, 2.10.1 or ">=2.16,<2.20"'
    )


def is_tensorflow_1(versions: SpecifierSet) -> bool:
    """Whether it allows nothing later."""
    return (versions & ">=2").is_unsatisfiable()


def as_of(text: str) -> str:
    """A day. A month or a year means its last."""
    parts = re.fullmatch(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?", text.strip(), re.ASCII)
    with contextlib.suppress(ValueError):
        if parts and 2000 <= (year := int(parts[1])) < 3000:
            month = int(parts[2] or 12)
            return date(year, month, int(parts[3] or monthrange(year, month)[1])).isoformat()
    raise InputError(f"{text!r} is not a date", hint="write the year first: 2021-11-30, or 2021-11")


def _one_of(text: str, choices: Iterable[str], label: str) -> str:
    word = text.strip().lower().replace("_", "-")
    if word not in choices:
        hint = did_you_mean(word, choices) or f"use one of: {', '.join(choices)}"
        raise InputError(f"unknown {label} {text!r}", hint=hint)
    return word


def cuda_from(text: str) -> str:
    return _one_of(text, SOURCES, "source of CUDA")


def export(text: str) -> str:
    return _one_of(_EXPORT_ALIASES.get(text.strip().lower(), text), EXPORTS, "export")


def front_end(text: str) -> tuple[str, str | None]:
    """A front end's name, and the version in "spyder=5.5"."""
    word, equals, version = text.partition("=")
    known = _one_of(word, FRONT_ENDS, "front end")
    if not equals:
        return known, None
    if known != "spyder":
        raise InputError(f"{known} takes no version", hint=f"write it as {known}")
    return known, _number("Spyder", rf"=?(\d(?:\.{_PART}){{0,2}})", "spyder=5.5")(version)


def name(text: str) -> str:
    """A name that is safe as a folder, in a command and in every generated file."""
    if not re.fullmatch(r"\w([\w.-]{0,62}\w)?", text):
        raise InputError(
            f"{text!r} cannot be used as a name",
            hint="use up to 64 letters, digits and _, with . or - only between them",
        )
    if _RESERVED_NAMES.fullmatch(text):
        raise InputError(f"the name {text!r} is reserved", hint="choose another name")
    return text


def package(text: str) -> str:
    """An entry of `add:` in its normal form."""
    return str(parse_dependency(text))


def index_name(text: str) -> str:
    """One that can also stand in a variable's name, as in UV_INDEX_LAB_PASSWORD."""
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", text, re.ASCII):
        raise InputError(
            f"{excerpt(text)!r} cannot be the name of an index", hint="use one word, such as lab"
        )
    return text


def index_url(text: str) -> str:
    if redact(text) != text:
        raise InputError(
            f"{excerpt(text, 200)} holds a login, which must not be saved in a bundle",
            hint="leave it out, and keep it in ~/.netrc, or in UV_INDEX_NAME_USERNAME and "
            "UV_INDEX_NAME_PASSWORD, with the index's name for NAME",
        )
    if not re.fullmatch(r"(?:https?://[\w\[]|file:///)[\w.~:/\[\]+%@-]*", text, re.ASCII):
        raise InputError(
            f"{excerpt(text, 200)!r} is not the address of a package index",
            hint="write it as https://HOST/simple",
        )
    return text


def bare_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", text, re.ASCII):
        raise InputError(
            f"{excerpt(text)!r} is not a package's name",
            hint="give the name alone here, and its versions under add:",
        )
    return text


def may_apply(
    requirement: Requirement, platform: Platform, python: str | None, extra: str = ""
) -> bool:
    """Whether its marker holds there, on that Python or else on any."""
    marker = requirement.marker
    for each in [python] if python else PYTHONS:
        machine = {"python_version": each, "python_full_version": f"{each}.9", "extra": extra}
        try:
            if marker is None or marker.evaluate({**platform.markers, **machine}):
                return True
        except (ValueError, KeyError) as error:
            raise InputError(
                f"the condition in {str(requirement)!r} cannot be worked out",
                hint='write one such as sys_platform == "win32", or leave it out',
            ) from error
    return False


def package_name(text: str) -> str:
    """The name in a pip requirement, or in conda:SPEC."""
    if text.startswith(CONDA_PREFIX):
        return conda_name(text.removeprefix(CONDA_PREFIX))
    return canonicalize_name(Requirement(text).name)


def conda_name(spec: str) -> str:
    return re.split(r"[<>=!~ \[]", spec, maxsplit=1)[0]


_PARSERS: dict[str, Callable[[str], object]] = {
    "gpu": gpu,
    "os": parse_os,
    "backend": backend,
    "arch": parse_arch,
    "glibc": glibc,
    "python": python,
    "keras": keras,
    "for": front_end,
    "tensorflow": tensorflow,
    "driver": driver,
    "cuda": cuda,
    "cuda-from": cuda_from,
    "add": package,
    "name": name,
    "export": export,
    "as-of": as_of,
    "tensorflow-api": tensorflow_api,
    # The parts of an entry under `indexes:`.
    "index": index_name,
    "url": index_url,
    "packages": bare_name,
}


def validate_index(index: Index) -> None:
    validate("index", index.name)
    for served in index.packages:
        validate("packages", served)
    # The address may be one that envgen.yml has already.
    if index.url:
        validate("url", index.url)


def validate(key: str, text: object) -> None:
    """Raise InputError unless this is a valid value, or list item, for the key."""
    if key not in _PARSERS:
        return
    if not isinstance(text, str):
        raise InputError(f"{key} must be text, not {text!r}", hint="put quotes around it")
    if len(text) > _MAX_LENGTH or not text.strip().isprintable():
        raise InputError(
            f"{key} {excerpt(text, 40)!r} must be one line of up to {_MAX_LENGTH} characters",
            hint="retype the value",
        )
    _PARSERS[key](text)
