"""What R, Spyder, Jupyter and TensorFlow.NET each need from an environment."""

from __future__ import annotations

from typing import Any, Protocol

from envgen.frontends import dotnet, jupyter, r, spyder
from envgen.frontends.rendering import CONNECT_SCRIPT as CONNECT_SCRIPT
from envgen.frontends.rendering import connect_files, filled
from envgen.frontends.share import Share
from envgen.model.lock import Lock
from envgen.model.plan import Choice, Needs, Objection, Plan
from envgen.report import Reporter
from envgen.target.options import Target
from envgen.target.spec import Spec


class FrontEnd(Protocol):
    """What each front end's module provides."""

    def objection(self, spec: Spec, choice: Choice) -> Objection | None: ...

    def needs(self, spec: Spec, choice: Choice) -> Needs: ...

    def share(self, plan: Plan, lock: Lock) -> Share: ...


_MODULES: dict[str, FrontEnd] = {
    "jupyter": jupyter,
    "spyder": spyder,
    "r-keras": r,
    "r-keras3": r,
    "dotnet": dotnet,
}


def _declared(spec: Spec) -> list[FrontEnd]:
    return list(dict.fromkeys(_MODULES[name] for name in spec.front_ends if name in _MODULES))


def detect(target: Target, reporter: Reporter) -> Target:
    """Keys to save because this machine answers what the target leaves open."""
    if not any("spyder" in text.lower() for text in target.front_ends):
        return Target()
    return spyder.detect(target, reporter)


def objection(spec: Spec, choice: Choice) -> Objection | None:
    """Why a declared front end cannot use this TensorFlow, Python and Keras."""
    return next(filter(None, (each.objection(spec, choice) for each in _declared(spec))), None)


def needs(spec: Spec, choice: Choice) -> Needs:
    parts = [each.needs(spec, choice) for each in _declared(spec)]
    return Needs(
        pip=tuple(dict.fromkeys(text for part in parts for text in part.pip)),
        conda=tuple(dict.fromkeys(text for part in parts for text in part.conda)),
        reasons=tuple(text for part in parts for text in part.reasons),
        warnings=tuple(text for part in parts for text in part.warnings),
        conda_wishes=tuple(text for part in parts for text in part.conda_wishes),
        wishes=tuple(dict.fromkeys(text for part in parts for text in part.wishes)),
        tensorflow=next((part.tensorflow for part in parts if part.tensorflow), None),
    )


def files(plan: Plan, lock: Lock) -> dict[str, str]:
    """Files for the bundle, by their path in it."""
    shares = _shares(plan, lock)
    texts = {path: text for share in shares for path, text in share.files.items()}
    if connecting := {share.folder: share.settings for share in shares if share.connects}:
        texts |= connect_files(connecting)
    return texts


def smoke_settings(plan: Plan, lock: Lock) -> dict[str, Any]:
    """By the name of each front end's stage."""
    names = [name for name in plan.spec.front_ends if name in _MODULES]
    return {name: _MODULES[name].share(plan, lock).settings for name in names}


def readme(plan: Plan, lock: Lock) -> str:
    """Sections for the bundle's README."""
    shares = _shares(plan, lock)
    return "\n".join(filled(f"{s.folder}/README.md", spec=plan.spec, **s.settings) for s in shares)


def _shares(plan: Plan, lock: Lock) -> list[Share]:
    return [each.share(plan, lock) for each in _declared(plan.spec)]
