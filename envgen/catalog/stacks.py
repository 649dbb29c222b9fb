"""Stacks: one build of a back end with one accelerator, on one platform."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from envgen.catalog.accelerators import Accelerator, Cpu, Cuda, Metal
from envgen.catalog.platforms import Platform
from envgen.catalog.runtimes import library_files

TENSORFLOW = "tensorflow"
# Each back end's name in a sentence.
BACKENDS = {TENSORFLOW: "TensorFlow", "torch": "torch", "jax": "JAX"}


@dataclass(frozen=True)
class Line:
    """The stacks among which one target chooses."""

    backend: str = TENSORFLOW
    on_cpu: bool = False


TENSORFLOW_ON_GPU = Line()


@dataclass(frozen=True)
class Keras:
    """A Keras that a TensorFlow can use. With no package it is the one inside TensorFlow."""

    version: str
    package: str | None = None
    accepts: str = ""

    @property
    def module(self) -> str:
        return self.package.replace("-", "_") if self.package else "tensorflow.keras"


@dataclass(frozen=True)
class Stack:
    version: str
    minor: str
    distribution: str
    runs_on: Platform
    pythons: tuple[str, ...]
    broken_pythons: Mapping[str, str] = field(compare=False)
    built_cuda: str
    built_cudnn: str
    sass: tuple[str, ...]
    ptx: tuple[str, ...]
    ptx_newest: str | None
    glibc: str
    requires: tuple[str, ...]
    source_only: tuple[str, ...]
    keras: tuple[Keras, ...]
    needs_ptxas: bool
    accelerator: Accelerator
    # False for a patch that a later one replaces entirely: it is chosen only by name.
    listed: bool
    backend: str = TENSORFLOW
    # Limits that only keep it quiet, and give way to a user's own pin.
    prefers: tuple[str, ...] = ()
    released: str | None = None
    # Capabilities with machine code for only some kernels, and the PTX version of the rest.
    partial_sass: tuple[str, ...] = ()
    ptx_version: str | None = None
    # The glibc that it needs without its CUDA.
    own_glibc: str = "0"
    # Libraries of its CUDA that it does not load.
    without: tuple[str, ...] = ()
    # The oldest card that its makers support, where that is not the oldest with kernels.
    oldest: str | None = None
    # Capabilities for which another stack is better, and why.
    wary_of: tuple[str, ...] = ()
    caution: str = ""
    # The oldest macOS that it runs on, if that is not envgen's usual one.
    macos: str | None = None
    # For TensorFlow on the CUDA that a torch brings: that torch.
    torch: Stack | None = None
    # Under `tensorflow-api: 1`: the version that code sees, what the stack's packages ask for and
    # do not get, and what they get in another version than they ask for.
    api: str | None = None
    excludes: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()

    @property
    def seen_as(self) -> str:
        """The version that the user's code and added packages must suit."""
        return self.api or self.version

    @property
    def id(self) -> str:
        start = "" if self.backend == TENSORFLOW else f"{self.backend}-"
        return f"{start}{self.version}-{self.runs_on.name}-{self.accelerator.id}"

    @property
    def name(self) -> str:
        return BACKENDS[self.backend]

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def on_cpu(self) -> bool:
        return isinstance(self.accelerator, Cpu)

    @property
    def line(self) -> Line:
        return Line(self.backend, self.on_cpu)

    @property
    def platform(self) -> str:
        return self.runs_on.name

    @property
    def runtime(self) -> Cuda | None:
        return self.accelerator if isinstance(self.accelerator, Cuda) else None

    @property
    def metal(self) -> str | None:
        return self.accelerator.plugin if isinstance(self.accelerator, Metal) else None

    @property
    def cuda_from(self) -> str | None:
        return self.runtime.source if self.runtime else None

    @property
    def has_ptxas(self) -> bool:
        if self.backend == "torch":
            return False
        return self.cuda_from == "wheels" or (self.cuda_from == "conda" and self.needs_ptxas)

    @property
    def libraries(self) -> dict[str, str]:
        """The file name of each CUDA library that it loads."""
        if self.runtime is None:
            return {}
        files = library_files(self.built_cuda, self.built_cudnn, self.runs_on.os)
        return {name: file for name, file in files.items() if name not in self.without}
