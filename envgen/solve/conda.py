"""The conda layer, solved and installed by rattler."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from envgen.base.addresses import split_login, without_credentials
from envgen.base.folders import cache_folder
from envgen.base.network import CHANNEL, Network
from envgen.base.wording import quoted
from envgen.catalog.platforms import Platform
from envgen.catalog.systems import systems
from envgen.errors import NETWORK_HINT, ToolError, redact
from envgen.index.client import asks_for_login, fetch
from envgen.model.lock import CondaPackage
from envgen.solve.failures import (
    OFFLINE_HINT,
    Unsatisfiable,
    conflict_in,
    disk_failure,
    login_failure,
    network_cause,
)
from envgen.solve.workers import Workers, reply_in, run_once
from envgen.target.values import conda_name

_SOLVE_PATIENCE = 18
_INSTALL_PATIENCE = 600


@dataclass(frozen=True)
class CondaRequest:
    platform: Platform
    specs: tuple[str, ...]
    constraints: tuple[str, ...] = ()
    glibc: str | None = None
    cuda: str | None = None
    as_of: str | None = None
    # File names to keep where possible.
    prefer: tuple[str, ...] = ()


@dataclass(frozen=True)
class CondaLayer:
    packages: tuple[CondaPackage, ...]
    channel: str


def solve_conda(
    request: CondaRequest, network: Network, workers: Workers | None = None
) -> CondaLayer:
    job = {
        "specs": request.specs,
        "constraints": request.constraints,
        "as_of": request.as_of,
        "prefer": request.prefer,
        "task": "solve",
        "subdir": request.platform.conda_subdir,
        "virtual": _virtual_packages(request),
        "cache": str(cache_folder("repodata")),
        "offline": network.offline,
        "public_channel": CHANNEL,
        "retries": 1,
        "patience": _patience(_SOLVE_PATIENCE),
    }
    reply = _ask(job, network, "cannot read conda-forge", workers)
    packages = sorted(map(_package, reply["records"]), key=lambda package: package.name)
    return CondaLayer(tuple(packages), reply["channel"])


def python_packages(
    names: Sequence[str], platform: Platform, network: Network, workers: Workers
) -> dict[str, bool]:
    """For each name that the channel has, whether it is a Python package."""
    job = {
        "task": "describe",
        "specs": names,
        "subdir": platform.conda_subdir,
        "cache": str(cache_folder("repodata")),
        "offline": network.offline,
        "retries": 1,
        "patience": _patience(_SOLVE_PATIENCE),
    }
    return dict(_ask(job, network, "cannot read conda-forge", workers)["uses_python"])


def install_conda(
    packages: Sequence[CondaPackage],
    platform: Platform,
    prefix: Path,
    network: Network,
    *,
    progress: bool = False,
    link_scripts: bool = True,
    made_for: Path | None = None,
) -> None:
    """`made_for` is the environment that the files will be moved into."""
    job = {
        "task": "install",
        "packages": [asdict(package) for package in packages],
        "subdir": platform.conda_subdir,
        "prefix": str(prefix),
        "made_for": made_for and str(made_for),
        "cache": network.conda_cache or str(cache_folder("conda")),
        "progress": progress,
        "link_scripts": link_scripts,
        "retries": 3,
        "patience": _patience(_INSTALL_PATIENCE),
    }
    _ask(job, network, "cannot install the conda packages", progress=progress)


def _patience(seconds: int) -> int:
    """uv's variable for a slow index serves both layers."""
    chosen = os.environ.get("UV_HTTP_TIMEOUT", "")
    return max(seconds, int(chosen)) if chosen.isdecimal() else seconds


