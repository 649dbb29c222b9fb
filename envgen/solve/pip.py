"""The pip layer, solved by uv."""

from __future__ import annotations

import json
import os
import re
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.version import Version

from envgen.base import process
from envgen.base.addresses import local_path, without_credentials
from envgen.base.network import Network
from envgen.base.threads import in_parallel
from envgen.base.uv import UV
from envgen.base.versions import at_least, numbers
from envgen.catalog.packages import package_facts, unmet_needs
from envgen.catalog.platforms import Platform
from envgen.catalog.systems import systems
from envgen.errors import redact
from envgen.index.client import PATIENCE
from envgen.index.namesakes import refuse_namesakes
from envgen.index.origins import Origins
from envgen.index.releases import File, PackageIndex
from envgen.model.conflict import Conflict
from envgen.model.lock import UNKNOWN_VERSION, PipFile, PipPackage
from envgen.solve.failures import Unsatisfiable
from envgen.solve.restating import StandIns
from envgen.solve.uvtext import missing_extras, solve_failure
from envgen.target.dependency import FromIndex
from envgen.target.values import package_name

_NAMED_MANYLINUX = {"1": "2.5", "2010": "2.12", "2014": "2.17"}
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
    # Packages with a cut-off of their own. None is no cut-off.
    dates: tuple[tuple[str, str | None], ...] = ()
    # Other names for the back end, which packages may need and must not bring.
    excludes: tuple[str, ...] = ()
    # Pins that hold whatever any package asks for.
    overrides: tuple[str, ...] = ()
    # What a package needs and does not say, should it turn up in the set.
    unstated: tuple[tuple[str, tuple[str, ...]], ...] = ()
    # Added packages that must have the extras asked for, and be no pre-release unless named.
    guarded: tuple[str, ...] = ()
    # Pins of an existing bundle that stay although they break an extra.
    tolerated: tuple[tuple[str, str], ...] = ()
    # Whether a package may come as source where there is no wheel at all, or none for this Python.
    sources: Literal["none", "wheelless", "any"] = "none"
    origins: Origins = field(default_factory=Origins)


@dataclass(frozen=True)
class _Answer:
    versions: Mapping[str, str]
    # Those that the target can install, the most widely usable first.
    files: Mapping[str, list[File]]
    # The extra that each package was asked for and lacks.
    lacking: Mapping[str, str]
    # The versions of those whose wheels are years older than the set's newest.
    aged: Mapping[str, str]


def solve_pip(
    request: PipRequest, network: Network, projects: PackageIndex | None = None
) -> tuple[PipPackage, ...]:
    projects = (projects or PackageIndex(network)).within(request.origins)
    stand_ins = StandIns(request, projects)
    stand_ins.foresee()
    request, answer = _without_faults(request, network, stand_ins)
    held = {package_name(text) for text in request.requirements if "==" in text}
    held |= {name for name, version in request.prefer if answer.versions.get(name) == version}
    aged = {n: v for n, v in answer.aged.items() if n not in held and request.sources != "none"}
    in_parallel(lambda name: projects.needed_by(None, name), aged)
    for name, version in aged.items():
        if floor := (wider := stand_ins.copy()).allow_later(name, version):
            raised = replace(request, constraints=(*request.constraints, floor))
            with suppress(Unsatisfiable):
                (request, answer), stand_ins = _without_faults(raised, network, wider), wider
    stand_ins.refuse_addresses(answer.versions)
    packages = in_parallel(lambda name: _locked(name, answer, stand_ins, projects), answer.versions)
    refuse_namesakes(packages, dict(request.prefer), projects)
    return tuple(packages)


def _without_faults(
    request: PipRequest, network: Network, stand_ins: StandIns
) -> tuple[PipRequest, _Answer]:
    """Solves again, with more limits, for as long as the set has faults that uv cannot see."""
    for _ in range(_MOST_ROUNDS):
        answer = _with_all_stated(request, network, stand_ins)
        versions = answer.versions
        for name in sorted(answer.lacking.keys() & set(request.guarded)):
            extra = answer.lacking[name]
            detail = f"{name} {versions[name]}, the release that fits, has no extra {extra!r}."
            raise Unsatisfiable(Conflict("versions", (detail,), (name,), mentions=(name,)))
        unusable = (name for name, files in answer.files.items() if not files)
        caps = [f"{n}<{versions[n]}" for n in unusable if not request.origins.direct_named(n)]
        caps += _caps(dict(versions), request)
        needs = [text for name, texts in request.unstated if name in versions for text in texts]
        needs = [text for text in needs if text not in request.requirements]
        if not caps and not needs:
            return request, answer
        constraints = (*request.constraints, *caps)
        request = replace(
            request, constraints=constraints, requirements=(*request.requirements, *needs)
        )
    raise Unsatisfiable(Conflict("versions", ("No usable set turned up in many tries.",)))


