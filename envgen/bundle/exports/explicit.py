"""The conda layer as addresses, which conda installs with no solver."""

from __future__ import annotations

from envgen.bundle.contents import Contents


def files(contents: Contents) -> dict[str, str]:
    return {"conda-explicit.txt": contents.fill("exports/conda-explicit.txt")}
