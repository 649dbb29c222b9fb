"""Choose TensorFlow and Keras, as far as the user and the project's lists leave them open."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from envgen.base.versions import major, minor, numbers
from envgen.catalog.load import load_catalog
from envgen.catalog.systems import systems
from envgen.errors import NoFitError
from envgen.project.adoption import Adoption, Inferred, Relaxed
from envgen.resolve.inference import aims as aiming
from envgen.resolve.inference.aims import Aim
from envgen.resolve.inference.ballot import DECISIVE_SHARE, Ballot, Fault, Need
from envgen.resolve.inference.candidates import Candidate, candidates_for
from envgen.resolve.inference.evidence import Day, Evidence
from envgen.resolve.inference.needs import stack_needs
from envgen.resolve.targetlayers import TargetLayers
from envgen.target import values
from envgen.target.spec import Spec


@dataclass(frozen=True)
class Chosen:
    adoption: Adoption
    # None where nothing fits what is declared, which the planner will explain.
    candidate: Candidate | None = None
    # What the code needs and does not get.
    faults: tuple[Fault, ...] = ()
    # Whether it is the TensorFlow that the project was written on, so that its versions still hold.
    is_as_written: bool = True
    # Whether the project's list allows no other.
    is_declared: bool = False


def choose_stack(
    evidence: Evidence, adoption: Adoption, layers: TargetLayers, day: Day | None
) -> Chosen:
    needs, spec = stack_needs(evidence), layers.spec(adoption.target)
    aims = aiming.aims_of(evidence, adoption, day)
    if spec.as_of:
        aims.insert(0, aiming.aim_of(Day(spec.as_of, "as-of", f"is {spec.as_of}")))
    written_for = _unbuilt_series(adoption, spec) if needs and not spec.has_api_1 else None
    if written_for:
        aims.insert(0, written_for)
    opened = adoption.with_keys(tensorflow=None) if written_for else adoption
    options = _options(opened, layers)
    if written_for:
        options = [each for each in options if major(each.minor) in map(major, written_for.minors)]
    if not options:
        return Chosen(adoption)
    vote = _Vote(Ballot(needs, options), aims, evidence, day)
    if spec.has_api_1:
        faults = tuple(vote.ballot.faults(vote.best))
        return Chosen(_with_keras(vote, adoption, layers), vote.best, faults, is_as_written=False)
    if not spec.tensorflow:
        _require_that_it_runs(vote, needs, spec)
    best, is_settled = vote.best, len({each.minor for each in options}) == 1
    is_declared = is_settled and bool(adoption.keys.tensorflow) and not written_for
    if written_for:
        adoption = _moved_to(best, adoption, spec)
    elif not (is_settled and spec.tensorflow):
        adoption = _with_tensorflow(vote, adoption, layers)
    is_as_written = is_declared or not any(aim.distance(best.minor) for aim in aims[:1])
    faults = tuple(vote.ballot.faults(best))
    return Chosen(_with_keras(vote, adoption, layers), best, faults, is_as_written, is_declared)


class _Vote:
    def __init__(
        self, ballot: Ballot[Candidate], aims: list[Aim], evidence: Evidence, day: Day | None
    ) -> None:
        self.ballot, self.aims, self.evidence, self.day = ballot, aims, evidence, day
        self.keras = _keras_aim(evidence, aims)
        self.best = ballot.winner(self.nearness, lambda a, b: aiming.steps(a.minor, b.minor))

    def nearness(self, candidate: Candidate) -> tuple[float, ...]:
        newest, keras = load_catalog().minors[0], candidate.keras
        distances = [aim.distance(candidate.minor) for aim in self.aims]
        is_usual = keras == candidate.choice.keras
        # Keras 2.0 to 2.3 ran on one TensorFlow, and differ as much as TensorFlows do.
        off = _keras_distance(keras.version, self.keras.value) if self.keras else 0
        return (
            *candidate.drawbacks,
            *distances,
            aiming.steps(candidate.minor, newest),
            off,
            not is_usual,
            *(-number for number in numbers(keras.version)),
        )

    def lost_on(self, rivals: list[Candidate]) -> Fault | None:
        """What the best of the rivals does not serve, and the winner does."""
        if not rivals:
            return None
        rival = min(rivals, key=lambda each: (self.ballot.losses[each], self.nearness(each)))
        return self.ballot.lost(rival, self.best)


def _keras_aim(evidence: Evidence, aims: list[Aim]) -> Inferred | None:
    """The Keras that the project names, or else the usual one of the TensorFlow aimed at."""
    for each in evidence.stating("keras"):
        if each.value.startswith("=="):
            return Inferred("Keras", each.value.strip("=.*"), each.where, aiming.said(each))
    for found in evidence.survey.models if not evidence.survey.code else ():
        if version := ".".join(map(str, numbers(found.model.keras_version or ""))):
            return Inferred("Keras", version, found.name, f"was saved by {found.model.saved_by}")
    if evidence.colab:
        runtime, when = evidence.colab
        return Inferred("Keras", runtime.keras, when.where, when.why)
    for aim in (each for each in aims if len(each.minors) == 1):
        stack = next(each for each in load_catalog().stacks if each.minor in aim.minors)
        return Inferred("Keras", stack.keras[0].version, aim.where, aim.why)
    return None


def _keras_distance(version: str, aim: str) -> int:
    def size(text: str) -> int:
        return sum(n * scale for n, scale in zip(numbers(text), (10_000, 100, 1), strict=False))

    # The usual Keras of a later TensorFlow stays: Keras 3 serves Keras 2's simple code too.
    return abs(size(version) - size(aim)) if major(version) == major(aim) == "2" else 0


def _options(adoption: Adoption, layers: TargetLayers) -> list[Candidate]:
    """A list's Python and Keras give way where nothing fits them, as they will later on."""
    for freed in ((), ("python",), ("keras",), ("python", "keras")):
        options = candidates_for(layers.spec(adoption.with_keys(**dict.fromkeys(freed)).target))
        in_range = [c for c in options if set(c.choice.stack.pythons) & set(adoption.pythons)]
        if options:
            return in_range or options
    return []