def _with_all_stated(request: PipRequest, network: Network, stand_ins: StandIns) -> _Answer:
    """Solves again for as long as a solve shows more that uv must be told."""
    while True:
        before = stand_ins.size
        try:
            answer = _compile(request, network, stand_ins)
        except Unsatisfiable as failure:
            stand_ins.learn_from_failure(failure.conflict)
            if stand_ins.size == before:
                raise Unsatisfiable(_explained(failure.conflict, stand_ins)) from failure
        else:
            stand_ins.learn_from_answer(answer.versions)
            if stand_ins.size == before:
                return answer


def _explained(conflict: Conflict, stand_ins: StandIns) -> Conflict:
    sources = (
        f"{name} is taken only from {project.index}."
        for name, project in stand_ins.listed.items()
        if project.index and name in conflict.mentions
    )
    kind = "python" if stand_ins.wants_another_python(conflict) else conflict.kind
    return replace(conflict, kind=kind, detail=(*conflict.detail, *sources))


def _locked(name: str, answer: _Answer, stand_ins: StandIns, projects: PackageIndex) -> PipPackage:
    if direct := projects.origins.direct_named(name):
        return direct.package
    first, *others = map(projects.hashed, answer.files[name])
    files = [replace(first, size=projects.size(first)), *others]
    served_by = projects.origins.index_serving(name)
    return PipPackage(
        name,
        answer.versions[name],
        tuple(PipFile(file.name, file.sha256, file.size, _shown(file.url)) for file in files),
        FromIndex(served_by.name if served_by else None),
        index=stand_ins.listed[name].index if name in stand_ins.listed else None,
    )


def _shown(url: str) -> str:
    """Empty where it would give away a token, or a path on this machine."""
    bare = without_credentials(url)
    return bare if bare == redact(bare) and not local_path(bare) else ""


def _caps(versions: dict[str, str], request: PipRequest) -> Iterator[str]:
    for rule in unmet_needs(versions):
        if (
            not rule.only_an_extra
            or (rule.package, versions[rule.package]) not in request.tolerated
        ):
            yield f"{rule.package}<{rule.since}.dev0"
    for name in request.guarded:
        if _is_prerelease(name, versions, request) and not request.origins.direct_named(name):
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


def _compile(request: PipRequest, network: Network, stand_ins: StandIns) -> _Answer:
    with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        inputs = {**_inputs(request), "uv.toml": stand_ins.write(folder / "index")}
        for file, text in inputs.items():
            (folder / file).write_text(text, encoding="utf-8")
        variables = {
            "UV_HTTP_TIMEOUT": str(PATIENCE),
            "UV_HTTP_CONNECT_TIMEOUT": os.environ.get("UV_HTTP_CONNECT_TIMEOUT", str(PATIENCE)),
            "UV_HTTP_RETRIES": os.environ.get("UV_HTTP_RETRIES", "1"),
            "MACOSX_DEPLOYMENT_TARGET": request.macos or systems().macos,
        }
        seen = _as_uv_sees_it(network, (folder / "index").as_uri()).uv_variables()
        settings = {**seen, **{key: seen.get(key) or value for key, value in variables.items()}}
        # uv would fetch an address, and might build what it finds there.
        assert not any(Requirement(text).url for text in request.requirements)
        asked = "\n".join(request.requirements)
        result = process.run(_command(request), cwd=folder, env=settings, stdin=asked)
        if not result.ok:
            # torch may come in through another package, and then wants a stack of its own.
            named = map(package_name, (*request.requirements, *request.constraints))
            raise solve_failure(result, dict.fromkeys([*named, "torch"]), network)
        entries = tomllib.loads((folder / "pylock.toml").read_text(encoding="utf-8"))["packages"]
        files = {entry["name"]: _files(entry, folder, request, stand_ins) for entry in entries}
    versions = {entry["name"]: entry["version"] for entry in entries}
    return _Answer(versions, files, missing_extras(result), _aged(entries, stand_ins))


