"""Addresses that may hold a login."""

from __future__ import annotations

import base64
import os
import re
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes, urlsplit
from urllib.request import url2pathname

from envgen.errors import InputError

_PARTS = re.compile(r"(?s)(?P<start>[^/]*://)(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<rest>.*)")
_HOST = re.compile(r"(?:[\w.-]*|\[[\da-fA-F:.]+\])(?::\d{0,5})?")
_SERVER = re.compile(r"(?:[\w-]+\.[\w.-]+|localhost|\[[\da-fA-F:.]+\]|[\w-]+:\d+)(?:[:/]|$)")


def checked(address: str, setting: str) -> str:
    """The address with its login escaped, so that every tool splits it in the same place."""
    parts = _PARTS.fullmatch(address.strip())
    if not parts or parts["start"].endswith("file://"):
        return address
    login, host, rest = parts["login"], parts["host"], parts["rest"]
    # Some paths have an @ of their own, but no server's name follows it.
    later = "@" in rest and (_SERVER.match(rest.rpartition("@")[2]) or not _SERVER.match(host))
    if later or not _HOST.fullmatch(host):
        raise InputError(
            f"the address in {setting} cannot be read",
            hint="in a password, write / as %2F, ? as %3F, # as %23 and a space as %20",
        )
    if login is None:
        return address.strip()
    escaped = (quote(unquote_to_bytes(os.fsencode(part)), safe="") for part in login.split(":", 1))
    return f"{parts['start']}{':'.join(escaped)}@{host}{rest}"


def split_login(address: str) -> tuple[str, str | None]:
    """A checked address without its login, and that as an Authorization header."""
    parts = _PARTS.fullmatch(address)
    if not parts or parts["login"] is None:
        return address, None
    user, _, password = parts["login"].partition(":")
    login = base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
    return f"{parts['start']}{parts['host']}{parts['rest']}", f"Basic {login}"


def without_credentials(address: str) -> str:
    """Also without a token in its path or its query."""
    return re.sub(r"/t/[\w-]{8,}(?=/)|[?#].*", "", split_login(address)[0])


def local_path(address: str) -> Path | None:
    """The file or folder that an address names, unless it is on a server."""
    if address.startswith("file:"):
        parts = urlsplit(address)
        share = "" if parts.netloc in ("", "localhost") else f"//{parts.netloc}"
        return Path(url2pathname(share + parts.path))
    return None if "://" in address else Path(address)
