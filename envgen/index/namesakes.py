"""A locked package is never exchanged for another of the same name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from envgen.base.threads import in_parallel
from envgen.errors import InputError
from envgen.index.releases import PackageIndex
from envgen.model.lock import PipPackage
from envgen.target.dependency import FromIndex


def refuse_namesakes(
    packages: Sequence[PipPackage], kept: Mapping[str, str], projects: PackageIndex
) -> None:
    """`kept` has the versions that were meant to stay. A source that the user gave may be new."""

    def check(package: PipPackage) -> None:
        before = projects.origins.locked_before(package.name)
        if not before or package.source != FromIndex():
            return
        if before.source == FromIndex():
            _require_same_project(before, package, kept, projects)
        elif package.name not in (each.name for each in projects.origins.dependencies):
            raise InputError(
                f"{package.name} is still needed, and has lost its own source",
                details=["A package of that name on an index may be a stranger's."],
                hint=f"keep it in envgen.yml, or take the index's: envgen add {package.name}",
            )

    in_parallel(check, packages)


def _require_same_project(
    before: PipPackage, now: PipPackage, kept: Mapping[str, str], projects: PackageIndex
) -> None:
    """Older bundles do not say where a package came from, so its files are the proof."""
    if {file.sha256 for file in before.files} & {file.sha256 for file in now.files}:
        return
    project = projects.get(now.name) if now.index else projects.needed_by(None, now.name)
    if not before.files or projects.lists(project, before):
        return
    has_the_version = any(str(release.version) == before.version for release in project.releases)
    servers = {urlsplit(package.files[0].url).netloc for package in (before, now)}
    is_same_place = before.index == now.index if before.index else len(servers) == 1
    # An update may move on from a release that its own index has dropped.
    if is_same_place and not has_the_version and kept.get(now.name) != before.version:
        return
    raise InputError(
        f"your package indexes do not have the {now.name} {before.version} that is locked",
        details=[f"Their {now.name} {now.version} may be another package of the same name."],
        hint=f"if it is private, name its index in PIP_EXTRA_INDEX_URL; if it was withdrawn, run "
        f"`envgen update --package {now.name}`; to take theirs, remove it from the bundle and "
        "add it again",
    )
