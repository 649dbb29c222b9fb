"""The pip layer, installed by uv, or by pip where the Python or a package is too old for uv."""

from __future__ import annotations

import os
from pathlib import Path

from envgen.base import process
from envgen.base.network import Network
from envgen.base.uv import UV
from envgen.solve.uvtext import install_failure, is_too_strict

# The user's own Python settings must not decide what counts as installed.
ISOLATED: process.Variables = {"PYTHONPATH": None, "PYTHONHOME": None, "PYTHONNOUSERSITE": "1"}


def install_pip(
    requirements: Path,
    python: Path,
    network: Network,
    *,
    uses_uv: bool,
    setuptools: str | None,
    build_limits: Path | None,
    folders: bool,
    progress: bool,
    into: Path | None = None,
) -> None:
    listed = ["--no-deps", "--require-hashes", "-r", requirements.name]
    listed += [f"--prefix={into}"] if into else []
    variables = {
        "UV_HTTP_TIMEOUT": os.environ.get("UV_HTTP_TIMEOUT", "120"),
        **network.uv_variables(folders=folders),
        **ISOLATED,
    }
    if uses_uv:
        options = ["--no-config", f"--python={python}", *["--no-index"] * network.no_index]
        # uv would cut a path at its first space, and not an address.
        options += [f"--build-constraints={build_limits.as_uri()}"] if build_limits else []
        uv = [UV, "pip", "install", *options, *listed]
        result = process.run(uv, cwd=requirements.parent, env=variables, show_stderr=progress)
        if not result.ok and progress:
            # Its words went to the terminal. What was not the network's fault happens again.
            result = process.run(uv, cwd=requirements.parent, env={**variables, "UV_OFFLINE": "1"})
        if result.ok:
            return
        if not is_too_strict(result):
            raise install_failure(result, network, own_words=not progress)
    # This pip builds source packages with the environment's own setuptools.
    steps = [["--no-deps", f"setuptools=={setuptools}"]] if setuptools and not into else []
    steps.append([*listed, *["--ignore-installed"] * bool(into)])
    if network.no_index:
        variables |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": " ".join(network.find_links)}
    for step in steps:
        pip: process.Command = [python, "-m", "pip", "install", *step]
        if not (result := process.run(pip, cwd=requirements.parent, env=variables)).ok:
            raise install_failure(result, network, own_words=True)