def _unbuilt_series(adoption: Adoption, spec: Spec) -> Aim | None:
    """A declared TensorFlow that this kind of machine has no build of, whatever its card."""
    key, catalog = adoption.keys.tensorflow, load_catalog()
    if not key or spec.declared.tensorflow != key:
        return None
    wanted = values.tensorflow(key)
    built = {stack.minor for stack in catalog.on(spec.runs_on, spec.line)}
    named = {stack.minor for stack in catalog.stacks if stack.version in wanted}
    minors = frozenset(named or aiming.matching(str(wanted), catalog.minors))
    is_a_patch = not named and minor(key.lstrip("=")) in built
    if is_a_patch or not minors or named & built:
        return None
    return Aim(minors, "the project", f"asks for TensorFlow {key}", is_stated=True)


def _moved_to(best: Candidate, adoption: Adoption, spec: Spec) -> Adoption:
    was = f"tensorflow {str(adoption.keys.tensorflow).removeprefix('==')}"
    why = f"envgen has no build of it for {spec.machine}, and this is the nearest for its code"
    relaxed = Relaxed("tensorflow", was, f"tensorflow {best.minor}", why)
    return adoption.with_keys(tensorflow=best.minor).noting(relaxed=[relaxed])


def _require_that_it_runs(vote: _Vote, needs: list[Need[Candidate]], spec: Spec) -> None:
    """Refuse where only a TensorFlow that this machine cannot have would run the code."""
    if not vote.ballot.faults(vote.best):
        return
    cpu = replace(spec, gpus=(), driver=None, cuda=None, cuda_from=None)
    linux = replace(cpu, os="linux", arch=None, glibc=systems().default_glibc)
    for other, option in ((cpu, "--gpu none"), (linux, "--gpu none --os linux")):
        wider = Ballot(needs, [vote.best, *candidates_for(other)])
        rerun = _Vote(wider, vote.aims, vote.evidence, vote.day)
        here, there = wider.losses[vote.best], wider.losses[rerun.best]
        fault = rerun.lost_on([vote.best])
        is_fatal = fault and fault.site.standing.is_main and fault.site.at_once
        gain = here.main + here.stray - there.main - there.stray
        if fault and (is_fatal or gain > DECISIVE_SHARE):
            oldest = vote.ballot.options[0].minor
            raise NoFitError(
                f"no TensorFlow that runs on {spec.machine} can run this project",
                details=[
                    f"{fault.site.where} {fault.what}: {fault.why}.",
                    f"It needs TensorFlow {rerun.best.minor}, and the oldest here is {oldest}.",
                ],
                hint=f"use {option} for TensorFlow {rerun.best.minor} on the CPU, "
                f"or --tensorflow {vote.best.minor} if you will port the code",
            )


