"""`envgen make`."""

from __future__ import annotations

from pathlib import Path

from envgen.report import Reporter
from envgen.resolve.draft import Made, draft_bundle
from envgen.resolve.request import Request


def make_bundle(
    request: Request, bundle: Path, reporter: Reporter, *, latest: bool, offline: bool
) -> Made:
    return draft_bundle(request, bundle, reporter, latest=latest, offline=offline).write(reporter)
