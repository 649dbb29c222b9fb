"""The files that one index, find-links page or folder lists for a package."""

from __future__ import annotations

import hashlib
import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from html.parser import HTMLParser
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin

from envgen.base.addresses import local_path, split_login, without_credentials
from envgen.base.folders import cache_folder
from envgen.base.networkfaults import login_failure, network_failure
from envgen.errors import ToolError, redact
from envgen.index.client import Client, asks_for_login
from envgen.index.files import File

_ACCEPT = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.1"}
_ABSENT = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)


@dataclass(frozen=True)
class Place:
    """An index, with a page for each package, or a flat list of all packages' files."""

    address: str
    is_flat: bool = False

    def page_of(self, name: str) -> str:
        bare = split_login(self.address)[0]
        return bare if self.is_flat else f"{bare.rstrip('/')}/{name}/"


def read_page(url: str, place: Place, client: Client) -> list[File]:
    """Empty if there is no such page. Only --offline uses what an earlier run was told."""
    if path := local_path(url):
        return _on_disk(path, place)
    kept = cache_folder("pages") / hashlib.sha256(url.encode()).hexdigest()[:32]
    if client.network.offline and kept.is_file():
        start, _, body = kept.read_bytes().partition(b"\n")
        return _files(body, start.decode())
    base, body = _download(url, place, client)
    try:
        files = _files(body, base)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        said = f"{url} {error}"
        message = "the package index answers with a page that cannot be read"
        raise network_failure(message, said, client.network) from error
    if not files and asks_for_login(body):
        raise login_failure("the package index", "your pip or uv settings")
    if place.address != redact(place.address) or re.search(rb"://[^/\"]*@|\?\w+=|/t/\w", body):
        body = _without_secrets(files)
    keep(kept, redact(without_credentials(base)).encode() + b"\n" + body)
    return files


def keep(file: Path, content: bytes) -> None:
    """Write to the cache, whole or not at all. A cache that cannot be written only costs time."""
    with suppress(OSError), tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
        draft.write(content)
        draft.close()
        Path(draft.name).replace(file)


def _download(url: str, place: Place, client: Client) -> tuple[str, bytes]:
    """The address that answered, which relative links start from, and the page."""
    with client.open(url, _ACCEPT) as reply:
        if reply.status_code == HTTPStatus.OK:
            return reply.url, reply.content
        if reply.status_code in _ABSENT and not place.is_flat:
            return url, b""
        is_bucket = b"<Code>AccessDenied</Code>" in reply.content
        refusal = client.refusal(reply)
    if is_bucket and not place.is_flat:
        # An S3 bucket that anyone may read still answers 403 for what it lacks.
        with client.open(f"{place.address.rstrip('/')}/", _ACCEPT, "HEAD") as front:
            if front.status_code == HTTPStatus.OK:
                return url, b""
    raise refusal


def _on_disk(path: Path, place: Place) -> list[File]:
    root = local_path(place.address) or path
    if not root.exists():
        raise ToolError(
            f"the package index {root} does not exist",
            hint="connect its disk, or take it out of your pip or uv settings",
        )
    page = path / "index.html" if path.is_dir() else path
    if page.suffix in (".html", ".htm") and page.is_file() and (page == path or not place.is_flat):
        return _files(page.read_bytes(), page.as_uri())
    entries = sorted(path.iterdir()) if path.is_dir() else [path]
    return [File(f.name, f.as_uri(), "", f.stat().st_size) for f in entries if f.is_file()]


def _files(body: bytes, base: str) -> list[File]:
    rows = json.loads(body)["files"] if body.lstrip().startswith(b"{") else _rows(body)
    return [
        File(
            name=row["filename"],
            url=row["url"] if row["url"].startswith("https://") else urljoin(base, row["url"]),
            sha256=row.get("hashes", {}).get("sha256", "").lower(),
            size=int(row.get("size") or 0),
            day=(row.get("upload-time") or "")[:10] or None,
            requires_python=row.get("requires-python") or "",
            yanked=bool(row.get("yanked")),
        )
        for row in rows
        # A server's page may not name files on this machine.
        if base.startswith("file:") or not row["url"].lstrip().lower().startswith("file:")
    ]


def _without_secrets(files: list[File]) -> bytes:
    rows = [
        {
            "filename": file.name,
            "url": redact(without_credentials(file.url)),
            "hashes": {"sha256": file.sha256},
            "size": file.size,
            "upload-time": file.day,
            "requires-python": file.requires_python,
            "yanked": file.yanked,
        }
        for file in files
    ]
    return json.dumps({"files": rows}).encode()


def _rows(body: bytes) -> Iterator[dict[str, Any]]:
    links = _Links()
    links.feed(body.decode(errors="replace"))
    for link in links.found:
        url, _, fragment = (link.get("href") or "").partition("#")
        name = unquote(url.partition("?")[0].rpartition("/")[2])
        if name.endswith((".whl", ".tar.gz", ".zip", ".tar.bz2", ".tgz")):
            yield {
                "filename": name,
                "url": urljoin(links.base, url) if links.base else url,
                "hashes": dict([fragment.partition("=")[::2]]),
                "size": link.get("data-size"),
                "requires-python": link.get("data-requires-python"),
                "upload-time": link.get("data-upload-time"),
                "yanked": "data-yanked" in link,
            }


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[dict[str, str | None]] = []
        self.base = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.found.append(dict(attrs))
        elif tag == "base":
            self.base = dict(attrs).get("href") or ""
