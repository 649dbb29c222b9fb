"""Run a command on a pseudo-terminal of 80 columns, and see what its screen shows."""

import os
import pty
import subprocess
import termios
from contextlib import suppress
from dataclasses import dataclass

import pyte

COLUMNS = 80


@dataclass
class Shown:
    # All that was written, with its colours and with the progress that was erased again.
    passing: str
    # The lines on the screen at the end. One that was too long for it takes two.
    left: list[str]


def on_a_terminal(*command, **env):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (200, COLUMNS))
    variables = {**os.environ, "COLUMNS": str(COLUMNS), "TERM": "xterm", "NO_COLOR": "", **env}
    written = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=variables) as child:
        os.close(theirs)
        with suppress(OSError):  # Linux ends a closed terminal with an error.
            while piece := os.read(ours, 65536):
                written += piece
    os.close(ours)
    screen = pyte.Screen(COLUMNS, 200)
    pyte.ByteStream(screen).feed(written)
    left = "\n".join(map(str.rstrip, screen.display)).rstrip().splitlines()
    assert child.returncode == 0, "\n".join(left)
    return Shown(written.decode(), left)
