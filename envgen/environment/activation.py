"""The variables that conda's packages set when their environment is activated."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from envgen.base import process
from envgen.errors import ToolError

_SHOW = "import json, os; print(); print(json.dumps(dict(os.environ)))"
# The shell and Python set these themselves.
_NOT_A_PACKAGES = ("_", "SHLVL", "PWD", "OLDPWD", "LC_CTYPE", "PROMPT")


def activated(prefix: Path, variables: process.Variables) -> process.Variables:
    """In conda's order: the stated variables, and then the scripts, by name."""
    variables = {**variables, **_stated(prefix)}
    scripts = sorted(prefix.glob(f"etc/conda/activate.d/*.{'bat' if os.name == 'nt' else 'sh'}"))
    if not scripts:
        return variables
    result = _run_bat(scripts, variables) if os.name == "nt" else _run_sh(scripts, variables)
    try:
        after = dict(json.loads(result.stdout.strip().rpartition("\n")[2]))
    except (ValueError, TypeError) as error:
        raise ToolError(
            f"a script in {scripts[0].parent} stopped the environment's activation",
            details=result.tail(),
            hint="correct that script, or move it away",
        ) from error
    changed = {**dict.fromkeys(os.environ), **after}
    return {**variables, **{k: v for k, v in changed.items() if k not in _NOT_A_PACKAGES}}


def _stated(prefix: Path) -> dict[str, str]:
    """By packages, and then by `conda env config vars set`."""
    found: dict[str, str] = {}
    for file in (*sorted(prefix.glob("etc/conda/env_vars.d/*")), prefix / "conda-meta/state"):
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            stored = json.loads(file.read_bytes())
            stored = stored["env_vars"] if file.name == "state" else stored
            found |= {name: str(value) for name, value in stored.items() if value != "***unset***"}
    return found


def _run_sh(scripts: list[Path], variables: process.Variables) -> process.Result:
    lines = [f". {shlex.quote(str(script))}" for script in scripts]
    lines.append(shlex.join([sys.executable, "-I", "-S", "-c", _SHOW]))
    return process.run([shutil.which("bash") or "/bin/sh", "-c", "\n".join(lines)], env=variables)


def _run_bat(scripts: list[Path], variables: process.Variables) -> process.Result:
    # cmd reads a batch file in the console's code page, so the paths travel in variables.
    paths = {f"ENVGEN_PATH_{n}": str(path) for n, path in enumerate((*scripts, sys.executable))}
    *calls, python = paths
    lines = [f'@call "%{name}%"' for name in calls]
    forget = " & ".join(f'set "{name}="' for name in paths)
    lines.append(f'@{forget} & "%{python}%" -I -S -c "{_SHOW}"')
    with tempfile.TemporaryDirectory(prefix="envgen-") as scratch:
        Path(scratch, "activate.bat").write_text("\n".join(lines), encoding="ascii")
        cmd = [os.environ.get("COMSPEC", "cmd"), "/d", "/c", ".\\activate.bat"]
        return process.run(cmd, env={**variables, **paths}, cwd=Path(scratch))
