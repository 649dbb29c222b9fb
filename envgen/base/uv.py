"""The uv program that is installed with envgen."""

from __future__ import annotations

import os
import sys

from uv import find_uv_bin

from envgen.base import process

# Found once, here: on Python 3.11 the search is not safe to start from several threads.
UV = find_uv_bin()


def default_index() -> list[str]:
    command = [UV, "pip", "compile", "-", "--no-config", "--no-header", "--emit-index-url"]
    unset = dict.fromkeys(
        name for name in os.environ if name.startswith("UV_") and "CACHE" not in name
    )
    return process.run([*command, f"--python={sys.executable}"], env=unset).stdout.split()[1:2]
