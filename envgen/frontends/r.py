"""R's keras and keras3 packages, which reach Python through reticulate."""

from __future__ import annotations

from collections.abc import Iterator

from envgen.base.versions import at_least, major, numbers
from envgen.catalog.load import load_catalog
from envgen.catalog.stacks import TENSORFLOW, Line, Stack
from envgen.catalog.tensorflow1 import tensorflow_1
from envgen.frontends.facts import CONDA_PROGRAM, RRelease, facts, span, within
from envgen.frontends.rendering import filled
from envgen.frontends.share import Share
from envgen.model.lock import Lock
from envgen.model.plan import Choice, Needs, Objection, Plan
from envgen.target.spec import Spec


def objection(spec: Spec, choice: Choice) -> Objection | None:
    packages, keras = _packages(spec), major(choice.keras.version)
    if choice.stack.backend != TENSORFLOW:
        if "keras" in packages:
            return Objection(
                "r-keras", "cannot serve R keras, which needs TensorFlow: use r-keras3"
            )
        if not _tensorflow_beside(choice):
            reason = f"would run on Python {choice.python}, which has no TensorFlow for R keras3"
            return Objection("r-keras3", reason)
    for package in packages:
        if _release(package, spec, choice) is None:
            oldest = [row for row in facts().r.release if row.package == package][-1]
            wanted = span(oldest.for_tensorflow)
            return Objection(f"r-{package}", f"is too old for R {package}, which needs {wanted}")
    if "keras3" in packages and keras != "3":
        return Objection("r-keras3", "would have Keras 2 here, and R keras3 needs Keras 3")
    if "keras3" not in packages and keras == "3":
        reason = "would have Keras 3 here, and R keras needs Keras 2 (r-keras3 is for Keras 3)"
        return Objection("r-keras", reason)
    if not within(choice.python, pythons := facts().r.pythons):
        reason = f"would run on Python {choice.python}, and R's reticulate needs {span(pythons)}"
        return Objection(f"r-{packages[0]}", reason)
    return None


def needs(spec: Spec, choice: Choice) -> Needs:
    releases = _releases(spec, choice)
    pip = list(facts().r.pip)
    if any(release.needs_tf_keras for release in releases):
        pip.append(f"tf-keras=={choice.stack.minor}.*")
    conda = [CONDA_PROGRAM]
    if spec.with_r:
        conda += ["r-base", *(text for release in releases for text in release.conda)]
    return Needs(
        pip=tuple(pip),
        conda=tuple(conda),
        reasons=tuple(_reasons(spec, releases)),
        tensorflow=_tensorflow_beside(choice),
        warnings=tuple(_warnings(spec, releases)),
        wishes=tuple(name for release in releases for name in release.extras),
        # plot(model) draws with it, through pydot.
        conda_wishes=tuple({"graphviz" for release in releases if "pydot" in release.extras}),
    )


def share(plan: Plan, lock: Lock) -> Share:
    spec, releases = plan.spec, _releases(plan.spec, plan.choice)
    packages: dict[str, str] = {release.package: release.version for release in releases}
    tensorflow = max((release.tensorflow for release in releases), key=numbers)
    settings = {
        "packages": packages,
        "pinned": {"tensorflow": tensorflow, **packages},
        "reticulate": max((release.reticulate for release in releases), key=numbers),
        "oldest_r": max((release.r for release in releases), key=numbers),
        "with_r": spec.with_r,
        "packages_locked": spec.with_r and all(release.on_conda_forge for release in releases),
        "in_team": spec.label is not None,
    }
    if spec.backend != TENSORFLOW:
        settings["keras_backend"] = spec.backend
    lists_devices = at_least(plan.stack.version, facts().r.lists_devices_from)
    shown = {"stack": plan.stack, "lists_devices": lists_devices, "has_api_1": spec.has_api_1}
    files = {
        name: filled(f"r/{name}", **shown, **settings)
        for name in ("install_packages.R", "smoke_test.R")
    }
    return Share("r", settings, files)


def _packages(spec: Spec) -> list[str]:
    return [name.removeprefix("r-") for name in spec.front_ends if name.startswith("r-")]


def _release(package: str, spec: Spec, choice: Choice) -> RRelease | None:
    rows = (row for row in facts().r.release if row.package == package)
    # R's packages pick their branches by the version that TensorFlow states.
    stated = (_tensorflow_beside(choice) or choice.stack).minor
    if spec.has_api_1:
        stated = tensorflow_1().version
    return next((row for row in rows if within(stated, row.for_tensorflow)), None)


def _tensorflow_beside(choice: Choice) -> Stack | None:
    """On any back end, keras3 needs TensorFlow for plot(history) and as_tensor()."""
    if choice.stack.backend == TENSORFLOW:
        return None
    catalog = load_catalog()
    stacks = catalog.on(choice.stack.runs_on, Line(on_cpu=True))
    fitting = (s for s in stacks if choice.python in s.pythons and not catalog.is_unverified(s))
    return next((s for s in fitting if at_least(choice.stack.glibc, s.glibc)), None)


def _releases(spec: Spec, choice: Choice) -> list[RRelease]:
    return list(filter(None, (_release(package, spec, choice) for package in _packages(spec))))


def _reasons(spec: Spec, releases: list[RRelease]) -> Iterator[str]:
    for release in releases:
        yield (
            f"R {release.package} {release.version} goes with it, on R tensorflow "
            f"{release.tensorflow} and reticulate {release.reticulate} or later."
        )
        newest = next(row for row in facts().r.release if row.package == release.package)
        if release.needs_tf_keras:
            yield f"R {release.package} works only with Keras 2 from tf-keras, so that is locked."
        elif newest.needs_tf_keras:
            yield (
                f"R {newest.package} {newest.version} will not do: it demands tf-keras, "
                "which this TensorFlow cannot use."
            )
    if spec.backend != TENSORFLOW:
        yield "A TensorFlow for the CPU comes too: R's plot(history) needs one on any back end."
    if spec.with_r:
        yield "R itself is locked into the environment."


def _warnings(spec: Spec, releases: list[RRelease]) -> Iterator[str]:
    for release in releases:
        if release.untried:
            yield (
                f"R {release.package} {release.version} is of this TensorFlow's time, but the two "
                "have never been run together. Rely on them once smoke_test.R passes."
            )
        if spec.with_r and not release.on_conda_forge:
            yield (
                f"R {release.package} {release.version} cannot be locked from conda-forge. "
                "Run install_packages.R with the environment's R to add it."
            )
