"""Open a file that an index lists, fetching no more of it than is read."""

from __future__ import annotations

import hashlib
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import IO, Any

from envgen.base.addresses import local_path
from envgen.errors import ToolError
from envgen.index.client import Client
from envgen.index.files import File

# A wheel keeps its metadata and its table of contents at its end.
_PIECE = 512 * 1024
# Sizes and ranges are those of the file, which a compressed reply's are not.
AS_IT_IS = {"Accept-Encoding": "identity"}


@contextmanager
def whole(file: File, client: Client) -> Iterator[IO[bytes]]:
    if path := local_path(file.url):
        with path.open("rb") as content:
            yield content
        return
    with tempfile.SpooledTemporaryFile(16 * _PIECE) as copy:
        with client.open(file.url, AS_IT_IS) as reply:
            if reply.status_code != HTTPStatus.OK:
                raise client.refusal(reply)
            copy.writelines(reply.iter_content(_PIECE))
        if file.sha256 and sha256_of(copy) != file.sha256:
            raise ToolError(
                f"the package index serves a damaged file for {file.name}",
                hint="run it again; if it stays, tell the index's administrator",
            )
        copy.seek(0)
        yield copy


@contextmanager
def in_pieces(file: File, client: Client) -> Iterator[IO[bytes]]:
    """For a wheel. From a server that has no ranges, it comes whole."""
    size = 0 if local_path(file.url) else file.size or size_of(file.url, client)
    pieces = _Pieces(file.url, size, client)
    if size > _PIECE and pieces.fetch(size - _PIECE):
        yield io.BufferedReader(pieces)
    else:
        with whole(file, client) as content:
            yield content


def size_of(url: str, client: Client) -> int:
    """0 if the server will not say."""
    if path := local_path(url):
        return path.stat().st_size
    with client.open(url, AS_IT_IS, "HEAD") as reply:
        length = reply.headers.get("Content-Length", "")
        return int(length) if reply.status_code == HTTPStatus.OK and length.isdecimal() else 0


def sha256_of(content: IO[bytes]) -> str:
    content.seek(0)
    digest = hashlib.sha256()
    while piece := content.read(_PIECE):
        digest.update(piece)
    return digest.hexdigest()


class _Pieces(io.RawIOBase):
    def __init__(self, url: str, size: int, client: Client) -> None:
        self._url, self._size, self._client = url, size, client
        self._position, self._start, self._piece = 0, 0, b""

    def fetch(self, start: int, length: int = _PIECE) -> bool:
        wanted = {**AS_IT_IS, "Range": f"bytes={start}-{min(start + length, self._size) - 1}"}
        with self._client.open(self._url, wanted) as reply:
            if reply.status_code != HTTPStatus.PARTIAL_CONTENT:
                return False
            self._start, self._piece = start, reply.content
        return bool(self._piece)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._size)[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        is_held = 0 <= self._position - self._start < len(self._piece)
        if not is_held and not self.fetch(self._position, max(len(buffer), _PIECE)):
            raise ToolError(f"the package index broke off {self._url}", hint="run it again")
        data = self._piece[self._position - self._start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
