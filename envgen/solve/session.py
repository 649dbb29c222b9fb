"""The two solvers for the length of one run."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from envgen.base.addresses import checked
from envgen.base.network import Network
from envgen.base.threads import Memo
from envgen.catalog.platforms import Platform
from envgen.errors import ToolError
from envgen.index.origins import Origins
from envgen.index.releases import PackageIndex
from envgen.model.lock import PipPackage
from envgen.solve.conda import CondaLayer, CondaProject, CondaRequest, conda_projects, solve_conda
from envgen.solve.direct import lock_origins
from envgen.solve.failures import Unsatisfiable
from envgen.solve.pip import PipRequest, solve_pip
from envgen.solve.workers import Workers
from envgen.target.dependency import Dependency
from envgen.target.options import Index

# Each connection looks up the index's name. A name server drops lookups that come too fast,
# and each drop costs five seconds.
_UV_AT_ONCE, _CONNECTIONS_EACH = 2, 6


class Solvers:
    """Answers each distinct request once, however many targets and threads ask it."""

    def __init__(self, network: Network, targets: int) -> None:
        self.network = replace(network, connections=_CONNECTIONS_EACH) if targets > 1 else network
        self.projects = PackageIndex(self.network)
        self._turns = threading.Semaphore(_UV_AT_ONCE)
        self._outage: ToolError | None = None
        self._memo = Memo()
        self._workers = Workers()

    def close(self) -> None:
        self._workers.close()

    def use_login(self, address: str) -> None:
        """For this run only, log in to an index with the login in this address."""
        logins = (*self.network.logins, checked(address, "the project's file"))
        self.network = replace(self.network, logins=logins)
        self.projects = PackageIndex(self.network)

    def origins(
        self,
        dependencies: Sequence[Dependency],
        indexes: Sequence[Index],
        bundle: Path | None,
        locked: Sequence[PipPackage] = (),
        refresh: Collection[str] = (),
        *,
        platform: Platform,
    ) -> Origins:
        """Lock the folders, files and repositories among them. See `lock_origins`."""
        asked = Origins(tuple(dependencies), tuple(indexes), locked=tuple(locked))
        return lock_origins(asked, bundle or Path(), refresh, platform, self.projects, self._memo)

    def conda_projects(self, names: Sequence[str], platform: Platform) -> dict[str, CondaProject]:
        return conda_projects(names, platform, self.network, self._workers)

    def start_conda(self, platform: Platform) -> None:
        """Have the channel's index read, which is most of a solve."""
        _in_background(lambda: self.conda_projects(["pip"], platform))

    def conda(self, request: CondaRequest) -> CondaLayer:
        return self._memo.once(request, lambda: solve_conda(request, self.network, self._workers))

    def pip(self, request: PipRequest) -> tuple[PipPackage, ...]:
        return self._memo.once(request, lambda: self._pip_in_turn(request))

    def start_pip(self, request: PipRequest) -> None:
        """Begin a solve that will be asked for. Its failure is raised to whoever asks."""
        _in_background(lambda: self.pip(request))

    def pip_if_cached(self, request: PipRequest) -> tuple[PipPackage, ...] | None:
        """Exactly the preferred versions, if index data fetched moments ago shows that they fit."""
        offline = replace(self.network, offline=True)
        try:
            packages = self._memo.once(
                ("cached", request), lambda: solve_pip(request, offline, self.projects)
            )
        except (Unsatisfiable, ToolError):
            return None
        return packages if {(p.name, p.version) for p in packages} == {*request.prefer} else None

    def _pip_in_turn(self, request: PipRequest) -> tuple[PipPackage, ...]:
        with self._turns:
            # Those still waiting need not each sit out a dead index.
            if self._outage:
                raise self._outage
            try:
                return solve_pip(request, self.network, self.projects)
            except ToolError as error:
                self._outage = error
                raise


def _in_background(work: Callable[[], object]) -> None:
    def quietly() -> None:
        with suppress(Exception):
            work()

    threading.Thread(target=quietly).start()
