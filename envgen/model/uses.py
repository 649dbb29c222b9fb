"""A name that a project's code takes from a library, which the smoke test then looks for."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class UsedName:
    # From the top module on, with aliases resolved: "tensorflow.contrib.slim".
    name: str
    # Relative to the project, with forward slashes. In a notebook: "a.ipynb cell 3".
    file: str
    line: int
