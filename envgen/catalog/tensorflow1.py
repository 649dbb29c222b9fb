"""TensorFlow 1's API on a TensorFlow 2: which can host it, and which names it serves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement

from envgen.base.data import read_matrix, read_once
from envgen.base.versions import minor
from envgen.catalog.stacks import Keras, Stack

_REMOVED_PARTS = ("tensorflow.contrib", "tensorflow.examples")


@dataclass(frozen=True)
class Host:
    # A minor version.
    tensorflow: str
    pythons: tuple[str, ...]
    keras: tuple[Keras, ...]
    requires: tuple[str, ...]
    # What the host asks for and does not get, and what it gets in another version than it asks for.
    excludes: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    unserved: tuple[str, ...] = ()
    moved_modules: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Part:
    under: tuple[str, ...]
    successor: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class Api:
    version: str
    host_packages: tuple[str, ...]
    unserved: tuple[str, ...]
    host: tuple[Host, ...]
    private: Mapping[str, str]
    part: tuple[_Part, ...]

    def host_on(self, tensorflow: str) -> Host | None:
        return next((each for each in self.host if each.tensorflow == minor(tensorflow)), None)

    def hosted_by(self, stack: Stack) -> Stack | None:
        """The stack with the Pythons, Keras and packages that this API takes. None if no host."""
        host = self.host_on(stack.version)
        if host is None or stack.api:
            return stack if host else None
        replaced = {Requirement(text).name for text in (*host.excludes, *host.overrides)}
        kept = (text for text in stack.requires if Requirement(text).name not in replaced)
        return replace(
            stack,
            api=self.version,
            pythons=tuple(python for python in stack.pythons if python in host.pythons),
            keras=host.keras,
            requires=(*kept, *host.requires, *host.overrides),
            excludes=host.excludes,
            # A package that asks for TensorFlow 1 is served by this one.
            overrides=(f"{stack.distribution}=={stack.version}", *host.overrides),
        )

    def serves(self, dotted: str, host: Host) -> bool:
        """For a name that TensorFlow 1.15 has."""
        if _is_within(dotted, self._unserved(host)):
            return False
        if not _is_within(dotted, _REMOVED_PARTS):
            return True
        served = self._successors(host)
        return _is_within(dotted, served) or any(_is_within(each, [dotted]) for each in served)

    def table_for(self, host: Host) -> dict[str, object]:
        """What templates/tensorflow1/views.py reads."""
        return {
            "version": self.version,
            "host_packages": self.host_packages,
            "unserved": self._unserved(host),
            "private": dict(self.private),
            "moved_modules": dict(host.moved_modules),
            "successors": self._successors(host),
        }

    def _unserved(self, host: Host) -> list[str]:
        return [f"tensorflow.{name}" for name in (*self.unserved, *host.unserved)]

    def _successors(self, host: Host) -> dict[str, str]:
        return {
            f"tensorflow.{module}.{name}": f"{part.successor}.{name}"
            for part in self.part
            for module in part.under
            if module not in host.unserved
            for name in part.names
        }


def _is_within(dotted: str, modules: Iterable[str]) -> bool:
    return any(f"{dotted}.".startswith(f"{module}.") for module in modules)


@read_once
def tensorflow_1() -> Api:
    return read_matrix("tensorflow1.toml", Api)