def _ask(
    job: dict[str, Any],
    network: Network,
    failure: str,
    workers: Workers | None = None,
    progress: bool = False,
) -> Any:
    # rattler stores a channel's address in its cache and in conda-meta, so it gets a bare one.
    address, login = split_login(network.channel or CHANNEL)
    channel = without_credentials(address) if network.channel else CHANNEL
    job |= {"channel": channel, "insecure": network.conda_insecure}
    secrets = {"login": login, "address": address if address != channel else None}
    variables = {**network.conda_variables(), "ENVGEN_CHANNEL_SECRETS": json.dumps(secrets)}
    result = workers.ask(job, variables) if workers else run_once(job, variables, progress)
    reply = reply_in(result)
    said = redact(reply.get("failed", "") if result.ok else result.stderr)
    lines = said.splitlines()
    if full := disk_failure(result.code, said, "envgen's cache", "ENVGEN_CACHE_DIR", lines):
        raise full
    if not result.ok:
        raise ToolError(
            f"{failure}: the program that reads it stopped",
            solver_text=result.tail(),
            hint="run it again",
        )
    if "unsatisfiable" in reply:
        text, specs = reply["unsatisfiable"].strip(), job.get("specs", ())
        asked = {conda_name(spec): spec for spec in specs}
        missing = "No candidates were found" in text
        conflict = conflict_in(text.splitlines(), _gist(text, asked), asked, missing=missing)
        raise Unsatisfiable(replace(conflict, in_conda=True))
    if "failed" in reply:
        hint = OFFLINE_HINT if network.offline else NETWORK_HINT
        if os.name == "nt" and "certificate" in reply["failed"]:
            hint = (
                "add your company's certificate to Windows' own, which needs no admin rights: "
                f"certutil -user -addstore Root {quoted(network.conda_certificates or 'FILE')}"
            )
        if (
            network.channel
            and not network.offline
            and re.search(r"(?i)pars|decod|expected value", said)
        ):
            page = fetch(f"{network.channel.rstrip('/')}/noarch/repodata.json", network) or b"{"
            if not page.lstrip().startswith(b"{") and asks_for_login(page):
                raise login_failure("the conda channel", "its address")
        if re.search(r"(?i)(hash|checksum|sha256|md5) mismatch|invalid (zip )?archive", said):
            hint = "the channel serves a damaged file: run it again, then tell its administrator"
        elif re.search(r"\b40[13] (Unauthorized|Forbidden)", said):
            hint = "check the user name and password, or the token, in the channel's address"
        raise ToolError(failure, details=network_cause(said), solver_text=lines, hint=hint)
    return reply


def _gist(text: str, asked: Mapping[str, str]) -> Iterator[str]:
    absent = r"No candidates were found for (.+?)\.?$|─ (.+?), for which no candidates"
    blocked = re.search(r"([\w.-]+) [^:\n]*cannot be installed", text.partition(": ")[2])
    for match in re.finditer(absent, text, re.MULTILINE):
        wanted = (match[1] or match[2]).removesuffix(" *")
        if wanted.startswith("__"):
            yield f"It needs a machine with {wanted.lstrip('_')}."
        elif match[2] and blocked and (limit := asked.get(conda_name(wanted), "")).count(" "):
            # rattler counts as candidates only those within the request's own limit.
            limit = limit.removesuffix(".*")
            yield f"conda-forge has no {blocked[1]} that works with {limit} on this system."
        else:
            yield f"conda-forge has no {wanted} for this system."


def _virtual_packages(request: CondaRequest) -> list[tuple[str, str]]:
    """The target machine as the solver sees it. Nothing is taken from this one."""
    versions = {"glibc": request.glibc or "0", "macos": systems().macos}
    system = [(name, v.format_map(versions)) for name, v in request.platform.conda_virtual.items()]
    return [*system, ("__cuda", request.cuda)] if request.cuda else system


def _package(record: dict[str, Any]) -> CondaPackage:
    if not record.get("md5"):
        raise ToolError(
            f"the conda channel gives no checksum for {record['fn']}",
            hint="ask its administrator to index it again",
        )
    noarch = record.get("noarch")
    return CondaPackage(
        name=record["name"],
        version=record["version"],
        build=record["build"],
        build_number=record["build_number"],
        subdir=record["url"].split("/")[-2],
        file=record["fn"],
        sha256=record.get("sha256"),
        md5=record["md5"],
        size=record.get("size") or 0,
        depends=tuple(record.get("depends", ())),
        noarch="generic" if noarch is True else noarch or None,
        site_packages=record.get("python_site_packages_path"),
    )
