"""Read a wheel or a source archive without running any of it."""

from __future__ import annotations

import contextlib
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import Message
from email.parser import HeaderParser
from typing import IO

from packaging.requirements import InvalidRequirement, Requirement

from envgen.base.versions import at_least

LARGEST = 40 * 2**20
_UNREADABLE = (ValueError, EOFError, KeyError, zlib.error, zipfile.BadZipFile, tarfile.TarError)
_EXTRA = r"[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?"
_ABOUT_A_WHEEL = r"^[^/]+\.dist-info/METADATA$"
_ABOUT_A_SOURCE = r"PKG-INFO$|egg-info/requires\.txt$|^[^/]+/setup\.py$"


@dataclass(frozen=True)
class Metadata:
    # Repaired where old tools let through what today's do not.
    requires: tuple[str, ...]
    extras: tuple[str, ...]
    requires_python: str
    mentions_framework: bool
    name: str = ""
    version: str = ""
    has_setup_py: bool = False
    # A source archive that says nothing of its needs, one way or the other.
    needs_unknown: bool = False


def read_members(name: str, content: IO[bytes], pattern: str) -> dict[str, str]:
    """The text of each member whose path matches. Empty if it is no archive."""
    try:
        return {
            path: data.decode(errors="replace") for path, data in _members(name, content, pattern)
        }
    except _UNREADABLE:
        return {}


def _members(name: str, content: IO[bytes], pattern: str) -> Iterator[tuple[str, bytes]]:
    if name.endswith((".whl", ".zip")):
        with zipfile.ZipFile(content) as archive:
            for entry in archive.infolist():
                if re.search(pattern, entry.filename) and entry.file_size < LARGEST:
                    yield entry.filename, archive.read(entry)
        return
    with tarfile.open(fileobj=content) as tar:
        for member in tar:
            is_wanted = re.search(pattern, member.name) and member.size < LARGEST
            if is_wanted and member.isfile() and (opened := tar.extractfile(member)):
                yield member.name, opened.read()


def metadata_in(name: str, content: IO[bytes]) -> Metadata | None:
    is_wheel = name.endswith(".whl")
    texts = read_members(name, content, _ABOUT_A_WHEEL if is_wheel else _ABOUT_A_SOURCE)
    paths = sorted(texts, key=len)
    about = next((texts[path] for path in paths if path.endswith(("METADATA", "PKG-INFO"))), None)
    if about is None:
        return None
    fields = HeaderParser().parsestr(about)
    requires, extras = fields.get_all("Requires-Dist", []), fields.get_all("Provides-Extra", [])
    listed = next((texts[path] for path in paths if path.endswith(".txt")), "")
    if not requires and listed:
        requires = list(_egg_requirements(listed))
        extras = re.findall(r"(?m)^\[([\w.-]+)", listed)
    is_told = is_wheel or requires or _is_static(fields) or any("egg-info" in p for p in paths)
    return Metadata(
        requires=tuple(filter(None, map(_repaired, requires))),
        extras=tuple(extra for extra in extras if re.fullmatch(_EXTRA, extra)),
        requires_python=fields.get("Requires-Python", ""),
        mentions_framework=bool(re.search(r"(?i)tensorflow|keras", about)),
        name=fields.get("Name", "").strip(),
        version=fields.get("Version", "").strip(),
        has_setup_py=any(path.endswith("setup.py") for path in paths),
        needs_unknown=not is_told,
    )


def without_address(text: str) -> str:
    need = Requirement(text)
    need.url = None
    return str(need)


def _is_static(fields: Message) -> bool:
    """From metadata 2.2, a build may change only the fields that are called dynamic."""
    dynamic = [field.lower() for field in fields.get_all("Dynamic", [])]
    return at_least(fields.get("Metadata-Version", "1.0"), "2.2") and "requires-dist" not in dynamic


def _egg_requirements(text: str) -> Iterator[str]:
    """setuptools' own list, in which [extra:marker] heads a section."""
    condition = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            parts = list(filter(None, [marker and f"({marker})", extra and f'extra == "{extra}"']))
            condition = f"; {' and '.join(parts)}" if parts else ""
        else:
            yield line + condition


def _repaired(text: str) -> str | None:
    """pytz>=2011k becomes pytz>=2011, and what is past saving loses its version."""
    wanted, semicolon, marker = text.partition(";")
    if not all(re.fullmatch(_EXTRA, e) for e in re.findall("extra *== *[\"']([^\"']*)", marker)):
        return None
    shortened = re.sub(r"(\d)(?:\.\*|\.|[a-z]+)(?=\s*(?:[,)]|$))", r"\1", wanted)
    name = re.match(r"[\w.-]*", wanted.strip())
    for attempt in (wanted, shortened, name[0] if name else ""):
        with contextlib.suppress(InvalidRequirement):
            return str(Requirement(attempt + semicolon + marker))
    return None
