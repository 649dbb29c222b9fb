"""What --prefix, --venv and --target say."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from envgen.base.wording import quoted


class EnvironmentOptions(NamedTuple):
    prefix: Path | None = None
    venv: bool = False
    label: str | None = None

    @property
    def words(self) -> list[str]:
        """As they are typed."""
        words = [f"--prefix {quoted(self.prefix)}"] if self.prefix else []
        if self.venv:
            words.append("--venv")
        if self.label:
            words.append(f"--target {self.label}")
        return words
