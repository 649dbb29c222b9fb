"""Lock a bundle without writing it, for `make`, `add` and `remove`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from envgen.base.network import read_network
from envgen.bundle.changes import Change, changes_between
from envgen.bundle.record import Record, read_record
from envgen.bundle.render import render_bundle
from envgen.bundle.staleness import agreement_findings, file_findings, target_findings
from envgen.bundle.write import recover, refuse_foreign_files, write_bundle
from envgen.errors import NoFitError
from envgen.index.releases import PackageIndex
from envgen.model.plan import Plan
from envgen.model.summary import Added, Summary
from envgen.project.adoption import Adoption, Inferred, Relaxed
from envgen.report import Reporter
from envgen.resolve import held
from envgen.resolve.planner import Planner
from envgen.resolve.request import Declaration, Request, read_request
from envgen.resolve.search import Found, search
from envgen.resolve.sourcing import sourced
from envgen.solve.direct import has_changed
from envgen.solve.session import Solvers
from envgen.target.manifest import Manifest, read_manifest

_ALWAYS_WRITTEN = ["README.md", "requirements.txt", "environment.yml", "smoke_test.py"]


@dataclass(frozen=True)
class Made:
    """A bundle after `make` or `update`."""

    folder: Path
    # One for each target, and each target's added packages.
    summaries: Sequence[Summary]
    added: Sequence[Sequence[Added]]
    # The files that were written or removed.
    written: tuple[str, ...] = ()
    # How pins moved. Empty for a new bundle.
    changes: tuple[Change, ...] = ()
    # The pins of an adopted project that were loosened or dropped.
    relaxed: tuple[Relaxed, ...] = ()
    # What an adopted project's code showed, and its imports that no package is known to supply.
    inferred: tuple[Inferred, ...] = ()
    unknown_imports: tuple[str, ...] = ()

    @classmethod
    def of(cls, folder: Path, record: Record, old: Record | None = None) -> Made:
        summaries = [target.summary for target in record.targets]
        added = [target.added for target in record.targets]
        return cls(folder, summaries, added, changes=changes_between(old, record) if old else ())

    @property
    def targets(self) -> tuple[dict[str, Any], ...]:
        """Each as `--json` shows it."""
        return tuple(
            {**summary.to_json(), "added": [each.to_json() for each in added]}
            for summary, added in zip(self.summaries, self.added, strict=True)
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "folder": str(self.folder),
            "targets": list(self.targets),
            "written": list(self.written),
            "changes": [change.to_json() for change in self.changes],
            "relaxed": [each.to_json() for each in self.relaxed],
            "inferred": [each.to_json() for each in self.inferred],
            "unknown_imports": list(self.unknown_imports),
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
        bundle = self.made.folder
        if self.files is None and self.manifest_text == self.text_when_read:
            return self.made
        # Options may respell envgen.yml and mean the same.
        files = self.files or {path: (bundle / path).read_bytes() for path in self.record.files}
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
    may_move: bool = False,
) -> Draft:
    """With `may_move`, added packages may move the TensorFlow and Python of an existing bundle."""
    recover(bundle, reporter)
    saved, old = read_manifest(bundle), read_record(bundle)
    text_when_read = saved.text if saved else None
    edited = edit(saved) if edit and saved else saved
    read = read_request(
        edited, request, reporter, bundle, old, partial(open_index, offline=offline)
    )
    manifest = read.manifest()
    if old and not latest and not read.adoption and _is_current(bundle, manifest, old):
        return Draft(Made.of(bundle, old), old, None, manifest.text, text_when_read)
    if not read.adoption:
        held.plans_for(manifest, old)  # What can be refused offline is refused at once.
    refuse_foreign_files(bundle, _ALWAYS_WRITTEN[:1] if manifest.named else _ALWAYS_WRITTEN)
    found = lock(read, bundle, old, reporter, latest=latest, offline=offline, may_move=may_move)
    adoption = found.adoption
    manifest, adopted = read.settle(reporter, adoption), read.adopted(adoption)
    for warning in found.warnings:
        reporter.warning(warning)
    files: Mapping[str, bytes] | None
    files, new = render_bundle(found.plans, found.locks, manifest.same_tensorflow, adopted)
    if old and not latest and _is_current(bundle, manifest, old) and old.adopted == adopted:
        files, new = None, old
    made = replace(
        _with_warnings(Made.of(bundle, new, old), found.plans),
        relaxed=adoption.relaxed,
        inferred=adoption.inferred,
        unknown_imports=adoption.unknown_imports,
    )
    return Draft(made, new, files, manifest.text, text_when_read)


def open_index(*, offline: bool = False) -> PackageIndex:
    return PackageIndex(read_network(offline=offline))


def lock(
    read: Declaration,
    bundle: Path,
    old: Record | None,
    reporter: Reporter,
    *,
    latest: bool = False,
    offline: bool = False,
    may_move: bool = False,
) -> Found:
    """Search for each target's packages, loosening an adopted project's pins where it must."""
    specs = read.manifest().specs()
    with closing(Solvers(read_network(offline=offline), len(specs))) as solvers:
        solvers.start_conda(specs[0].runs_on)
        adoption = read.adoption or Adoption()
        if read.layers and adoption.dependencies:
            reporter.step("Looking up the project's packages")
            adoption = sourced(adoption, read.layers.spec(adoption.target), solvers)
        planner = Planner(
            read.manifest,
            solvers,
            bundle,
            keep=old,
            pins_for=partial(held.pins_for, old=None if latest else old, latest=latest),
            # Whoever adopts a project asks for its stack.
            may_move=may_move or bool(read.adoption),
            sources=old,
        )
        try:
            found = search(planner, adoption, reporter)
        except NoFitError:
            read.settle(reporter, replace(adoption, relaxed=()))
            raise
    if found.adoption.keys.as_of and not adoption.keys.as_of:
        reporter.notice(
            "The project's pins date it, so other packages are taken as of "
            f"{found.adoption.keys.as_of}. --as-of gives another date."
        )
    return found


def _is_current(bundle: Path, manifest: Manifest, old: Record) -> bool:
    """Whether the bundle is whole, and is what envgen.yml and its local packages ask for."""
    if target_findings(manifest.specs(), manifest.same_tensorflow, old):
        return False
    if any(has_changed(p, bundle, each.platform) for each in old.targets for p in each.lock.pip):
        return False
    return not file_findings(bundle, old) and not agreement_findings(bundle, old)


def _with_warnings(made: Made, plans: Sequence[Plan]) -> Made:
    """Those about this machine are shown, and never stored."""
    pairs = zip(made.summaries, held.warn_of_local_driver(plans), strict=True)
    return replace(made, summaries=[replace(own, warnings=plan.warnings) for own, plan in pairs])
