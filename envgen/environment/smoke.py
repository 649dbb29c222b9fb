"""Run a bundle's smoke test in an installed environment."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from envgen.base import prefix as layout
from envgen.base import process
from envgen.errors import EnvgenError


def run_smoke_test(
    folder: Path,
    prefix: Path,
    *options: str,
    env: process.Variables | None = None,
    progress: bool = False,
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
        **(env or {}),
    }
    result = process.run(command, env=variables, show_stderr=progress)
    try:
        return dict(json.loads(result.stdout))
    except ValueError as error:
        raise EnvgenError(
            "the smoke test gave no report",
            details=result.tail(),
            hint=f"run {script} with {layout.python_of(prefix)} to see why",
        ) from error
