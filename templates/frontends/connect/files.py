"""Changes files so that the user's own bytes stay, and a failure loses nothing."""

import contextlib
import errno
import os
import re
import shutil

from .core import Refused

_OPENING = "# >>> {}: written by connect.py, and removed by its --undo{} >>>"
_CLOSING = b"# <<< envgen <<<"
_ENDED_A_LINE = ", with the line end before it"
_BLOCK = re.compile(
    rb"(?ms)(?:^|(?<=\A\xef\xbb\xbf))# >>> envgen-.*?^# <<< envgen <<<[ \t\r]*(?:\n|\Z)"
)


def read(path):
    """None if there is no such file."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def write(path, content):
    """None removes the file."""
    if content is None:
        os.remove(path)
        return
    path = os.path.realpath(path)  # A link stays a link.
    exists = os.path.exists(path)
    if exists and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, "it is read-only", path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    partial = "{}.{}.partial".format(path, os.getpid())
    try:
        with open(partial, "wb") as file:
            if exists:
                shutil.copymode(path, partial)
            file.write(content)
        os.replace(partial, path)
    finally:
        with contextlib.suppress(OSError):
            os.remove(partial)


def with_block(path, content, lines, sign, replaced=""):
    """The content with these lines last, in place of the blocks that bear the sign `replaced`."""
    if b"\0" in content:
        raise Refused("{} is not plain text. Save it as UTF-8, and connect again".format(path))
    if content.count(b"# >>> envgen-") != len(_BLOCK.findall(content)):
        raise Refused(
            "{} has a line '# >>> envgen-' without its '{}'. Delete that line and envgen's lines "
            "below it, and connect again".format(path, _CLOSING.decode())
        )
    if replaced and replaced.encode() in content and set(lines) <= set(content.splitlines()):
        return content  # Moving it past the others would change the file each time.
    content = without_block(content, replaced)
    end = b"\r\n" if b"\r\n" in content else b"\n"
    unended = content[-1:] not in (b"", b"\n")
    opening = _OPENING.format(sign, _ENDED_A_LINE if unended else "").encode()
    block = b"".join(line + end for line in [opening, *lines, _CLOSING])
    return content + (end if unended else b"") + block


def without_block(content, sign=""):
    for match in reversed(list(_BLOCK.finditer(content))):
        block, before, after = match.group(), content[: match.start()], content[match.end() :]
        # With two openings, a closing was lost and the user's lines lie between.
        if sign.encode() in block and block.count(b"# >>> envgen-") == 1:
            if _ENDED_A_LINE.encode() in block and not after:
                before = before[: -2 if block.endswith(b"\r\n") else -1]
            content = before + after
    return content
