"""Where an install gets its packages: from the indexes, or from a pack."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from envgen.base.folders import cache_folder
from envgen.base.network import Network, read_network
from envgen.environment import preflight
from envgen.environment.place import Place
from envgen.report import Reporter


@dataclass(frozen=True)
class Supply:
    network: Network
    # By name, the file of a pip package that is on this machine already.
    copies: Mapping[str, Path] = field(default_factory=dict)


# Its Supply lasts for as long as the install takes.
Source = Callable[[Place, Reporter], AbstractContextManager[Supply]]


@contextmanager
def from_the_indexes(place: Place, reporter: Reporter) -> Iterator[Supply]:
    move_caches = "point ENVGEN_CACHE_DIR and UV_CACHE_DIR at another disk"
    download, _ = preflight.sizes(place.target.lock, venv=False)
    preflight.require_space(cache_folder("conda"), download, move_caches)
    yield Supply(read_network())
