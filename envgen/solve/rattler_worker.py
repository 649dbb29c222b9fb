"""Runs py-rattler in a process of its own: JSON jobs on standard input, a JSON reply to each.

rattler can crash at interpreter exit after a network error, and cannot be interrupted.
This file imports nothing from envgen, so that it starts quickly.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import re
import signal
import sys
import time
import warnings
from collections.abc import Awaitable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import rattler
from rattler.exceptions import GatewayError, InvalidMatchSpecError, SolverError

_Result = TypeVar("_Result")
Job = dict[str, Any]
# A gateway keeps the index that it has read.
_gateways: dict[tuple[str, bool], rattler.Gateway] = {}


def _client(job: Job) -> rattler.Client:
    secrets = json.loads(job["secrets"])
    settings = f"tls-no-verify = {json.dumps(job['insecure'])}"
    if secrets["address"]:
        # A token inside the address is added to each request, behind rattler's cache.
        bare, full = (
            json.dumps(f"{url.rstrip('/')}/") for url in (job["channel"], secrets["address"])
        )
        settings += f"\n[mirrors]\n{bare} = [{full}]"
    headers = {"Authorization": secrets["login"]} if secrets["login"] else None
    config = rattler.Config.from_toml(settings)
    return rattler.Client.from_config(config, max_retries=job["retries"], headers=headers)


def _footprint(folder: Path) -> int:
    total = 0
    for parent, folders, files in os.walk(folder):
        # Finished packages are many and do not change; rattler unpacks into hidden folders.
        finished = [name for name in folders if Path(parent, name, "info").is_dir()]
        folders[:] = [name for name in folders if name[0] == "." or name not in finished]
        total += len(finished)
        for name in files:
            with contextlib.suppress(OSError):
                total += Path(parent, name).stat().st_size
    return total


async def _unless_stalled(work: Awaitable[_Result], folder: Path, patience: float) -> _Result:
    """Give up when nothing arrives. rattler's own timeout would also end a slow, live download."""
    task = asyncio.ensure_future(work)
    seen, since = -1, time.monotonic()
    while not (await asyncio.wait([task], timeout=1))[0]:
        if (size := _footprint(folder)) != seen:
            seen, since = size, time.monotonic()
        elif time.monotonic() - since > patience:
            raise TimeoutError(f"no reply for {patience:.0f} seconds")
    return task.result()


def _virtual_package(name: str, version: str) -> rattler.GenericVirtualPackage:
    return rattler.GenericVirtualPackage(
        rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
    )


async def _query(job: Job, *, recursive: bool) -> tuple[rattler.Gateway, list[Any]]:
    key = (job["channel"], job["offline"])

    async def through(gateway: rattler.Gateway) -> tuple[rattler.Gateway, list[Any]]:
        _gateways[key] = gateway
        query = gateway.query(
            [job["channel"]],
            _subdirs(job),
            job["specs"],
            recursive=recursive,
            channel_relations="disabled",
        )
        found = await _unless_stalled(query, Path(job["cache"]), job["patience"])
        return gateway, [record for records in found for record in records]

    try:
        return await through(_gateways.get(key) or _gateway(job, sharded=True))
    except GatewayError as error:
        # rattler does without shards only after a 404, and some mirrors answer 400 or 403.
        if not re.search(r"\b40[0-9]\b|500 Internal", str(error)):
            raise
        return await through(_gateway(job, sharded=False))


def _gateway(job: Job, *, sharded: bool) -> rattler.Gateway:
    source = rattler.SourceConfig(
        sharded_enabled=sharded,
        cache_action="force-cache-only" if job["offline"] else "cache-or-fetch",
    )
    return rattler.Gateway(Path(job["cache"]), source, client=_client(job))


def _subdirs(job: Job) -> list[rattler.Subdir]:
    return [rattler.Subdir(job["subdir"]), rattler.Subdir("noarch")]


async def _describe(job: Job) -> Job:
    _, records = await _query(job, recursive=False)
    days: dict[str, dict[str, set[str]]] = {}
    needs: dict[str, set[str]] = {}
    for record in records:
        name, built = record.name.normalized, record.timestamp
        own = days.setdefault(name, {}).setdefault(str(record.version), set())
        own.update([built.date().isoformat()] if built else [])
        needs.setdefault(name, set()).update(spec.split()[0] for spec in record.depends)
    projects = {
        name: {
            "needs": sorted(needs[name]),
            "days": {version: min(own, default=None) for version, own in days[name].items()},
        }
        for name in days
    }
    return {"projects": projects}


async def _solve(job: Job) -> Job:
    gateway, found = await _query(job, recursive=True)
    preferred = set(job["prefer"])
    records = await rattler.solve(
        [job["channel"]],
        job["specs"],
        gateway=gateway,
        platforms=_subdirs(job),
        locked_packages=[r for r in found if r.file_name in preferred] if preferred else None,
        virtual_packages=[_virtual_package(*package) for package in job["virtual"]],
        exclude_newer=job["as_of"] and datetime.fromisoformat(job["as_of"]).replace(tzinfo=UTC),
        timestamp_policy="allow-missing",
        constraints=job["constraints"],
        channel_relations="disabled",
    )
    return {
        "records": [json.loads(record.to_json()) for record in records],
        "channel": rattler.Channel(job["public_channel"]).base_url,
    }


def _record(package: Job, channel: str) -> rattler.RepoDataRecord:
    record = rattler.PackageRecord(
        package["name"],
        package["version"],
        rattler.BuildString(package["build"]),
        package["build_number"],
        package["subdir"],
        noarch=package["noarch"],
        depends=package["depends"],
        sha256=bytes.fromhex(package["sha256"]) if package["sha256"] else None,
        md5=bytes.fromhex(package["md5"]),
        size=package["size"],
        python_site_packages_path=package["site_packages"],
    )
    url = f"{channel.rstrip('/')}/{package['subdir']}/{package['file']}"
    return rattler.RepoDataRecord(record, package["file"], url, channel)


async def _install(job: Job) -> Job:
    cache = Path(job["cache"])
    channel = (
        job["channel"] if "://" in job["channel"] else rattler.Channel(job["channel"]).base_url
    )
    install = rattler.install(
        [_record(package, channel) for package in job["packages"]],
        job["prefix"],
        cache_dir=cache,
        alternative_target_prefix=job["made_for"],
        platform=rattler.Subdir(job["subdir"]),
        execute_link_scripts=job["link_scripts"],
        show_progress=job["progress"],
        client=_client(job),
    )
    await _unless_stalled(install, cache, job["patience"])
    return {}


async def _reply(job: Job) -> Job:
    try:
        return await {"solve": _solve, "describe": _describe, "install": _install}[job["task"]](job)
    except (SolverError, InvalidMatchSpecError) as error:
        return {"unsatisfiable": str(error)}
    except Exception as error:
        return {"failed": str(error) or type(error).__name__}


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl+C is the parent's to report.
    warnings.simplefilter("ignore")
    loop = asyncio.new_event_loop()
    # Before each job comes a line of variables to set, which may be empty.
    for variables, job in zip(sys.stdin, sys.stdin, strict=False):
        os.environ.update(json.loads(variables.strip() or "{}"))
        # Link scripts would inherit the variable.
        secrets = os.environ.pop("ENVGEN_CHANNEL_SECRETS")
        reply = loop.run_until_complete(_reply({**json.loads(job), "secrets": secrets}))
        print(f"\n= {json.dumps(reply)}", flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