def _with_tensorflow(vote: _Vote, adoption: Adoption, layers: TargetLayers) -> Adoption:
    best = vote.best
    reasons = list(_reasons(vote))
    # The user's own range stays as they wrote it, and a date steers within it.
    is_users = layers.given.tensorflow or (layers.saved.tensorflow and not adoption.keys.tensorflow)
    if is_users or not reasons:
        return adoption
    alike = _alike(vote)
    is_newest = best.minor == vote.ballot.options[-1].minor
    is_stated = any(aim.is_stated for aim in vote.aims)
    # Where a list pins packages, they come first, and may need an earlier TensorFlow.
    has_pins = any("==" in each.specifier for each in adoption.dependencies)
    key = best.minor
    if len(alike) > 1 and not is_stated and (has_pins or (is_newest and not vote.aims)):
        first, second = numbers(best.minor)
        key = f">={alike[-1]}" if is_newest else f">={alike[-1]},<{first}.{second + 1}"
        key = ",".join(filter(None, [str(layers.spec(adoption.keys).tensorflow or ""), key]))
    inferred = [Inferred("TensorFlow", key, where, why) for where, why in reasons]
    return adoption.with_keys(tensorflow=key).inferring(inferred)


def _alike(vote: _Vote) -> list[str]:
    """The winner's minor, and those just before it that serve the code as well."""
    best, losses = vote.best, vote.ballot.losses
    earlier = sorted(
        {c.minor for c in losses if numbers(c.minor) <= numbers(best.minor)}, key=numbers
    )
    serving = {
        c.minor for c in losses if losses[c] <= losses[best] and c.keras_key == best.keras_key
    }
    alike = []
    while earlier and earlier[-1] in serving:
        alike.append(earlier.pop())
    return alike


def _reasons(vote: _Vote) -> Iterator[tuple[str, str]]:
    best, options = vote.best, list(vote.ballot.options)
    aimed = min(options, key=vote.nearness).minor
    later = [each.minor for each in options if numbers(each.minor) > numbers(best.minor)]
    earlier = [each.minor for each in options if numbers(each.minor) < numbers(best.minor)]
    rivals = [aimed] if aimed != best.minor else later[:1]
    if not vote.aims and not later and len(_alike(vote)) <= len(set(earlier)):
        rivals = sorted(set(earlier) - set(_alike(vote)), key=numbers)[-1:]
    fault = vote.lost_on([each for each in options if each.minor in rivals])
    if fault:
        yield fault.site.where, fault.what
    if aimed == best.minor or not fault:
        # The first that leaves only this one, or else the first that narrowed the choice at all.
        exact = [aim for aim in vote.aims if len(aim.minors) == 1 and best.minor in aim.minors]
        telling = [a for a in vote.aims if len({a.distance(each.minor) for each in options}) > 1]
        yield from ((aim.where, aim.why) for aim in (exact or telling or vote.aims)[:1])


def _with_keras(vote: _Vote, adoption: Adoption, layers: TargetLayers) -> Adoption:
    best, aim = vote.best, vote.keras
    is_pinned = any(
        each.name == "keras" and "==" in each.specifier for each in adoption.dependencies
    )
    if layers.saved.keras or layers.given.keras or is_pinned or "." in (adoption.keys.keras or ""):
        return adoption
    others = [c for c in vote.ballot.options if c.minor == best.minor and c is not best]
    nearest = min([best, *others], key=vote.nearness)
    fault = vote.lost_on([nearest]) or vote.lost_on([best, *others][-1:])
    key = best.keras_key
    if best.keras.version == "3" and aim and "." in aim.value and major(aim.value) == "3":
        key = minor(aim.value) if _may_hold_keras_3(vote, minor(aim.value)) else None
    elif key and "." in key and not _needs_plain_keras(vote.evidence):
        key = None
    if key and fault and (nearest is not best or not aim):
        found = Inferred("Keras", key, fault.site.where, fault.what)
    elif key and aim:
        found = replace(aim, value=key)
    else:
        return adoption.with_keys(keras=key or adoption.keys.keras)
    return adoption.with_keys(keras=key).inferring([found])


def _may_hold_keras_3(vote: _Vote, series: str) -> bool:
    """Not where the project's own commands would install a later one."""
    installs = (each for each in vote.evidence.mentions if each.kind == "installs")
    upgrades = any(each.subject.startswith("keras") and not each.value for each in installs)
    return not upgrades and vote.best.allows(keras=series)


def _needs_plain_keras(evidence: Evidence) -> bool:
    imports = (imported for file in evidence.survey.code for imported, _ in file.imports)
    return any(each.top == "keras" for each in imports) or any(
        found.is_needed for found in evidence.survey.models
    )
