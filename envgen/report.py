"""How commands tell their caller what is going on."""

from __future__ import annotations


class Reporter:
    """Receives progress and warnings. This one stays quiet; the command line prints them."""

    #: Whether installers may draw their own progress on standard error.
    shows_progress = False

    def step(self, message: str) -> None:
        """A piece of work starts."""

    def progress(self, done: float, total: float) -> None:
        """How much of that work is done."""

    def detail(self, message: str) -> None:
        """Something that only a user who asks for everything wants to read."""

    def notice(self, message: str) -> None:
        """Something was decided for the user."""

    def warning(self, message: str) -> None:
        """Something may not work."""


QUIET = Reporter()
