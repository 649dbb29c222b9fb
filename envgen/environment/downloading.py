"""Show how far uv's downloads are. Its own bars would end in a line for every package."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from envgen.base import process
from envgen.base.uv import UV
from envgen.base.wording import size
from envgen.report import Reporter

_EVENT = re.compile(r" ?(Downloading|Downloaded|Building) ([\w.-]+)")
# uv unpacks as it downloads, and a wheel grows about this much. The bar is an estimate.
_GROWTH = 3
_LOOK_SECONDS = 1
_WORTH_A_LINE = 10**6


@contextmanager
def watching(sizes: Mapping[str, int], reporter: Reporter) -> Iterator[Callable[[str], None]]:
    """Gives a listener for uv's lines. `sizes` are those of the packages' files."""
    under_way: dict[str, int] = {}
    finished: list[int] = []
    ended, turn = threading.Event(), threading.Lock()

    def listen(line: str) -> None:
        if not (event := _EVENT.match(line)):
            return
        what, name = event.groups()
        with turn:
            if what == "Building":
                reporter.step(f"Building {name}")
            elif what == "Downloaded":
                finished.append(under_way.pop(name, 0))
            else:
                under_way[name] = sizes.get(name, 0)
                if _WORTH_A_LINE <= under_way[name] == max(under_way.values()):
                    reporter.step(f"Downloading {name} ({size(under_way[name])})")

    def look() -> None:
        cache = Path(process.run([UV, "cache", "dir", "--no-config"]).stdout.strip())
        while not ended.wait(_LOOK_SECONDS):
            arrived = sum(map(_bytes_in, cache.glob(".tmp*"))) / _GROWTH
            with turn:
                if coming := sum(under_way.values()):
                    done = sum(finished)
                    reporter.progress(done + min(arrived, 0.98 * coming), done + coming)

    looker = threading.Thread(target=look, daemon=True)
    if reporter.shows_progress and sizes:
        looker.start()
    try:
        yield listen
    finally:
        ended.set()
        if looker.is_alive():
            looker.join()


def _bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        with suppress(OSError):  # uv moves it away once it is whole.
            total += sum(Path(parent, name).stat().st_size for name in names)
    return total
