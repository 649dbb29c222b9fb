"""The line on a terminal that shows what envgen is waiting for. Other output takes its place."""

from __future__ import annotations

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)
from rich.table import Column


class Line:
    def __init__(self, text: str) -> None:
        self.text = text
        # Its text may hold a package's [extra], which rich would take for markup.
        words = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True))
        self._progress = Progress(
            SpinnerColumn("line"),
            words,
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._columns = self._progress.columns
        self._task = self._progress.add_task(text, total=None)
        self._progress.start()

    def fill(self, done: float, total: float) -> None:
        self._progress.columns = (*self._columns, BarColumn(20), TaskProgressColumn())
        self._progress.update(self._task, completed=done, total=total)

    def erase(self) -> None:
        self._progress.stop()
