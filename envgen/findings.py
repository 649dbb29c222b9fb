"""What `check` and `doctor` report."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Cure:
    """What to give `envgen make`."""

    # Each option's name, without its dashes, and its value.
    changes: tuple[tuple[str, str], ...]

    @property
    def options(self) -> list[str]:
        return [word for key, value in self.changes for word in (f"--{key}", value)]


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    evidence: str
    cause: str
    fix: str
    # What `fix` says, as data.
    cure: Cure | None = field(default=None, compare=False)

    def to_json(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "severity": self.severity,
            "evidence": self.evidence,
            "cause": self.cause,
            "fix": self.fix,
            "cure": self.cure and {"options": self.cure.options},
        }


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)
