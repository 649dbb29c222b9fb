"""The pip layer, solved by uv."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.version import Version

from envgen.base import process
from envgen.base.addresses import without_credentials
from envgen.base.network import Network
from envgen.base.uv import UV
from envgen.base.versions import at_least, numbers
from envgen.catalog.packages import package_facts, unmet_needs
from envgen.catalog.platforms import Platform
from envgen.catalog.systems import systems
from envgen.errors import ToolError
from envgen.index.releases import PackageIndex
from envgen.model.conflict import Conflict
from envgen.model.lock import PipFile, PipPackage
from envgen.solve.failures import Unsatisfiable
from envgen.solve.restating import (
    Stated,
    above_failed_builds,
    foreseen,
    passed_over,
    restated,
    wants_another_python,
)
from envgen.solve.uvtext import missing_extras, solve_failure
from envgen.target.values import package_name

_NAMED_MANYLINUX = {"1": "2.5", "2010": "2.12", "2014": "2.17"}
# Two tries of this many seconds report a stalled index within half a minute.
_PATIENCE = {"UV_HTTP_TIMEOUT": "10", "UV_HTTP_CONNECT_TIMEOUT": "10", "UV_HTTP_RETRIES": "1"}
_MOST_ROUNDS = 60
_AGED_DAYS = 2 * 365


@dataclass(frozen=True)
class PipRequest:
    platform: Platform
    python: str
    requirements: tuple[str, ...]
    constraints: tuple[str, ...] = ()
    # The target's glibc, and the least that its TensorFlow and CUDA need.
    glibc: str | None = None
    needed_glibc: str | None = None
    macos: str | None = None
    as_of: str | None = None
    prefer: tuple[tuple[str, str], ...] = ()
    source_only: tuple[str, ...] = ()
    use_folders: bool = False
    # Packages with a cut-off of their own. None is no cut-off.
    dates: tuple[tuple[str, str | None], ...] = ()
    # Other names for the back end, which packages may need and must not bring.
    excludes: tuple[str, ...] = ()
    # What a package needs and does not say, should it turn up in the set.
    unstated: tuple[tuple[str, tuple[str, ...]], ...] = ()
    # Added packages that must have the extras asked for, and be no pre-release unless named.
    guarded: tuple[str, ...] = ()
    # Pins of an existing bundle that stay although they break an extra.
    tolerated: tuple[tuple[str, str], ...] = ()
    # Whether a package may come as source where there is no wheel at all, or none for this Python.
    sources: Literal["none", "wheelless", "any"] = "none"
    stated: tuple[Stated, ...] = ()


@dataclass(frozen=True)
class _Answer:
    packages: tuple[PipPackage, ...]
    # The extra that each package was asked for and lacks.
    lacking: Mapping[str, str]
    # The versions of those whose wheels are years older than the set's newest.
    aged: Mapping[str, str]


def solve_pip(
    request: PipRequest, network: Network, projects: PackageIndex | None = None
) -> tuple[PipPackage, ...]:
    if projects:
        request = replace(request, stated=(*request.stated, *foreseen(request, projects)))
    request, answer = _without_faults(request, network, projects)
    if not projects or request.sources == "none":
        return answer.packages
    pinned = {package_name(text) for text in request.requirements if "==" in text}
    aged = {name: version for name, version in answer.aged.items() if name not in pinned}
    for floor, stated in passed_over(aged, request, projects):
        raised = replace(
            request, constraints=(*request.constraints, floor), stated=(*request.stated, *stated)
        )
        with contextlib.suppress(Unsatisfiable):
            request, answer = (
                _without_faults(raised, network, projects) if stated else (request, answer)
            )
    return answer.packages


def _without_faults(
    request: PipRequest, network: Network, projects: PackageIndex | None
) -> tuple[PipRequest, _Answer]:
    """Solves again, with more limits, for as long as the set has faults that uv cannot see."""
    for _ in range(_MOST_ROUNDS):
        if projects and projects.unbuilt and not network.offline:
            request = _restated_from_cache(request, network, projects)
        try:
            answer = _compile(request, _platform(request), network)
        except Unsatisfiable as failure:
            if floors := above_failed_builds(failure.conflict, request):
                request = replace(request, constraints=(*request.constraints, *floors))
                continue
            more = restated(failure.conflict, request, projects) if projects else []
            if not more and projects and wants_another_python(failure.conflict, request, projects):
                raise Unsatisfiable(replace(failure.conflict, kind="python")) from failure
            if not more:
                raise
            request = replace(request, stated=(*request.stated, *more))
            continue
        versions = {package.name: package.version for package in answer.packages}
        for name in answer.lacking.keys() & set(request.guarded):
            extra = answer.lacking[name]
            detail = f"{name} {versions[name]}, the release that fits, has no extra {extra!r}."
            raise Unsatisfiable(Conflict("versions", (detail,), (name,)))
        caps = [f"{p.name}<{p.version}" for p in answer.packages if not p.files]
        caps += _caps(versions, request)
        needs = [text for name, texts in request.unstated if name in versions for text in texts]
        needs = [text for text in needs if text not in request.requirements]
        if not caps and not needs:
            return request, answer
        constraints = (*request.constraints, *caps)
        request = replace(
            request, constraints=constraints, requirements=(*request.requirements, *needs)
        )
    raise Unsatisfiable(Conflict("versions", ("No usable set turned up in many tries.",)))


def _restated_from_cache(
    request: PipRequest, network: Network, projects: PackageIndex
) -> PipRequest:
    """Each package without a wheel costs a solve to find, and one from the cache is far quicker."""
    with contextlib.suppress(ToolError):
        for _ in range(_MOST_ROUNDS):
            try:
                _compile(request, _platform(request), replace(network, offline=True))
                break
            except Unsatisfiable as failure:
                if not (more := restated(failure.conflict, request, projects)):
                    break
                request = replace(request, stated=(*request.stated, *more))
    return request


def _caps(versions: dict[str, str], request: PipRequest) -> Iterator[str]:
    for rule in unmet_needs(versions):
        if (
            not rule.only_an_extra
            or (rule.package, versions[rule.package]) not in request.tolerated
        ):
            yield f"{rule.package}<{rule.since}.dev0"
    for name in request.guarded:
        if _is_prerelease(name, versions, request):
            yield f"{name}!={versions[name]}"
    for name, other in package_facts().never_newer.items():
        is_ahead = other in versions and Version(versions.get(name, "0")) > Version(versions[other])
        if is_ahead and (name, versions[name]) not in request.tolerated:
            yield f"{name}<={versions[other]}"


def _is_prerelease(name: str, versions: dict[str, str], request: PipRequest) -> bool:
    asked = (Requirement(text) for text in request.requirements if package_name(text) == name)
    is_one = name in versions and Version(versions[name]).is_prerelease
    return is_one and not any(each.specifier.prereleases for each in asked)


def _platform(request: PipRequest) -> str:
    if request.glibc is None:
        return request.platform.uv_target
    levels = systems().solvable_glibc
    level = [each for each in levels if at_least(request.glibc, each)][-1]
    if not at_least(level, request.needed_glibc or "0"):
        # uv knows no level between the two, so aim higher and rule out what needs too much.
        level = levels[levels.index(level) + 1]
    return request.platform.uv_target.format(glibc=level.replace(".", "_"))


def _compile(request: PipRequest, platform: str, network: Network) -> _Answer:
    with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        for file, text in _inputs(request).items():
            (folder / file).write_text(text, encoding="utf-8")
        variables = {
            **{key: os.environ.get(key, value) for key, value in _PATIENCE.items()},
            **network.uv_variables(folders=request.use_folders),
            "MACOSX_DEPLOYMENT_TARGET": request.macos or systems().macos,
        }
        command, asked = _command(request, platform, network), "\n".join(request.requirements)
        result = process.run(command, cwd=folder, env=variables, stdin=asked)
        if not result.ok:
            # torch may come in through another package, and then wants a stack of its own.
            names = dict.fromkeys([*map(package_name, request.requirements), "torch"])
            raise solve_failure(result, names, network)
        lock = tomllib.loads((folder / "pylock.toml").read_text(encoding="utf-8"))
        solved, glibc = (_package(e, folder) for e in lock["packages"]), request.glibc or "0"
        packages = tuple(
            replace(p, files=tuple(f for f in p.files if at_least(glibc, _glibc_of(f))))
            for p in solved
        )
    return _Answer(packages, missing_extras(result), _aged(lock["packages"]))


def _aged(entries: list[dict[str, Any]]) -> dict[str, str]:
    dated = [(e, day) for e in entries if (day := e.get("wheels", [{}])[0].get("upload-time"))]
    newest = max((day for _, day in dated), default=None)
    return {e["name"]: e["version"] for e, day in dated if (newest - day).days > _AGED_DAYS}


def _inputs(request: PipRequest) -> dict[str, str]:
    """uv reads its previous output as preferences, and needs no build for stated metadata."""
    preferences = "".join(
        f"[[packages]]\nname = {json.dumps(name)}\nversion = {json.dumps(version)}\n"
        for name, version in request.prefer
    )
    known = {name: package_facts().source_only[name] for name in request.source_only}
    pins = [f"{name}=={facts.version}" for name, facts in known.items()]
    stated = [Stated(name, facts.version, tuple(facts.requires)) for name, facts in known.items()]
    metadata = "".join(
        f"[[dependency-metadata]]\nname = {json.dumps(each.name)}\n"
        f"version = {json.dumps(each.version)}\nrequires-dist = {json.dumps(each.requires)}\n"
        f"provides-extra = {json.dumps(each.extras)}\n"
        for each in (*stated, *request.stated)
    )
    return {
        "constraints.in": "\n".join([*request.constraints, *pins]),
        "pylock.toml": 'lock-version = "1.0"\ncreated-by = "envgen"\n'
        + (preferences or "packages = []\n"),
        "uv.toml": metadata,
        "excludes.in": "\n".join(request.excludes),
    }


def _command(request: PipRequest, platform: str, network: Network) -> list[str]:
    command = [UV, "pip", "compile", "-", "--constraints=constraints.in"]
    command += ["--output-file=pylock.toml", "--config-file=uv.toml", "--generate-hashes"]
    command += ["--color=never", "--no-progress", f"--python={sys.executable}"]
    # uv takes 3.7 for 3.7.0, which pandas and others exclude. The tested sets were solved so.
    python = request.python if request.sources == "none" else f"{request.python}.2"
    command += [f"--python-version={python}", f"--python-platform={platform}"]
    command += [f"--exclude-newer={request.as_of}T00:00:00Z"] if request.as_of else []
    command += ["--no-index"] if network.no_index else []
    command += ["--excludes=excludes.in"] if request.excludes else []
    for name, day in request.dates if request.as_of else ():
        command.append(f"--exclude-newer-package={name}={f'{day}T00:00:00Z' if day else 'false'}")
    sources = {*request.source_only, *(each.name for each in request.stated if each.from_source)}
    return [*command, "--only-binary=:all:", *(f"--no-binary={name}" for name in sorted(sources))]


def _package(entry: dict[str, Any], folder: Path) -> PipPackage:
    files = [_file(item, folder) for item in entry.get("wheels") or [entry["sdist"]]]
    ordered = sorted(files, key=lambda file: (numbers(_glibc_of(file)), file.name))
    return PipPackage(entry["name"], entry["version"], tuple(ordered))


def _file(item: dict[str, Any], folder: Path) -> PipFile:
    url = without_credentials(item.get("url") or (folder / item["path"]).resolve().as_uri())
    name = unquote(url.rpartition("/")[2])
    if "sha256" not in item.get("hashes", {}):
        raise ToolError(
            f"the package index gives no SHA-256 for {name}",
            hint="ask its administrator to publish hashes, or use another index",
        )
    return PipFile(name, item["hashes"]["sha256"], item.get("size", 0), url)


def _glibc_of(file: PipFile) -> str:
    levels = [
        _NAMED_MANYLINUX.get(named) or f"{major}.{minor}"
        for named, major, minor in re.findall(r"manylinux(?:(\d+)|_(\d+)_(\d+))_", file.name)
    ]
    return min(levels, key=numbers, default="0")
