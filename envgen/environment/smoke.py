"""Run a bundle's smoke test in an installed environment."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from envgen.base import prefix as layout
from envgen.base import process
from envgen.errors import EnvgenError
from envgen.report import QUIET, Reporter

_EVENT = "event: "
# The stages that take long enough to be named while they run.
_STEPS = {
    "import": "Testing that it loads",
    "train": "Testing that it trains a small model",
    "packages": "Testing the added packages",
    "r-keras": "Testing it from R",
    "r-keras3": "Testing it from R",
    "jupyter": "Testing it from Jupyter",
    "spyder": "Testing it from Spyder",
    "dotnet": "Testing it from .NET",
}


def run_smoke_test(
    folder: Path,
    prefix: Path,
    *options: str,
    env: process.Variables | None = None,
    reporter: Reporter = QUIET,
) -> dict[str, Any]:
    """Its JSON report. Nothing is activated, as nothing will be under RStudio or Jupyter."""
    script = folder.resolve() / "smoke_test.py"
    command: process.Command = [layout.python_of(prefix), script, "--json", *options]
    # "." on PYTHONPATH would run the project's own json.py or sitecustomize.py.
    python_path = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    variables = {
        "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, python_path)) or None,
        # The same for the bundle's folder, in the smoke test of an earlier envgen.
        "PYTHONSAFEPATH": "1",
        "ENVGEN_SMOKE_EVENTS": "1",
        **(env or {}),
    }
    result = process.run(command, env=variables, listen=lambda line: _pass_on(line, reporter))
    try:
        return dict(json.loads(result.stdout))
    except ValueError as error:
        raise EnvgenError(
            "the smoke test gave no report",
            details=result.tail(),
            hint=f"run {script} with {layout.python_of(prefix)} to see why",
        ) from error


def _pass_on(line: str, reporter: Reporter) -> None:
    if not line.startswith(_EVENT):
        return
    event = json.loads(line.removeprefix(_EVENT))
    if "notice" in event:
        reporter.notice(event["notice"])
        return
    if step := _STEPS.get(event["stage"]):
        reporter.step(step)
    reporter.progress(event["done"], event["total"])
