"""Fetch a lock's files into the cache, carrying on from where an earlier run stopped."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import IO

from envgen.base.addresses import local_path
from envgen.base.locks import exclusive
from envgen.base.network import Network
from envgen.errors import NETWORK_HINT, ToolError
from envgen.index.client import Client
from envgen.index.remote import AS_IT_IS

_TRIES = 3
_CHUNK = 2**18
PATIENCE = 60


@dataclass(frozen=True)
class Download:
    place: Path
    # Called only if the file is not in the cache.
    address: Callable[[], str]
    matches: Callable[[IO[bytes]], bool]
    is_conda: bool


def download(
    job: Download, network: Network, is_stopped: Callable[[], bool], client: Client | None = None
) -> None:
    with exclusive(job.place, patience=3600):
        if _is_right(job.place, job):
            return
        client = client or Client(network, conda=job.is_conda, patience=PATIENCE)
        partial, address = job.place.with_name(f"{job.place.name}.part"), job.address()
        why = ToolError("it was stopped", hint="run it again")
        for _ in range(_TRIES):
            if is_stopped():
                break
            try:
                _fetch_rest(address, partial, client, is_stopped)
            except ToolError as error:
                why = error
                continue
            if _is_right(partial, job):
                partial.replace(job.place)
                return
            if not is_stopped():
                partial.unlink(missing_ok=True)
                why = ToolError("what arrives is not the file that was locked", hint=NETWORK_HINT)
    kept = ["What has arrived is kept, and the next run carries on from there."]
    raise ToolError(
        f"cannot download {job.place.name}: {why.message}",
        details=[*why.details, *(kept if partial.exists() else [])],
        hint=why.hint,
    )


def _is_right(file: Path, job: Download) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as content:
        return job.matches(content)


def _fetch_rest(url: str, partial: Path, client: Client, is_stopped: Callable[[], bool]) -> None:
    if path := local_path(url):
        shutil.copyfile(path, partial)
        return
    done = partial.stat().st_size if partial.exists() else 0
    with client.open(url, {**AS_IT_IS, "Range": f"bytes={done}-"} if done else AS_IT_IS) as reply:
        if reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        if not reply.ok:
            raise client.refusal(reply)
        with partial.open(
            "ab" if reply.status_code == HTTPStatus.PARTIAL_CONTENT else "wb"
        ) as file:
            for chunk in reply.iter_content(_CHUNK):
                if is_stopped():
                    return
                file.write(chunk)
