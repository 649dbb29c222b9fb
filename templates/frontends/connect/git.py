"""Asks git about a project. With no git, or no repository, every answer is no."""

import os
import pathlib
import subprocess


def ask_git(folder, *arguments):
    """What it printed, or None."""
    # On a Mac with no developer tools, starting git opens a window that offers them.
    if not any((one / ".git").exists() for one in pathlib.Path(folder, "any").parents):
        return None
    os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = (
        "1"  # Or Windows would run a project's git.exe.
    )
    # A repository's own settings can name a program for git to run.
    command = ["git", "-c", "core.fsmonitor=", "-C", folder, *arguments]
    try:
        output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(output.rstrip(b"\r\n"))


def is_tracked(path):
    folder, name = os.path.split(path)
    return bool(ask_git(folder, "ls-files", "--", name))
