"""When nothing fits: name the constraints that clash and the nearest targets that work."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from typing import Any

from packaging.specifiers import SpecifierSet

from envgen.base.versions import at_least, major, numbers
from envgen.base.wording import listing, quoted
from envgen.catalog.load import Catalog
from envgen.catalog.stacks import BACKENDS, TENSORFLOW
from envgen.catalog.systems import systems
from envgen.choose import cards, keras
from envgen.choose.alternatives import other_backends, without_cards
from envgen.choose.explain import objection_to
from envgen.choose.ranking import Ranking, rank
from envgen.choose.rules import progress
from envgen.errors import NoFitError
from envgen.model.plan import Choice
from envgen.target import values
from envgen.target.osnames import system_label
from envgen.target.spec import Spec

_MOST_HINTS = 3
_OTHER_SYSTEMS = {"windows": ("wsl",), "wsl": ("windows", "linux"), "macos": ("linux",)}


@dataclass(frozen=True)
class _Way:
    """A changed target that something fits."""

    changes: dict[str, Any]
    choice: Choice


def require_one_driver(spec: Spec) -> None:
    """Refuse cards that no single driver runs."""
    old = cards.capping_card(spec)
    if spec.driver or old is None or old.last_driver is None:
        return
    for new in spec.gpus:
        if new.first_driver and not cards.within_branch(new.first_driver, old.last_driver):
            raise NoFitError(
                f"no NVIDIA driver runs both {old.name} and {new.name}",
                details=[
                    f"R{old.last_driver} is the last for {old.name}, "
                    f"and R{new.first_driver} is the first for {new.name}."
                ],
                hint="declare only the card you will use, or give the installed one with --driver",
            )


def no_fit(spec: Spec, ranking: Ranking, catalog: Catalog) -> NoFitError:
    ways = _ways_out(spec, catalog)
    problems = [cards.card_problem(spec, gpu) for gpu in spec.gpus]
    if problems and all(problems):
        details = [f"{problem}." for problem in problems]
    else:
        details = list(dict.fromkeys(_clashes(spec, ranking, ways, catalog)))
    advice = [*(_advice(spec, way) for way in ways), *_other_lines(spec, ways, catalog)]
    advice[:0] = _api_1(spec, catalog)
    hint = "use " + ", or ".join(advice) if advice else _last_hint(spec)
    if (
        advice
        and not ways
        and (
            any(demand.tensorflow or demand.keras for demand in spec.demands)
            or any(map(cards.is_on_a_board, spec.gpus))
        )
    ):
        hint = f"{_last_hint(spec)}; or {hint}"
    who = f"target {spec.label}: " if spec.label else ""
    return NoFitError(f"{who}no {_build(spec)} fits {_describe(spec)}", details=details, hint=hint)


def _build(spec: Spec) -> str:
    return f"{'GPU build' if spec.gpus else 'build'} of {BACKENDS[spec.backend]}"


def _other_lines(spec: Spec, ways: list[_Way], catalog: Catalog) -> Iterator[str]:
    """For one who would otherwise need another system, another card, or to port their code."""
    must_move = not ways or any("os" in way.changes for way in ways)
    ports = [w.choice.stack.version for w in ways if {"tensorflow", "keras"} & {*w.changes}]
    if not spec.gpus or not (must_move or ports):
        return
    for choice in other_backends(spec, catalog) if must_move else ():
        yield f"--backend {choice.stack.backend} for {choice.stack.title} on this card"
    cpu = rank(without_cards(spec), catalog).best
    if cpu and (must_move or numbers(cpu.stack.version) < min(map(numbers, ports))):
        yield f"--gpu none for {cpu.stack.name} {cpu.stack.minor} on the CPU"
    elif not cpu and ports and (nearer := _nearer_on_the_cpu(spec, ports, catalog)):
        yield f"--gpu none --tensorflow {nearer.stack.minor}, on the CPU"


def _nearer_on_the_cpu(spec: Spec, ports: list[str], catalog: Catalog) -> Choice | None:
    """For TensorFlow 1 code that has no build of its own version: a later TensorFlow 1."""
    if not spec.tensorflow or any(major(version) == "1" for version in ports):
        return None
    nearest = _nearest(replace(without_cards(spec), tensorflow=None), spec, catalog)
    return nearest if nearest and major(nearest.stack.minor) == "1" else None


def _api_1(spec: Spec, catalog: Catalog) -> list[str]:
    """For TensorFlow 1, or its Keras, on a card that came after it."""
    wants_1 = spec.tensorflow is not None and values.is_tensorflow_1(spec.tensorflow)
    wants_its_keras = "." in (spec.keras or "") and not spec.tensorflow
    if spec.has_api_1 or spec.backend != TENSORFLOW or not (wants_1 or wants_its_keras):
        return []
    if wants_1 and rank(replace(spec, tensorflow=SpecifierSet("<2")), catalog).best:
        return []
    hosted = rank(replace(spec, tensorflow=None, has_api_1=True), catalog).best
    if not hosted or not (wants_1 or hosted.keras.package == "keras"):
        return []
    return [f"--tensorflow-api 1 to run TensorFlow 1 code on TensorFlow {hosted.stack.minor}"]


def _describe(spec: Spec) -> str:
    wishes = {
        "TensorFlow": spec.declared.tensorflow,
        "--tensorflow-api": "1" if spec.has_api_1 else None,
        "version": spec.backend_versions,
        "Python": spec.python,
        "Keras": spec.keras,
        "driver": spec.driver,
        "CUDA up to": spec.cuda,
        "CUDA from": spec.cuda_from,
        "glibc": spec.glibc if spec.glibc != systems().default_glibc else None,
    }
    parts = [f"{what} {value}" for what, value in wishes.items() if value]
    parts += [
        f"{name} {v or ''}".strip() for name, v in spec.front_ends.items() if name != "python"
    ]
    parts += dict.fromkeys(
        demand.package + (demand.keras or "")
        for demand in spec.demands
        if demand.tensorflow or demand.keras or demand.torch is not None
    )
    return f"{spec.machine} with {listing(parts)}" if parts else spec.machine


def _relaxations(spec: Spec) -> Iterator[dict[str, Any]]:
    for key in ("python", "keras", "tensorflow", "backend_versions", "cuda", "cuda_from", "driver"):
        if getattr(spec, key) is not None:
            yield {key: None}
    if spec.glibc and not at_least(spec.glibc, systems().default_glibc):
        yield {"glibc": systems().default_glibc}
    for name, version in spec.front_ends.items():
        if version:
            yield {"front_ends": {**spec.front_ends, name: None}}
        elif name != "python":
            others = {n: v for n, v in spec.front_ends.items() if n != name}
            # R stays R, on the older Keras.
            yield {"front_ends": {**others, "r-keras": None} if name == "r-keras3" else others}
    if not spec.gpus:
        return
    apple = any(gpu.kind == "apple" for gpu in spec.gpus)
    for os in ("macos",) if apple else _OTHER_SYSTEMS.get(spec.os, ()):
        glibc = systems().default_glibc if os in ("linux", "wsl") else None
        yield {"os": os, "glibc": glibc, "arch": None}


def _ways_out(spec: Spec, catalog: Catalog) -> list[_Way]:
    """The smallest sets of changes after which something fits."""
    single = list(_relaxations(spec))
    for count in range(1, len(single) + 1):
        ways = []
        for group in combinations(single, count):
            changes = {key: value for each in group for key, value in each.items()}
            if choice := _nearest(replace(spec, **changes), spec, catalog):
                ways.append(_Way(changes, choice))
        if ways:
            return ways[:_MOST_HINTS]
    return []


def _nearest(relaxed: Spec, wished: Spec, catalog: Catalog) -> Choice | None:
    """The choice that is closest to the TensorFlow, Keras and Python that were asked for."""
    choices = rank(relaxed, catalog).choices
    if not choices:
        return None
    if wished.tensorflow and not relaxed.tensorflow:
        named = [clause.version for clause in wished.tensorflow]
        series = _closest({choice.stack.minor for choice in choices}, named, 2)
        return _nearest(replace(relaxed, tensorflow=SpecifierSet(f"=={series}.*")), wished, catalog)
    if wished.keras and "." in wished.keras and not relaxed.keras:
        offered = [each for choice in choices for each in choice.stack.keras if each.accepts]
        versions = {version for each in offered for version in keras.releases(each)}
        version = _closest(versions, [wished.keras], 3) if versions else None
        return (version and _nearest(replace(relaxed, keras=version), wished, catalog)) or choices[
            0
        ]
    if wished.python and not relaxed.python:
        pythons = {python for choice in choices for python in choice.stack.pythons}
        own = max(numbers(wished.python), (3, 0))
        for python in sorted(pythons, key=lambda p: (abs(numbers(p)[1] - own[1]), p)):
            if best := rank(replace(relaxed, python=python), catalog).best:
                return best
    return choices[0]


def _closest(versions: set[str], named: list[str], parts: int) -> str:
    """Of two that are as close, the later. Each part of a number outweighs all that follow."""

    def distance(version: str) -> int:
        return min(abs(_weight(version, parts) - _weight(other, parts)) for other in named)

    return min(sorted(versions, key=numbers, reverse=True), key=distance)


def _weight(version: str, parts: int) -> int:
    return reduce(lambda total, part: total * 1000 + part, (*numbers(version), 0, 0)[:parts])


def _clashes(spec: Spec, ranking: Ranking, ways: list[_Way], catalog: Catalog) -> Iterator[str]:
    here, name = catalog.on(spec.runs_on, spec.line), BACKENDS[spec.backend]
    system = system_label(spec.os, spec.runs_on.arch)
    if not here:
        yield f"envgen knows no {_build(spec)} for {system} that it could test."
        return
    last = here[0].minor
    if spec.versions and not any(stack.version in spec.versions for stack in here):
        known = f"they run from {here[-1].version} to {here[0].version}"
        if spec.backend != TENSORFLOW:
            known = f"it has {listing(dict.fromkeys(stack.version for stack in here))}"
        wish = spec.declared.tensorflow or spec.versions
        yield f"envgen knows no {_build(spec)} {wish} for {system}: {known}."
        return
    # Explain the stacks that one change would bring in, else the one that came closest.
    versions = [
        way.choice.stack.minor
        for way in ways
        if not {"os", "tensorflow", "backend_versions"} & {*way.changes}
    ]
    versions = versions or [max(ranking.objections, key=lambda pair: progress(pair[1]))[0].minor]
    for version in versions:
        reason = objection_to(version, spec, ranking).reason
        if spec.gpus and version == last != catalog.minors_of(spec.backend)[0]:
            reason = f"is the last with GPU support on {system}, and it {reason}"
        yield f"{name} {version} {reason}."


def _advice(spec: Spec, way: _Way) -> str:
    choice, stack = way.choice, way.choice.stack
    gain = f"{stack.name} {stack.minor} on Python {choice.python}"
    release = choice.keras.version if "." in (spec.keras or "") else major(choice.keras.version)
    flags = {
        "python": f"--python {choice.python}",
        "keras": f"--keras {release}",
        "tensorflow": f"--tensorflow {stack.minor}",
        "backend_versions": f"{stack.backend}=={stack.version}, or no {stack.backend}, under add:",
        "cuda": f"--cuda {stack.runtime.cuda}" if stack.runtime else "it without --cuda",
        "cuda_from": f"--cuda-from {stack.cuda_from}"
        if stack.runtime
        else "it without --cuda-from",
        "driver": f"--driver {choice.min_driver} (after installing that driver)",
        "glibc": f"--glibc {stack.glibc} (in a container, or on a newer system)",
        "os": f"--os {way.changes.get('os')} for {gain}",
        "front_ends": _front_end_advice(spec, way),
    }
    changed = [
        key for key in way.changes if key not in ("glibc", "arch") or "os" not in way.changes
    ]
    return " and ".join(flags[key] for key in changed)


def _front_end_advice(spec: Spec, way: _Way) -> str:
    kept = way.changes.get("front_ends", spec.front_ends)
    wanted = (f"--for {quoted(f'{name}={v}' if v else name)}" for name, v in kept.items())
    dropped = (
        f"{name}={version}" if version else name
        for name, version in spec.front_ends.items()
        if name not in kept or kept[name] != version
    )
    return f"{' '.join(wanted) or '--for python'} in place of {listing(dropped)}"


def _last_hint(spec: Spec) -> str:
    if kerases := [demand.package + demand.keras for demand in spec.demands if demand.keras]:
        return f"leave out {listing(kerases, 'or')}: --keras chooses Keras"
    if limiting := [demand.package for demand in spec.demands if demand.tensorflow]:
        other = ", or use a card that its TensorFlow runs on" if spec.backend == TENSORFLOW else ""
        return f"leave out {listing(limiting, 'or')}{other}"
    if any(gpu.arm_host for gpu in spec.gpus):
        name = BACKENDS[spec.backend]
        return f"use NVIDIA's own {name} build: JetPack's on a Jetson, else its NGC container"
    if not spec.gpus:
        return "`envgen stacks --cpu` lists what there is for each system"
    return "use another card; `envgen stacks` lists the cards that each TensorFlow can use"
