"""Try a new lock in the environment, and write the bundle only if it works there."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path

from envgen.bundle.record import Record
from envgen.environment.changing import Synced, bring_along
from envgen.environment.held import Key
from envgen.environment.job import Job
from envgen.environment.moving import awaiting
from envgen.environment.place import Place
from envgen.environment.testing import Trial
from envgen.report import Reporter


def try_lock(
    bundle: Path,
    place: Place,
    record: Record,
    files: Mapping[str, bytes] | None,
    write: Callable[[], object],
    reporter: Reporter,
    *,
    accept: Callable[[Path], bool] = lambda _: True,
    allow_cpu: bool = False,
    unwanted: Collection[Key] = (),
) -> Synced:
    """Call it while `holding` the place. `files` are None if the bundle has them all already.

    After the smoke test, `accept` is given the changed environment, and then `write` is called.
    If any of them fails, or envgen is stopped, both bundle and environment stay as they were.
    """
    target = record.target(place.target.label)
    assert target is not None
    with tempfile.TemporaryDirectory(prefix="envgen-") as name:
        for path, content in (files or {}).items():
            Path(name, path).parent.mkdir(parents=True, exist_ok=True)
            Path(name, path).write_bytes(content)
        folder = target.folder(Path(name) if files else bundle).resolve()
        trial = Trial(awaiting(bundle, target.label, folder), write, accept)
        job = Job(bundle, record, replace(place, target=target), folder, allow_cpu)
        return bring_along(replace(job, unwanted=unwanted, trial=trial), reporter)
