"""Whether conda-forge and pip mean the same project by a name. Often they do not."""

from __future__ import annotations

from contextlib import suppress

from packaging.version import InvalidVersion, Version

from envgen.base.days import days_after
from envgen.catalog.packages import package_facts
from envgen.index.releases import Project
from envgen.solve.conda import CondaProject

# A conda package is built from a release, so it seldom comes much before it, or long after.
_DAYS_EARLY, _DAYS_LATE = 30, 120
# Strangers may share 0.1.0 and 1.0.0, but hardly more.
_VERSIONS_BEYOND_CHANCE = 3


def is_same_project(conda_name: str, conda: CondaProject | None, pip: Project) -> bool:
    """Neither says so itself, but one project has one history of releases."""
    facts = package_facts()
    if conda_name in facts.pip_names or conda_name in facts.same_on_pip:
        return bool(pip.releases)
    if conda is None:
        return False
    uploaded = {release.version: release.day for release in pip.releases}
    built = {}
    for text, day in conda.days.items():
        with suppress(InvalidVersion):
            built[Version(text)] = day
    shared = built.keys() & uploaded.keys()
    if not shared or 2 * len(shared) < len(built):
        return False
    days = [(up, made) for v in shared if (up := uploaded[v]) and (made := built[v])]
    in_order = [(up, made) for up, made in days if days_after(made, _DAYS_EARLY) >= up]
    if 2 * len(in_order) < len(days):
        return False
    follows = any(made <= days_after(up, _DAYS_LATE) for up, made in in_order)
    return follows or len(shared) >= _VERSIONS_BEYOND_CHANCE