def _as_uv_sees_it(network: Network, stand_ins: str) -> Network:
    """What pip's extra indexes and find-links supply reaches uv through the stand-ins."""
    network = replace(network, pip_indexes=(), find_links=())
    if network.no_index:
        return replace(network, index=stand_ins, uv_indexes=())
    return replace(network, uv_indexes=(stand_ins, *network.uv_indexes))


def _aged(entries: list[dict[str, Any]], stand_ins: StandIns) -> dict[str, str]:
    days = {
        (entry["name"], entry["version"]): day.date()
        for entry in entries
        if (day := entry["wheels"][0].get("upload-time"))
        and not stand_ins.is_from_source(entry["name"], entry["version"])
    }
    newest = max(days.values(), default=date.min)
    return dict(each for each, day in days.items() if (newest - day).days > _AGED_DAYS)


def _inputs(request: PipRequest) -> dict[str, str]:
    """uv reads its previous output as preferences."""
    preferences = "".join(
        f"[[packages]]\nname = {json.dumps(name)}\nversion = {json.dumps(version)}\n"
        for name, version in request.prefer
    )
    # No limit can be held against a version that nobody knows.
    unknown = {
        d.package.name for d in request.origins.direct if d.package.version == UNKNOWN_VERSION
    }
    extras = {each.name: ",".join(each.extras) for each in request.origins.dependencies}
    any_version = (f"{name}[{extras.get(name, '')}]" for name in sorted(unknown))
    return {
        "constraints.in": "\n".join(request.constraints),
        "overrides.in": "\n".join([*request.overrides, *any_version]),
        "excludes.in": "\n".join(request.excludes),
        "pylock.toml": 'lock-version = "1.0"\ncreated-by = "envgen"\n'
        + (preferences or "packages = []\n"),
    }


def _command(request: PipRequest) -> list[str]:
    # --no-build has no exception, whatever uv steps back to: a solve must run nobody's code.
    command = [UV, "pip", "compile", "-", "--no-build", "--index-strategy=first-index"]
    command += ["--constraints=constraints.in", "--overrides=overrides.in"]
    command += ["--excludes=excludes.in", "--config-file=uv.toml"]
    command += ["--output-file=pylock.toml", "--generate-hashes"]
    command += ["--color=never", "--no-progress", f"--python={sys.executable}"]
    # uv takes 3.7 for 3.7.0, which pandas and others exclude. The tested sets were solved so.
    python = request.python if request.sources == "none" else f"{request.python}.2"
    command += [f"--python-version={python}", f"--python-platform={_platform(request)}"]
    if request.as_of:
        command.append(f"--exclude-newer={request.as_of}T00:00:00Z")
        for name, day in request.dates:
            cut_off = f"{day}T00:00:00Z" if day else "false"
            command.append(f"--exclude-newer-package={name}={cut_off}")
    return command


def _files(
    entry: dict[str, Any], folder: Path, request: PipRequest, stand_ins: StandIns
) -> list[File]:
    files = [_file(item, folder) for item in entry["wheels"]]
    if entry["name"] in stand_ins.listed:
        files = stand_ins.files(entry["name"], entry["version"], {file.name for file in files})
    usable = (file for file in files if at_least(request.glibc or "0", _glibc_of(file)))
    return sorted(usable, key=lambda file: (numbers(_glibc_of(file)), file.name))


def _file(item: dict[str, Any], folder: Path) -> File:
    url = item.get("url") or (folder / item["path"]).resolve().as_uri()
    name = unquote(urlsplit(url).path.rpartition("/")[2])
    return File(name, url, item.get("hashes", {}).get("sha256", ""), item.get("size", 0))


def _glibc_of(file: File) -> str:
    levels = [
        _NAMED_MANYLINUX.get(named) or f"{major}.{minor}"
        for named, major, minor in re.findall(r"manylinux(?:(\d+)|_(\d+)_(\d+))_", file.name)
    ]
    return min(levels, key=numbers, default="0")
