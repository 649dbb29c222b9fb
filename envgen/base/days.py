"""Days, written as 2021-11-30, which compare rightly as text."""

from __future__ import annotations

from datetime import date, timedelta


def days_after(day: str, days: int) -> str:
    return (date.fromisoformat(day) + timedelta(days)).isoformat()
