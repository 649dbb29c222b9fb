"""Pass a program's output on as it comes, and keep the end of it."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import suppress

_KEPT_BYTES = 256 * 1024
# A program that the command left running in the background may hold the stream open for ever.
_LAST_WORDS_SECONDS = 2


class Tee:
    """Give `inlet` to the program in place of the stream."""

    def __init__(self, stream: int) -> None:
        self._stream, self._kept = stream, bytearray()
        self._outlet, self.inlet = _channel_like(stream)
        self._thread = threading.Thread(target=self._pass_on, daemon=True)
        self._thread.start()

    def close(self) -> bytes:
        os.close(self.inlet)
        self._thread.join(_LAST_WORDS_SECONDS)
        return bytes(self._kept)

    def _pass_on(self) -> None:
        # A terminal's end is an error to read, and so is a reader that has gone, as `head` does.
        with suppress(OSError), os.fdopen(self._outlet, "rb", buffering=0) as outlet:
            while piece := outlet.read(2**16):
                self._kept[:] = (self._kept + piece)[-_KEPT_BYTES:]
                while piece:
                    piece = piece[os.write(self._stream, piece) :]


def _channel_like(stream: int) -> tuple[int, int]:
    """Progress bars and colours need a terminal."""
    if sys.platform == "win32" or not os.isatty(stream):
        return os.pipe()
    import termios
    import tty

    outlet, inlet = os.openpty()
    tty.setraw(inlet)
    termios.tcsetwinsize(inlet, termios.tcgetwinsize(stream))
    return outlet, inlet
