"""`envgen install`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from envgen.base.network import Network
from envgen.environment.building import Installed as Installed
from envgen.environment.installing import install
from envgen.environment.options import EnvironmentOptions
from envgen.environment.place import Place
from envgen.environment.supply import Supply, from_the_indexes
from envgen.report import Reporter


def install_bundle(
    bundle: Path,
    reporter: Reporter,
    *,
    prefix: Path | None = None,
    label: str | None = None,
    venv: bool = False,
    force: bool = False,
    allow_cpu: bool = False,
    source: Callable[[Place, Reporter], AbstractContextManager[Network]] | None = None,
) -> Installed:
    @contextmanager
    def supplied(place: Place, reporter: Reporter) -> Iterator[Supply]:
        assert source
        with source(place, reporter) as network:
            yield Supply(network)

    options = EnvironmentOptions(prefix, venv, label)
    chosen = supplied if source else from_the_indexes
    return install(bundle, options, reporter, force=force, allow_cpu=allow_cpu, source=chosen)
