"""The test that a new or changed environment must pass, to be kept."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from envgen.base import prefix as layout
from envgen.doctor.diagnosis import diagnose_smoke_report
from envgen.environment.moving import Awaited
from envgen.environment.smoke import run_smoke_test
from envgen.findings import Finding
from envgen.report import Reporter


class NotGood(Exception):
    """Leaves `replacing` or `amending`, so that the old environment comes back."""


@dataclass(frozen=True)
class Trial:
    """A lock that is written only if the environment works with it."""

    awaited: Awaited
    write: Callable[[], object]
    # A further test, given the changed environment.
    accept: Callable[[Path], bool]

    def conclude(self, prefix: Path, awaits: Callable[[Awaited], None]) -> None:
        if not self.accept(prefix):
            raise NotGood
        awaits(self.awaited)
        self.write()


def run_test(
    bundle: Path,
    folder: Path,
    prefix: Path,
    reporter: Reporter,
    options: Sequence[str],
    changed: Sequence[str] | None = None,
) -> tuple[dict[str, Any], tuple[Finding, ...]]:
    """With `changed`, only those of the added packages are tried."""
    if changed is None:
        reporter.step("Running the smoke test")
    named = {
        # A lock on trial is outside the bundle that its cures must name.
        "ENVGEN_SMOKE_BUNDLE": str(bundle.resolve()),
        "ENVGEN_SMOKE_CHANGED": None if changed is None else ",".join(changed),
    }
    report = run_smoke_test(folder, prefix, *options, env=named, reporter=reporter)
    if report["ok"]:
        return report, ()
    return report, tuple(diagnose_smoke_report(report, layout.python_of(prefix)))
