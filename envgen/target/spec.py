"""What a declared target means."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from envgen.base.wording import listing
from envgen.catalog.companions import Demand
from envgen.catalog.platforms import Platform, platform_of
from envgen.catalog.stacks import BACKENDS, TENSORFLOW, Line
from envgen.errors import InputError
from envgen.hardware.gpu import Gpu
from envgen.target import values
from envgen.target.dependency import Dependency, FromIndex, parse_dependency
from envgen.target.formats import FIRST, Format
from envgen.target.options import Index, Target
from envgen.target.osnames import System, parse_arch, parse_os, system_label

_Parsed = TypeVar("_Parsed")
_CONTAINERS = {"dockerfile", "apptainer"}


@dataclass(frozen=True)
class Ruling:
    """Stacks on which the added packages did not solve."""

    # A specifier. With no Python, the ruling is for all.
    tensorflow: str
    python: str | None
    reason: str
    # If it is only for the stacks that share this torch's CUDA.
    torch: str | None = None


@dataclass(frozen=True)
class Spec:
    """A target with every value parsed and every default filled in."""

    declared: Target
    label: str | None  # its name under `targets:`
    gpus: tuple[Gpu, ...]  # none for a CPU target
    os: str
    glibc: str | None
    python: str | None
    keras: str | None
    front_ends: Mapping[str, str | None]
    tensorflow: SpecifierSet | None
    driver: str | None
    cuda: str | None
    cuda_from: str | None
    dependencies: tuple[Dependency, ...]
    name: str
    with_r: bool
    with_spyder: bool
    with_jupyterlab: bool
    exports: tuple[str, ...]
    # None for the system's usual processor.
    arch: str | None = None
    as_of: str | None = None
    backend: str = TENSORFLOW
    # For another back end, what `tensorflow` is for TensorFlow. `add: torch==2.10.0` sets it.
    backend_versions: SpecifierSet | None = None
    indexes: tuple[Index, ...] = ()
    # Whether `import tensorflow` is to offer TensorFlow 1's names, on a TensorFlow 2.
    has_api_1: bool = False
    # The rest is not declared: it is found out on the way to a lock.
    demands: tuple[Demand, ...] = ()
    ruled_out: tuple[Ruling, ...] = ()
    # What its local and git packages need from an index, but for TensorFlow.
    brought: tuple[Dependency, ...] = ()
    # A bundle's stack, for these very cards and driver. Faults found since do not move it.
    held_stack: str | None = None

    @property
    def runs_on(self) -> Platform:
        return platform_of(self.os, self.arch)

    @property
    def platform(self) -> str:
        return self.runs_on.name

    @property
    def line(self) -> Line:
        return Line(self.backend, on_cpu=not self.gpus)

    @property
    def versions(self) -> SpecifierSet | None:
        """Those of its back end that it allows."""
        return self.tensorflow if self.backend == TENSORFLOW else self.backend_versions

    def with_versions(self, versions: SpecifierSet | None) -> Spec:
        if self.backend == TENSORFLOW:
            return replace(self, tensorflow=versions)
        return replace(self, backend_versions=versions)

    @property
    def machine(self) -> str:
        """As in "Quadro T1000 on WSL2"."""
        cards = listing(gpu.name for gpu in self.gpus) or "the CPU"
        return f"{cards} on {system_label(self.os, self.runs_on.arch)}"

    @property
    def added(self) -> tuple[str, ...]:
        """As `add:` spells them."""
        return tuple(map(str, sorted(self.dependencies, key=lambda each: each.in_conda)))

    @cached_property
    def from_indexes(self) -> list[Dependency]:
        """The pip packages with no direct source, but for those marked for another system."""
        asked = (d for d in (*self.dependencies, *self.brought) if isinstance(d.source, FromIndex))
        return [d for d in asked if values.may_apply(d.requirement, self.runs_on, self.python)]

    @cached_property
    def requirements(self) -> list[Requirement]:
        return [each.requirement for each in self.from_indexes]

    @property
    def exports_container(self) -> bool:
        return bool(_CONTAINERS & {*self.exports})

    @property
    def windows_driver(self) -> bool:
        return self.os in ("windows", "wsl")


def validate_target(target: Target) -> None:
    for key, value in target.declared().items():
        for item in value if isinstance(value, tuple) else [value]:
            values.validate(key, item)


def parse_target(target: Target, label: str | None = None, format: Format = FIRST) -> Spec:
    """Needs `gpu` and `os`: nothing here looks at this machine."""
    validate_target(target)
    has_api_1 = _maybe(values.tensorflow_api, target.tensorflow_api) == "1"
    versions = _maybe(values.tensorflow, target.tensorflow)
    if has_api_1 and versions and values.is_tensorflow_1(versions):
        # That is the version which the code sees, and says nothing of the one which computes.
        target = replace(target, tensorflow=None)
    if not target.gpu or not target.os:
        raise InputError(
            f"target {label} must name its gpu and os" if label else "a gpu and an os are needed",
            hint='declare them, for example gpu: "Quadro T1000" and os: windows',
        )
    system, gpus, backend = parse_os(target.os), _gpus(target), _backend(target)
    os, arch = system.os, _arch(target, system, gpus, Line(backend, on_cpu=not gpus))
    glibc = _maybe(values.glibc, target.glibc) or system.glibc or format.glibc
    front_ends = _front_ends(target)
    added = _dependencies(target)
    exports = {values.export(text) for text in target.export}
    if exports & _CONTAINERS and os not in ("linux", "wsl"):
        raise InputError(
            "containers run Linux, and this target does not", hint="use --os linux or --os wsl"
        )
    uses_r = any(name.startswith("r-") for name in front_ends)
    return Spec(
        declared=target,
        label=label,
        gpus=gpus,
        os=os,
        glibc=glibc if os in ("linux", "wsl") else None,
        python=_maybe(values.python, target.python),
        keras=_maybe(values.keras, target.keras),
        front_ends=front_ends,
        tensorflow=_maybe(values.tensorflow, target.tensorflow),
        # A team may share these keys, and they say nothing of its machine with no GPU.
        driver=_maybe(values.driver, target.driver) if gpus else None,
        cuda=_maybe(values.cuda, target.cuda) if gpus else None,
        cuda_from=_maybe(values.cuda_from, target.cuda_from) if gpus else None,
        dependencies=added,
        name=target.name or (format.name_for_r if uses_r else _name(format, backend, gpus)),
        with_r=bool(target.with_r),
        with_spyder=bool(target.with_spyder),
        with_jupyterlab=bool(target.with_jupyterlab),
        exports=tuple(sorted(exports)),
        arch=arch,
        as_of=_maybe(values.as_of, target.as_of),
        backend=backend,
        backend_versions=_backend_versions(backend, added),
        indexes=tuple(target.indexes),
        has_api_1=has_api_1,
    )


def _gpus(target: Target) -> tuple[Gpu, ...]:
    found = dict.fromkeys(map(values.gpu, target.gpu))
    if None in found and len(found) > 1:
        raise InputError(
            "gpu: none cannot stand beside a card",
            hint="keep one, or give each machine a target of its own with --target NAME",
        )
    return tuple(gpu for gpu in found if gpu)


def _backend(target: Target) -> str:
    backend = _maybe(values.backend, target.backend) or TENSORFLOW
    if backend != TENSORFLOW and _maybe(values.tensorflow_api, target.tensorflow_api) == "1":
        raise InputError(
            f"TensorFlow 1 code cannot run on backend: {backend}", hint="leave out one of the two"
        )
    if backend != TENSORFLOW and target.tensorflow:
        raise InputError(
            f"tensorflow: {target.tensorflow} means nothing with backend: {backend}",
            hint=f"take it out of the options and of envgen.yml; --add {backend}==VERSION "
            f"chooses a {BACKENDS[backend]}",
        )
    return backend


def _dependencies(target: Target) -> tuple[Dependency, ...]:
    served_by = {name: index.name for index in target.indexes for name in index.packages}
    parsed = {str(each): each for each in map(parse_dependency, target.add)}.values()
    return tuple(
        replace(each, source=FromIndex(served_by.get(each.name)))
        if each.source == FromIndex()
        else each
        for each in parsed
    )


def _backend_versions(backend: str, added: Iterable[Dependency]) -> SpecifierSet | None:
    limits = [each.specifier for each in added if each.name == backend and not each.in_conda]
    return SpecifierSet(",".join(limits)) if backend != TENSORFLOW and any(limits) else None


def _arch(target: Target, system: System, gpus: tuple[Gpu, ...], line: Line) -> str | None:
    usual, named = platform_of(system.os).arch, _maybe(parse_arch, target.arch)
    if named and system.names_arch and named != (system.arch or usual):
        raise InputError(
            f"arch: {target.arch} contradicts os: {target.os}", hint="name the processor only once"
        )
    is_implied = gpus and all(gpu.arm_host for gpu in gpus) and system.os == "linux"
    arch = named or system.arch or ("arm64" if is_implied and not system.names_arch else usual)
    values.require_platform(system.os, arch, line if system.arch else None)
    return None if arch == usual else arch


def _name(format: Format, backend: str, gpus: tuple[Gpu, ...]) -> str:
    if backend != TENSORFLOW:
        return f"keras-{backend}" if gpus else f"keras-{backend}-cpu"
    return format.name if gpus else "tf-cpu"


def _maybe(parse: Callable[[str], _Parsed], text: str | None) -> _Parsed | None:
    return None if text is None else parse(text)


def _front_ends(target: Target) -> dict[str, str | None]:
    """The declared front ends, and those that a --with option implies."""
    wanted: dict[str, str | None] = {}
    for name, version in map(values.front_end, target.front_ends):
        if version and wanted.get(name) not in (None, version):
            raise InputError(f"{name} is given with two versions", hint="keep one")
        wanted[name] = version or wanted.get(name)
    if target.with_spyder:
        wanted.setdefault("spyder")
    if target.with_jupyterlab:
        wanted.setdefault("jupyter")
    if target.with_r and not any(name.startswith("r-") for name in wanted):
        raise InputError("--with-r needs an R front end", hint="add --for r-keras")
    return {name: wanted[name] for name in values.FRONT_ENDS if name in wanted} or {"python": None}
