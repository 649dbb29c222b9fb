"""The conda layer, solved and installed by rattler."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from envgen.base.addresses import split_login, without_credentials
from envgen.base.folders import cache_folder
from envgen.base.network import CHANNEL, Network
from envgen.base.networkfaults import login_failure, network_failure
from envgen.base.sharing import unshare
from envgen.base.wording import listing, quoted
from envgen.catalog.platforms import Platform
from envgen.catalog.systems import systems
from envgen.errors import HIDDEN, ToolError, redact
from envgen.index.client import Client, asks_for_login
from envgen.index.condacache import discard_damaged
from envgen.model.lock import CondaPackage
from envgen.solve.failures import (
    Unsatisfiable,
    conflict_in,
    disk_failure,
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


@dataclass(frozen=True)
class CondaProject:
    uses_python: bool
    # The day of each version's first build, where the channel says.
    days: Mapping[str, str | None]
    # The names that any of its builds depends on.
    needs: frozenset[str]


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
        "patience": network.timeout or _SOLVE_PATIENCE,
    }
    reply = _ask(job, network, "cannot read conda-forge", workers)
    packages = sorted(map(_package, reply["records"]), key=lambda package: package.name)
    return CondaLayer(tuple(packages), reply["channel"])


def conda_projects(
    names: Sequence[str], platform: Platform, network: Network, workers: Workers
) -> dict[str, CondaProject]:
    """Those of the names that the channel has."""
    job = {
        "task": "describe",
        "specs": names,
        "subdir": platform.conda_subdir,
        "cache": str(cache_folder("repodata")),
        "offline": network.offline,
        "retries": 1,
        "patience": network.timeout or _SOLVE_PATIENCE,
    }
    projects = _ask(job, network, "cannot read conda-forge", workers)["projects"]
    return {
        name: CondaProject("python" in each["needs"], each["days"], frozenset(each["needs"]))
        for name, each in projects.items()
    }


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
    cache = Path(network.conda_cache or cache_folder("conda"))
    failure = "cannot install the conda packages"
    if damaged := discard_damaged(packages, cache):
        failure = f"envgen's cache had a damaged {listing(damaged)}, and fetching it again failed"
    job = {
        "task": "install",
        "packages": [asdict(package) for package in packages],
        "subdir": platform.conda_subdir,
        "prefix": str(prefix),
        "made_for": made_for and str(made_for),
        "cache": str(cache),
        "progress": progress,
        "link_scripts": link_scripts,
        "retries": 3,
        "patience": max(network.timeout or 0, _INSTALL_PATIENCE),
    }
    _ask(job, network, failure, progress=progress)
    unshare(prefix)


def _without_tokens(address: str) -> str:
    return redact(without_credentials(address)).replace(f"/{HIDDEN}", "")


def _ask(
    job: dict[str, Any],
    network: Network,
    failure: str,
    workers: Workers | None = None,
    progress: bool = False,
) -> Any:
    # rattler stores a channel's address in its cache and in conda-meta, so it gets a bare one.
    address, login = split_login(network.channel or CHANNEL)
    channel = _without_tokens(address) if network.channel else CHANNEL
    login = login or network.channel_authorization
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
        raise Unsatisfiable(replace(conflict, in_conda=True, mentions=conflict.involves))
    if "failed" in reply:
        raise _failure(failure, said, network)
    return reply


def _failure(message: str, said: str, network: Network) -> ToolError:
    hint = ""
    if re.search(r"(?i)pars|decod|expected value", said) and _shows_login_page(network):
        return login_failure("the conda channel", "its address")
    if re.search(r"(?i)(hash|checksum|sha256|md5) mismatch|invalid (zip )?archive", said):
        hint = "the channel serves a damaged file: run it again, then tell its administrator"
    elif re.search(r"\b40[13] (Unauthorized|Forbidden)", said):
        hint = "check the user name and password, or the token, in the channel's address"
    elif os.name == "nt" and "certificate" in said:
        hint = (
            "add your company's certificate to Windows' own, which needs no admin rights: "
            f"certutil -user -addstore Root {quoted(network.conda_certificates or 'FILE')}"
        )
    return network_failure(message, said, network, said.splitlines(), hint)


def _shows_login_page(network: Network) -> bool:
    if not network.channel or not network.channel.startswith("http"):
        return False
    address = f"{network.channel.rstrip('/')}/noarch/repodata.json"
    with suppress(ToolError), Client(network, conda=True).open(address) as reply:
        start = next(reply.iter_content(2**16), b"")
        return reply.ok and not start.lstrip().startswith(b"{") and asks_for_login(start)
    return False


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
