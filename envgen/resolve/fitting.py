"""Until `envgen init` calls `draft.lock`."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from envgen.project.adoption import Adoption
from envgen.report import Reporter
from envgen.resolve import held
from envgen.resolve.adopting import TargetLayers
from envgen.resolve.planner import Planner
from envgen.resolve.search import search
from envgen.resolve.sourcing import sourced
from envgen.solve.session import Solvers
from envgen.target.manifest import Manifest, with_keys


def fit_project(
    adoption: Adoption, setting: TargetLayers, keep: None, solvers: Solvers, reporter: Reporter
) -> Adoption:
    def manifest(each: Adoption) -> Manifest:
        return with_keys(Manifest(), each.target.updated(setting.given), None)

    pins = partial(held.pins_for, old=keep, latest=False)
    adoption = sourced(adoption, setting.spec(adoption.target), solvers)
    return search(
        Planner(manifest, solvers, Path("gpu-env"), keep, pins), adoption, reporter
    ).adoption
