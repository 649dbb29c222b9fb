"""`envgen run --fix`: mend the bundle for as long as its environment is why the command fails."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from envgen.base import process
from envgen.bundle.finding import command_for, naming_in_hints
from envgen.bundle.open import open_bundle
from envgen.doctor.diagnosis import diagnose_run
from envgen.doctor.failure import Failure, failure_in
from envgen.doctor.needs import as_typed
from envgen.doctor.pins import MOVABLE, Pins
from envgen.doctor.project import Project
from envgen.environment.changing import Synced, holding
from envgen.environment.job import Job
from envgen.environment.launching import command_in
from envgen.environment.options import EnvironmentOptions
from envgen.environment.place import Place, not_installed
from envgen.environment.starting import launch
from envgen.environment.trying import try_lock
from envgen.errors import EnvgenError
from envgen.findings import Cure, Finding
from envgen.report import Reporter
from envgen.resolve.draft import Draft, draft_bundle, open_index
from envgen.resolve.request import Request
from envgen.target.manifest import Manifest, parse_manifest

MOST_TRIES = 12
# One line may need several changes, such as an import of a package that is then too new.
MOST_TRIES_IN_VAIN = 3
_FIRST_SIGNAL = 126


@dataclass(frozen=True)
class Fixed:
    # The command's, in the environment as it is left.
    status: int
    # The changes that were kept.
    kept: tuple[Cure, ...] = ()
    # For a command that still fails: what is known of the cause, and what stopped the cure.
    finding: Finding | None = None
    obstacle: EnvgenError | None = None


@dataclass(frozen=True)
class _Run:
    status: int
    output: str

    @property
    def failure(self) -> Failure:
        return failure_in(self.output)

    def is_past(self, earlier: _Run) -> bool:
        # An exit of the program's own, as for a wrong option. A crash has a status outside these.
        is_orderly = 0 < self.status < _FIRST_SIGNAL and not self.failure.text
        if is_orderly and earlier.failure.text:
            return True
        return self.status == 0 or self.failure.is_past(earlier.failure)


def run_and_fix(
    command: Sequence[str | os.PathLike[str]],
    bundle: Path,
    options: EnvironmentOptions,
    reporter: Reporter,
) -> Fixed:
    started = launch(command, bundle, options, reporter)
    runner = _Runner([os.fspath(word) for word in command], bundle)
    first = runner.run(*started)
    if first.status == 0:
        return Fixed(0)
    record = open_bundle(bundle)[1]
    with holding(bundle, record, options, reporter, force=False) as place:
        if place is None:
            raise not_installed(bundle, record, options)
        with naming_in_hints(bundle):
            return _Mending(runner, place, reporter, first).mend()


class _Runner:
    def __init__(self, command: list[str], bundle: Path) -> None:
        self.command, self.bundle = command, bundle
        # A file on standard input is read from the same place by each run.
        self._input_start: int | None = None
        with suppress(OSError):
            self._input_start = os.lseek(0, 0, os.SEEK_CUR)

    def run(self, command: list[str], variables: process.Variables) -> _Run:
        if self._input_start is not None:
            os.lseek(0, self._input_start, os.SEEK_SET)
        result = process.overheard(command, variables)
        assert result.code is not None, "it has no time limit"
        return _Run(result.code, f"{result.stdout}\n{result.stderr}")

    def run_in(self, prefix: Path) -> _Run:
        return self.run(*command_in(prefix, self.command, self.bundle))


@dataclass
class _Mending:
    runner: _Runner
    place: Place
    reporter: Reporter
    # The run in the environment as it stands.
    standing: _Run
    kept: list[Cure] = field(default_factory=list)
    # The cures that have been tried on top of it, and have not yet got the command further.
    pending: list[Cure] = field(default_factory=list)
    pins: Pins = field(default_factory=Pins)
    tried: list[object] = field(default_factory=list)

    def mend(self) -> Fixed:
        bundle, label = self.runner.bundle, self.place.target.label
        project = Project.of(bundle, *open_bundle(bundle), label)
        self.pins, output = Pins.of(project), self.standing.output
        while self.standing.status:
            finding = diagnose_run(self.runner.command, output, project, open_index)
            stopped = Fixed(self.standing.status, tuple(self.kept), finding)
            if finding.cure is None:
                return stopped
            try:
                self._require_tries_left()
                self.pins = self.pins.after(finding.cure, project.declared)
                if (draft := self._draft(finding, finding.cure)) is None:
                    return replace(stopped, finding=_without_a_cure(finding))
                output = self._try(draft)
            except EnvgenError as error:
                return replace(stopped, obstacle=error)
            project = Project.of(bundle, parse_manifest(draft.manifest_text), draft.record, label)
        return Fixed(0, tuple(self.kept))

    def _require_tries_left(self) -> None:
        if len(self.tried) >= MOST_TRIES or len(self.pending) >= MOST_TRIES_IN_VAIN:
            raise EnvgenError(
                f"stopped after {len(self.tried)} tries",
                hint="run it again to go on" if not self.pending else self._hint_of_adopting(),
            )

    def _hint_of_adopting(self) -> str:
        command = command_for("make", self.runner.bundle, "--from", ".")
        return f"`{command}` works the versions out from the whole project"

    def _draft(self, finding: Finding, cure: Cure) -> Draft | None:
        """None where the cure leads to an environment in which the command has failed already."""
        bundle, label = self.runner.bundle, self.place.target.label

        def edit(manifest: Manifest) -> Manifest:
            for each in (*self.pending, cure):
                manifest = self.pins.cured(manifest, label, each)
            return manifest

        saved, record = open_bundle(bundle)
        state = edit(saved).targets()[label]
        is_same = state == saved.targets()[label]
        job = Job(bundle, record, self.place, self.place.target.folder(bundle).resolve())
        if state in self.tried or (is_same and not job.difference().is_behind):
            return None
        self.tried.append(state)
        self.reporter.notice(f"{finding.cause} [{finding.code}]")
        self.reporter.notice(f"Trying {described(cure)}. It is kept if the command gets further.")
        draft = draft_bundle(Request(), bundle, self.reporter, edit=edit, may_move=True)
        self.pending.append(cure)
        return draft

    def _try(self, draft: Draft) -> str:
        """Returns what was printed in the changed environment, whether that is kept or not."""
        runs: list[_Run] = []

        def accept(prefix: Path) -> bool:
            self.reporter.notice("Running the command again.")
            runs.append(self.runner.run_in(prefix))
            return runs[0].is_past(self.standing)

        def write() -> None:
            draft.write(self.reporter)

        bundle, record = self.runner.bundle, draft.record
        synced = try_lock(
            bundle, self.place, record, draft.files, write, self.reporter, accept=accept
        )
        if not runs:
            return self._smoke_output(synced)
        if synced.restored:
            self.reporter.notice("It got no further, so the environment is back as it was.")
        else:
            target = record.target(self.place.target.label) or self.place.target
            self.place = replace(self.place, target=target)
            self.standing, self.kept, self.pending = runs[0], [*self.kept, *self.pending], []
        return runs[0].output

    def _smoke_output(self, synced: Synced) -> str:
        stages = (synced.smoke_test or {}).get("stages", ())
        failed: dict[str, Any] = next(
            (stage for stage in stages if stage["status"] == "failed"), {}
        )
        cause, log = failed.get("cause", ""), failed.get("log") or ""
        self.reporter.notice(f"The smoke test failed, so that change was undone: {cause}")
        return "\n".join([*([log] if isinstance(log, str) else log), cause])


def described(cure: Cure) -> str:
    changes = [(key, value) for key, value in cure.changes if key in (*MOVABLE, "add")]
    return " ".join(as_typed(changes)) or "a sync with the bundle"


def _without_a_cure(finding: Finding) -> Finding:
    fix = "envgen knows no further change to the environment that would cure this."
    return replace(finding, fix=fix, cure=None)
