"""What is known of the user's machine, and how a log tells it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from envgen.base.versions import minor
from envgen.catalog.load import load_catalog
from envgen.doctor.matches import Mark, Marks
from envgen.doctor.project import Project
from envgen.errors import InputError
from envgen.frontends.facts import facts
from envgen.hardware.gpu import Gpu
from envgen.hardware.names import find_in_text, identify_reported

_MOST_CARDS = 4


@dataclass(frozen=True)
class Setup:
    gpus: tuple[Gpu, ...] = ()
    os: str | None = None
    glibc: str | None = None
    python: str | None = None
    tensorflow: str | None = None  # its minor
    keras: str | None = None
    driver: str | None = None
    cudnn: str | None = None
    front_end: str | None = None
    # The user's packages, and those that a cure calls for.
    add: tuple[str, ...] = ()
    backend: str | None = None
    on_cpu: bool = False
    # How to change one package in the environment at fault.
    installer: str = "python -m pip install"
    # The folder of an environment that no bundle made, whose packages a new bundle should keep.
    adopted: str | None = None
    # The project whose bundle a cure changes. With none, a cure starts a new one.
    project: Project | None = None


def setup_in(marks: Marks) -> Setup:
    def values(mark: str, name: str) -> list[str]:
        return marks.get(mark, Mark()).values(name)

    pythons = values("python", "python") + [f"3.{n}" for n in values("python", "python_minor")]
    cudnns = [cudnn_version(int(number)) for number in values("cudnn", "cudnn_number")]
    # A resolver lists many versions, and then none is the user's.
    tensorflows = set(values("tensorflow", "tensorflow")) & set(load_catalog().minors)
    front_ends = (name for name in ("r", "dotnet", "spyder", "jupyter") if name in marks)
    return Setup(
        gpus=_cards(marks),
        os=_system(marks),
        python=next(iter(pythons), None),
        tensorflow=tensorflows.pop() if len(tensorflows) == 1 else None,
        driver=next(iter(values("driver", "driver")), None),
        cudnn=next(iter(cudnns + values("cudnn", "cudnn")), None),
        front_end=next(front_ends, None),
    )


def spyder_for(kernels: str) -> str:
    """The value of --for that names the Spyder which goes with this spyder-kernels."""
    for spyder in facts().spyder:
        floor = re.search(r"spyder-kernels>=([\d.]+)", " ".join(spyder.pip))
        if floor and minor(floor[1]) == minor(kernels):
            return f"spyder={spyder.series}"
    return "spyder"


def cudnn_version(number: int) -> str:
    """cuDNN's own number: 8907 is 8.9.7 and, from five digits on, 91002 is 9.10.2."""
    major, rest = divmod(number, 10000 if number >= 10000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


def driver_cards(reports: Iterable[Mapping[str, str]]) -> tuple[Gpu, ...]:
    """The known cards among those that the driver told the probe or the smoke test."""
    return reported_cards((gpu["name"], gpu["compute_capability"]) for gpu in reports)


def reported_cards(reports: Iterable[tuple[str, str]]) -> tuple[Gpu, ...]:
    """The known cards among (name, capability) pairs, one of each capability."""
    cards: dict[str | None, Gpu] = {}
    for name, capability in reports:
        try:
            gpu = identify_reported(name, capability)
        except InputError:
            continue
        cards.setdefault(gpu.compute_capability, gpu)
    return tuple(cards.values())[:_MOST_CARDS]


def _cards(marks: Marks) -> tuple[Gpu, ...]:
    reports = []
    for seen in marks.get("card", Mark()).sightings.values():
        told = seen.values
        capability = f"{told['major']}.{told['minor']}" if "major" in told else ""
        reports.append((told.get("card", ""), told.get("capability", capability)))
    mentions = (seen.values for seen in marks.get("card-mention", Mark()).sightings.values())
    named = (find_in_text(f"{told.get('line', '')} {told['card']}") for told in mentions)
    mentioned = {gpu.compute_capability: gpu for gpu in named if gpu}
    if reported := reported_cards(sorted(reports, key=lambda report: not all(report))):
        return tuple(
            mentioned.get(gpu.compute_capability, gpu) if gpu.name.startswith("sm_") else gpu
            for gpu in reported
        )
    # Prose that names two generations is comparing them.
    return tuple(mentioned.values()) if len(mentioned) == 1 else ()


def _system(marks: Marks) -> str | None:
    if "wsl" in marks and (".dll" not in "".join(marks.get("windows", Mark()).lines())):
        return "wsl"
    weights = {
        name: len(marks[name].sightings) for name in ("macos", "windows", "linux") if name in marks
    }
    return max(weights, key=weights.__getitem__, default=None)
