"""The sets of CUDA and cuDNN that environments hold: matrices/runtimes.toml."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from envgen.base.data import checking, read_matrix, read_once
from envgen.base.shapes import ShapeError, require_keys, require_name
from envgen.base.versions import major, minor, numbers
from envgen.catalog.accelerators import Cuda, part_of
from envgen.catalog.cuda import cuda_releases

_FILE = "runtimes.toml"
_Source = Literal["wheels", "conda", "system"]
SOURCES: tuple[str, ...] = get_args(_Source)
SOURCE_LABELS = {"wheels": "NVIDIA's pip packages", "conda": "conda-forge", "system": "the system"}
_ALWAYS_LOADED = ("cudart", "cublas", "cufft", "curand", "cusolver")


@dataclass(frozen=True)
class _Toolkit:
    glibc: str = "0"
    pins: Mapping[str, str] = field(default_factory=dict)
    linux_pins: Mapping[str, str] = field(default_factory=dict)
    ptxas: str | None = None
    download: str | None = None


@dataclass(frozen=True)
class _Cudnn:
    version: str
    windows_version: str | None = None
    glibc: str = "0"
    download: str | None = None


@dataclass(frozen=True)
class _Matrix:
    libraries: Mapping[str, Mapping[str, str]]
    cudnn_kernels: Mapping[str, tuple[str, str]]
    wheel_names: Mapping[str, Mapping[str, str]]
    toolkit: Mapping[_Source, Mapping[str, _Toolkit]]
    cudnn: Mapping[_Source, Mapping[str, _Cudnn]]


@read_once
def _matrix() -> _Matrix:
    matrix = read_matrix(_FILE, _Matrix)
    with checking(_FILE):
        for table in ("toolkit", "cudnn"):
            require_keys(getattr(matrix, table), SOURCES, SOURCES, table)
        for cuda, files in matrix.libraries.items():
            require_name(cuda, cuda_releases(), "libraries", "cuda.csv")
            known = [*_ALWAYS_LOADED, "cublasLt", "cusparse"]
            require_keys(files, _ALWAYS_LOADED, known, f"libraries.{cuda}")
        for source, toolkits in matrix.toolkit.items():
            for cuda, toolkit in toolkits.items():
                where = f"toolkit.{source}.{cuda}"
                require_name(cuda, cuda_releases(), where, "cuda.csv")
                if source == "wheels":
                    require_name(major(cuda), matrix.wheel_names, where, "wheel_names")
                    names = matrix.wheel_names[major(cuda)]
                    require_keys(names, ["cudnn"], names, f"wheel_names.{major(cuda)}")
                    for part in (*toolkit.pins, *toolkit.linux_pins):
                        require_name(part, names, f"{where}.pins", f"wheel_names.{major(cuda)}")
    return matrix


def cudnn_capabilities(version: str) -> tuple[str, str]:
    """The oldest and the newest compute capability that a cuDNN has kernels for."""
    table = _matrix().cudnn_kernels
    reached = [since for since in table if numbers(since) <= (*numbers(version), 0)]
    return table[reached[-1] if reached else next(iter(table))]


def library_files(cuda: str, cudnn: str, os: str) -> dict[str, str]:
    """The file name of each library that a TensorFlow built for this CUDA and cuDNN loads."""
    suffixes = {**_matrix().libraries[cuda], "cudnn": major(cudnn)}
    if os == "windows":
        return {name: f"{name}64_{end.replace('.', '')}.dll" for name, end in suffixes.items()}
    return {name: f"lib{name}.so.{end}" for name, end in suffixes.items()}


def require_libraries(cuda: str, runtimes: list[Cuda], where: str) -> None:
    """Each runtime must supply all that a build for this CUDA loads."""
    require_name(cuda, _matrix().libraries, f"{where}.cuda", f"the libraries of {_FILE}")
    for each in (each for each in runtimes if each.source == "wheels"):
        for part in map(part_of, _matrix().libraries[cuda]):
            if part not in each.wheels:
                raise ShapeError(where, f"{each.id} has no pin for {part!r} in {_FILE}")


def runtime(name: str, os: str, where: str = "") -> Cuda:
    """`where` is the place that names it, for the error if there is no such runtime."""
    built = _built_runtimes()
    if (name, os) not in built:
        built[name, os] = _build_runtime(name, os, where)
    return built[name, os]


@read_once
def _built_runtimes() -> dict[tuple[str, str], Cuda]:
    return {}


def _build_runtime(name: str, os: str, where: str) -> Cuda:
    matrix, (source, _, versions) = _matrix(), name.partition("-")
    cuda, _, series = versions.partition("-")
    toolkit = next((rows.get(cuda) for s, rows in matrix.toolkit.items() if s == source), None)
    cudnn = next((rows.get(series) for s, rows in matrix.cudnn.items() if s == source), None)
    if toolkit is None or cudnn is None:
        raise ShapeError(where, f"{name!r} is not a toolkit and a cudnn of {_FILE}")
    version = (os == "windows" and cudnn.windows_version) or cudnn.version
    pins = {**toolkit.pins, **(toolkit.linux_pins if os == "linux" else {}), "cudnn": version}
    wheels = {part: matrix.wheel_names[major(cuda)][part] for part in pins if source == "wheels"}
    return Cuda(
        id=name,
        source=source,
        cuda=cuda,
        cudnn=version,
        glibc=max(toolkit.glibc, cudnn.glibc, key=numbers),
        wheels=wheels,
        pip=tuple(f"{wheel}=={pins[part]}" for part, wheel in wheels.items()),
        conda=(f"cudatoolkit {cuda}.*", f"cudnn =={version}") if source == "conda" else (),
        ptxas=toolkit.ptxas,
        cuda_download=toolkit.download,
        cudnn_download=cudnn.download,
    )


def brought_by_torch(cuda: str, cudnn: str, ptxas: str | None, where: str) -> Cuda:
    """NVIDIA's wheels as torch pins them. envgen adds no pin of its own."""
    require_name(cuda, _matrix().libraries, f"{where}.cuda", f"the libraries of {_FILE}")
    return Cuda(
        id=f"wheels-{cuda}-{minor(cudnn)}",
        source="wheels",
        cuda=cuda,
        cudnn=cudnn,
        glibc="0",
        wheels=_matrix().wheel_names[major(cuda)],
        pip=(),
        conda=(),
        ptxas=ptxas,
        cuda_download=None,
        cudnn_download=None,
    )


@read_once
def cuda_parts() -> dict[str, str]:
    """The part of CUDA in each of NVIDIA's wheels, by the wheel's name without its -cu12."""
    tables = _matrix().wheel_names.values()
    return {without_cuda_major(wheel): part for names in tables for part, wheel in names.items()}


def without_cuda_major(wheel: str) -> str:
    name, _, suffix = wheel.rpartition("-cu")
    return name if suffix.isdigit() else wheel
