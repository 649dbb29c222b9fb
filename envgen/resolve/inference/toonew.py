"""A project that needs TensorFlow 1, on a card that came after it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from envgen.base.versions import major, numbers
from envgen.catalog.load import load_catalog
from envgen.choose.ranking import rank
from envgen.errors import NoFitError
from envgen.project.adoption import Adoption, Inferred, Relaxed
from envgen.resolve.inference.ballot import Fault
from envgen.resolve.inference.candidates import candidates_for
from envgen.resolve.inference.evidence import Day, Evidence
from envgen.resolve.inference.stack import Chosen, choose_stack
from envgen.resolve.targetlayers import TargetLayers
from envgen.target.options import Target
from envgen.target.spec import Spec

_OF_THE_CARD = ("gpu", "driver", "cuda", "cuda-from")
_MOST_NAMED = 5


def choose_for_the_card(
    evidence: Evidence, adoption: Adoption, layers: TargetLayers, day: Day | None
) -> Chosen:
    """Takes TensorFlow 1's API where the CPU would get TensorFlow 1, and the card cannot."""
    spec = layers.spec(adoption.target)
    on_cpu = None
    if _is_open_to_it(adoption, layers, spec):
        with suppress(NoFitError):
            on_cpu = choose_stack(evidence, adoption, _on_the_cpu(layers), day)
    if not on_cpu or not on_cpu.candidate or major(on_cpu.candidate.minor) != "1":
        return choose_stack(evidence, adoption, layers, day)
    asking = adoption.with_keys(**{"tensorflow": None, "tensorflow-api": "1"})
    hosted = choose_stack(evidence, _with_a_hosted_keras(asking, layers), layers, day)
    if not hosted.candidate:
        return choose_stack(evidence, adoption, layers, day)
    if missing := _unserved(evidence, hosted, on_cpu):
        # Code that is merely old may run on a TensorFlow 2 as it stands.
        with suppress(NoFitError):
            plain = choose_stack(evidence, adoption, layers, day)
            if plain.candidate and not _unserved(evidence, plain, on_cpu):
                return plain
        raise _not_served(missing, spec)
    version, host = on_cpu.candidate.minor, hosted.candidate.minor
    why = f"TensorFlow 1's own builds cannot use {spec.machine}"
    now = f"TensorFlow 1's API on TensorFlow {host}"
    relaxed = Relaxed("tensorflow", f"TensorFlow {version}", now, why)
    reasons = (each for each in on_cpu.adoption.inferred if each.subject == "TensorFlow")
    reason = next(reasons, Inferred("", "", "the project", f"asks for TensorFlow {version}"))
    inferred = Inferred("TensorFlow API", "1", reason.where, reason.why)
    return replace(hosted, adoption=hosted.adoption.inferring([inferred]).noting(relaxed=[relaxed]))


def _is_open_to_it(adoption: Adoption, layers: TargetLayers, spec: Spec) -> bool:
    """Not where the user has named a TensorFlow or an API, or the card can run TensorFlow 1."""
    is_users = layers.given.tensorflow or (layers.saved.tensorflow and not adoption.keys.tensorflow)
    if not spec.gpus or is_users or spec.declared.tensorflow_api:
        return False
    any_1 = replace(spec, tensorflow=SpecifierSet("<2"), python=None, keras=None, as_of=None)
    return rank(any_1, load_catalog()).best is None


def _on_the_cpu(layers: TargetLayers) -> TargetLayers:
    def without_the_card(target: Target) -> Target:
        keys = target.declared().items()
        return Target.from_keys({key: value for key, value in keys if key not in _OF_THE_CARD})

    given = replace(without_the_card(layers.given), gpu=["none"])
    return replace(layers, saved=without_the_card(layers.saved), given=given)


def _with_a_hosted_keras(adoption: Adoption, layers: TargetLayers) -> Adoption:
    """The project's Keras, or the nearest to it that runs on the host."""
    own = adoption.keys.keras
    if not own or "." not in own:
        return adoption
    free = layers.spec(adoption.with_keys(keras=None, python=None).keys)
    offered = [c.keras.version for c in candidates_for(free) if c.keras.package == "keras"]
    reaching = [each for each in offered if numbers(each)[:2] >= numbers(own)[:2]]
    nearest = min(reaching, key=numbers, default=None)
    if not nearest or numbers(nearest)[: len(numbers(own))] == numbers(own):
        return adoption
    why = "it is the nearest that runs on TensorFlow 1's API"
    others = tuple(each for each in adoption.dependencies if each.name != "keras" or each.is_direct)
    moved = replace(adoption, dependencies=others).with_keys(keras=nearest)
    return moved.noting(relaxed=[Relaxed("keras", f"keras {own}", f"keras {nearest}", why)])


def _unserved(evidence: Evidence, chosen: Chosen, on_cpu: Chosen) -> list[Fault]:
    """In the files that speak for the project, and that TensorFlow 1 itself would run."""
    known = {fault.what for fault in on_cpu.faults}
    broken = {fault.site.file for fault in on_cpu.faults if fault.site.at_once}
    leading = {file.path for file in evidence.leading} - broken
    return [each for each in chosen.faults if each.site.file in leading and each.what not in known]


def _not_served(missing: list[Fault], spec: Spec) -> NoFitError:
    first = {fault.why: fault for fault in reversed(missing)}
    lines = [f"{fault.site.where}: {why}." for why, fault in reversed(first.items())]
    more = [f"There are {len(lines) - _MOST_NAMED} more."] if len(lines) > _MOST_NAMED else []
    return NoFitError(
        f"this project needs TensorFlow 1, whose own builds cannot use {spec.machine}",
        details=[*lines[:_MOST_NAMED], *more],
        hint="use --tensorflow-api 1 to run the rest of its code on the card, "
        "or --gpu none for TensorFlow 1 on the CPU",
    )
