"""Find a release's wheels on the user's index, and open one without downloading it."""

from __future__ import annotations

import base64
import http.client
import io
import ssl
import sys
import tomllib
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from packaging.utils import parse_wheel_filename

from envgen.base import process
from envgen.base.addresses import without_credentials
from envgen.base.network import Network
from envgen.base.uv import UV
from envgen.base.versions import numbers
from envgen.errors import NETWORK_HINT, ToolError

# The minors of Python 3 that a row can name.
_PYTHONS = range(5, 30)
PLATFORM_TAGS = {
    "linux": ("manylinux", "x86_64"),
    "windows": ("win", "amd64"),
    "macos": ("macosx", "arm64"),
}
_NAMED_MANYLINUX = {"manylinux1": "2.5", "manylinux2010": "2.12", "manylinux2014": "2.17"}
_TRIES = 3


@dataclass(frozen=True)
class Wheel:
    url: str
    platform: str
    python: str
    glibc: str | None

    @property
    def name(self) -> str:
        return _file_name(self.url)


def find_wheels(distribution: str, version: str, network: Network) -> list[Wheel]:
    """Those for the platforms and Pythons that envgen serves, oldest Python first."""
    command = [UV, "pip", "compile", "-", "--no-config", "--no-deps", "--universal"]
    command += ["--format=pylock.toml", "--only-binary=:all:", f"--python={sys.executable}"]
    command += ["--no-index"] if network.no_index else []
    # uv lists the wheels from one Python on, and refuses a Python that the release does not allow.
    for minor in _PYTHONS:
        result = process.run(
            [*command, f"--python-version=3.{minor}"],
            stdin=f"{distribution}=={version}",
            env=network.uv_variables(),
        )
        if result.ok:
            files = tomllib.loads(result.stdout)["packages"][0]["wheels"]
            urls = (file.get("url") or Path(file["path"]).resolve().as_uri() for file in files)
            return sorted(filter(None, map(_wheel, urls)), key=lambda w: numbers(w.python))
        if "No solution found" not in result.stderr:
            raise ToolError("cannot read the index", details=result.tail(4), hint=NETWORK_HINT)
        if "requested Python version" not in " ".join(result.stderr.split()):
            break
    return []


def open_wheel(wheel: Wheel, network: Network) -> IO[bytes]:
    if wheel.url.startswith("file:"):
        return Path(urllib.request.url2pathname(urlsplit(wheel.url).path)).open("rb")
    return io.BufferedReader(_RemoteFile(wheel.url, network), buffer_size=2**16)


def _file_name(url: str) -> str:
    return unquote(urlsplit(url).path.rpartition("/")[2])


def _wheel(url: str) -> Wheel | None:
    *_, tags = parse_wheel_filename(_file_name(url))
    for platform, (system, processor) in PLATFORM_TAGS.items():
        ours = [t for t in tags if t.platform.startswith(system) and t.platform.endswith(processor)]
        # A "t" marks the free-threaded Python, which is another interpreter.
        ours = [t for t in ours if t.interpreter.startswith("cp3") and not t.abi.endswith("t")]
        if ours and int(minor := ours[0].interpreter[3:]) in _PYTHONS:
            levels = [_glibc(tag.platform) for tag in ours if platform == "linux"]
            glibc = min(levels, key=numbers, default=None)
            return Wheel(without_credentials(url), platform, f"3.{minor}", glibc)
    return None


def _glibc(tag: str) -> str:
    name, *level = tag.split("_")
    return _NAMED_MANYLINUX.get(name) or ".".join(level[:2])


class _RemoteFile(io.RawIOBase):
    """Each read is one range request."""

    def __init__(self, url: str, network: Network) -> None:
        context = ssl.create_default_context(cafile=network.pip_certificates)
        proxy = network.pip_proxy
        self._opener = urllib.request.build_opener(
            urllib.request.HTTPSHandler(context=context),
            urllib.request.ProxyHandler({"http": proxy, "https": proxy} if proxy else None),
        )
        self._url, self._login, self._position = url, _login(url, network), 0
        self._size = self._fetch(0, 1)[1]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("a seek before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position)
        if count <= 0:
            return 0
        data = self._fetch(self._position, count)[0]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch(self, start: int, count: int) -> tuple[bytes, int]:
        """Those bytes, and the size of the whole file."""
        span, name = f"{start}-{start + count - 1}", _file_name(self._url)
        request = urllib.request.Request(self._url, headers={"Range": f"bytes={span}"})
        if self._login:
            request.add_unredirected_header("Authorization", self._login)
        for _ in range(_TRIES):
            try:
                with self._opener.open(request, timeout=120) as reply:
                    sent, _, size = reply.headers.get("Content-Range", "").partition("/")
                    if sent != f"bytes {span}" or not size.isdecimal():
                        raise ToolError(
                            f"the index does not serve parts of {name}",
                            hint="use an index that honours Range, or a folder of wheels",
                        )
                    return reply.read(), int(size)
            except (OSError, http.client.HTTPException) as error:
                cause = str(error)
        raise ToolError(f"cannot read {name}: {cause}", hint=NETWORK_HINT)


def _login(url: str, network: Network) -> str | None:
    """The credentials in an index's address go to that server alone."""
    server = urlsplit(url)[:2]
    for address in (network.index or "", *network.uv_indexes, *network.pip_indexes):
        index = urlsplit(address[max(address.find("http"), 0) :])
        if index.username and (index.scheme, index.netloc.rpartition("@")[2]) == server:
            pair = unquote(f"{index.username}:{index.password or ''}")
            return f"Basic {base64.b64encode(pair.encode()).decode()}"
    return None
