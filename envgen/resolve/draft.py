"""Lock a bundle without writing it, for `make`, `add` and `remove`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from envgen.bundle.changes import Change, changes_between
from envgen.bundle.record import Record, read_record
from envgen.bundle.staleness import agreement_findings, file_findings, target_findings
from envgen.bundle.write import recover, refuse_foreign_files, write_bundle
from envgen.model.summary import Summary
from envgen.report import Reporter
from envgen.resolve.request import Request, declare
from envgen.target.manifest import Manifest, read_manifest

if TYPE_CHECKING:
    from envgen.model.plan import Plan
    from envgen.project.adoption import Adoption, Relaxed
    from envgen.resolve.adopting import TargetLayers
    from envgen.solve.requests import Pins
    from envgen.solve.session import Solvers


_ALWAYS_WRITTEN = ["README.md", "requirements.txt", "environment.yml", "smoke_test.py"]


@dataclass(frozen=True)
class Made:
    """A bundle after `make` or `update`."""

    folder: Path
    # Each target as `--json` shows it.
    targets: tuple[dict[str, Any], ...]
    # The files that were written or removed.
    written: tuple[str, ...] = ()
    # How pins moved. Empty for a new bundle.
    changes: tuple[Change, ...] = ()
    # The pins of an adopted project that were loosened or dropped.
    relaxed: tuple[Relaxed, ...] = ()

    @property
    def summaries(self) -> list[Summary]:
        return [Summary.from_json(target) for target in self.targets]

    def to_json(self) -> dict[str, Any]:
        return {
            "folder": str(self.folder),
            "targets": list(self.targets),
            "written": list(self.written),
            "changes": [change.to_json() for change in self.changes],
            "relaxed": [each.to_json() for each in self.relaxed],
        }


@dataclass(frozen=True)
class Draft:
    """A bundle that has been locked, and not yet written."""

    made: Made
    record: Record
    # Every generated file. None when the bundle has them all already.
    files: Mapping[str, bytes] | None
    manifest_text: str
    text_when_read: str | None

    def write(self, reporter: Reporter) -> Made:
        bundle, files = self.made.folder, self.files
        if files is None and self.manifest_text == self.text_when_read:
            return self.made
        # Options may respell envgen.yml and mean the same.
        files = files or {path: (bundle / path).read_bytes() for path in self.record.files}
        written = write_bundle(bundle, files, self.manifest_text, self.text_when_read, reporter)
        return replace(self.made, written=tuple(written))


def draft_bundle(
    request: Request,
    bundle: Path,
    reporter: Reporter,
    *,
    latest: bool = False,
    offline: bool = False,
    edit: Callable[[Manifest], Manifest] | None = None,
) -> Draft:
    with _one_session(offline) as solvers:
        return _draft(request, bundle, reporter, solvers, latest, edit)


@contextmanager
def _one_session(offline: bool) -> Iterator[Callable[[int], Solvers]]:
    """Opened at first need. It serves adopting and locking, so that no index is asked twice."""
    opened: list[Solvers] = []

    def solvers(targets: int) -> Solvers:
        from envgen.base.network import read_network
        from envgen.solve.session import Solvers

        opened[:] = opened or [Solvers(read_network(offline=offline), targets)]
        return opened[0]

    try:
        yield solvers
    finally:
        for session in opened:
            session.close()


def _draft(
    request: Request,
    bundle: Path,
    reporter: Reporter,
    solvers: Callable[[int], Solvers],
    latest: bool,
    edit: Callable[[Manifest], Manifest] | None,
) -> Draft:
    recover(bundle, reporter)
    saved, old = read_manifest(bundle), read_record(bundle)
    relaxed: list[Relaxed] = []

    def fit(adoption: Adoption, setting: TargetLayers) -> Adoption:
        from envgen.resolve.fitting import fit_project

        adoption = fit_project(adoption, setting, old, solvers(1), reporter)
        relaxed.extend(adoption.relaxed)
        return adoption

    manifest = declare(edit(saved) if edit and saved else saved, request, reporter, fit)
    text_when_read = saved.text if saved else None
    if old and not latest:
        edited = target_findings(manifest.specs(), manifest.same_tensorflow, old)
        if not edited and not file_findings(bundle, old) and not agreement_findings(bundle, old):
            made = Made(bundle, summaries(old), relaxed=tuple(relaxed))
            return Draft(made, old, None, manifest.text, text_when_read)
    # Solving is what takes time to import, and the lines above are all that most runs need.
    from envgen.resolve import held as planning

    plans = planning.plans_for(manifest, old)  # What can be refused offline is refused at once.
    refuse_foreign_files(bundle, _ALWAYS_WRITTEN if not manifest.named else _ALWAYS_WRITTEN[:1])
    session = solvers(len(plans))
    session.start_conda(plans[0].spec.runs_on)
    from envgen.resolve import locking
    from envgen.resolve.dating import pins_for
    from envgen.resolve.search import Resolver

    def pins(plan: Plan) -> Pins:
        return pins_for(plan, None if latest else old, latest=latest)

    plans, locks = Resolver(manifest, old, pins, session, reporter).resolve()
    files, new = locking.render(plans, locks, manifest.same_tensorflow)
    targets = tuple(
        {**target, "warnings": list(plan.warnings)}
        for target, plan in zip(summaries(new), planning.warn_of_local_driver(plans), strict=True)
    )
    made = Made(bundle, targets, (), changes_between(old, new) if old else (), tuple(relaxed))
    return Draft(made, new, files, manifest.text, text_when_read)


def summaries(record: Record) -> tuple[dict[str, Any], ...]:
    return tuple(
        {**target.summary.to_json(), "added": [each.to_json() for each in target.added]}
        for target in record.targets
    )
