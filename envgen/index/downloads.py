"""Fetch a lock's files into the cache, carrying on from where an earlier run stopped."""

from __future__ import annotations

import os
import urllib.error
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from envgen.base.addresses import split_login
from envgen.base.locks import exclusive
from envgen.base.network import Network
from envgen.errors import NETWORK_HINT, ToolError
from envgen.index.client import opener_for

_TRIES = 3
_CHUNK = 2**18
_PARTIAL, _BEYOND_THE_END = 206, 416


@dataclass(frozen=True)
class Download:
    place: Path
    # Called only if the file is not in the cache.
    address: Callable[[], str]
    matches: Callable[[IO[bytes]], bool]
    is_conda: bool


def download(job: Download, network: Network, is_stopped: Callable[[], bool]) -> None:
    with exclusive(job.place, patience=3600):
        if _is_right(job.place, job):
            return
        partial, why = job.place.with_name(f"{job.place.name}.part"), "it was stopped"
        for _ in range(0 if is_stopped() else _TRIES):
            try:
                _fetch_rest(job, partial, network, is_stopped)
            except urllib.error.HTTPError as error:
                why = f"the server answers {error.code} {error.reason}"
                if error.code != _BEYOND_THE_END:
                    continue
            except (urllib.error.URLError, HTTPException, ConnectionError, TimeoutError) as error:
                why = str(getattr(error, "reason", error)) or "the connection broke"
                continue
            if _is_right(partial, job):
                partial.replace(job.place)
                return
            if is_stopped():
                break
            partial.unlink(missing_ok=True)
            why = "what arrives is not the file that was locked"
    raise ToolError(
        f"cannot download {job.place.name}: {why}",
        details=["What has arrived is kept, and the next run carries on from there."],
        hint=NETWORK_HINT,
    )


def _is_right(file: Path, job: Download) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as content:
        return job.matches(content)


def _fetch_rest(
    job: Download, partial: Path, network: Network, is_stopped: Callable[[], bool]
) -> None:
    url, login = split_login(job.address())
    done = partial.stat().st_size if partial.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={done}-"} if done else {})
    if login:
        request.add_unredirected_header("Authorization", login)
    if job.is_conda:
        settings, verify = (
            (network.conda_proxy, network.conda_certificates),
            not network.conda_insecure,
        )
    else:
        settings = (network.pip_proxy, network.pip_certificates)
        verify = not {urlsplit(url).hostname, urlsplit(url).netloc} & {*network.insecure_hosts}
    chosen = os.environ.get("UV_HTTP_TIMEOUT", "")
    opener = opener_for(*settings, True, verify)
    with opener.open(request, timeout=int(chosen) if chosen.isdecimal() else 60) as reply:
        size = int(reply.headers.get("Content-Length") or 0)
        with partial.open("ab" if getattr(reply, "status", None) == _PARTIAL else "wb") as file:
            while not is_stopped() and (chunk := reply.read(_CHUNK)):
                size -= file.write(chunk)
    if size > 0 and not is_stopped():
        raise ConnectionError("the connection broke")
