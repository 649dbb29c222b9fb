"""Turn a choice into a plan: why this stack, why not the newer ones, what to watch for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import assert_never

from envgen import frontends
from envgen.base.versions import minor, numbers
from envgen.base.wording import listing
from envgen.catalog.accelerators import Cpu, Cuda, Metal
from envgen.catalog.load import Catalog
from envgen.catalog.runtimes import SOURCE_LABELS
from envgen.catalog.stacks import TENSORFLOW
from envgen.choose import cards, packages
from envgen.choose.ranking import Ranking, rank, reach
from envgen.choose.rules import progress
from envgen.model.plan import Choice, Objection, Plan
from envgen.model.summary import Rejection
from envgen.target.osnames import system_label
from envgen.target.spec import Spec


def explain(
    spec: Spec, choice: Choice, ranking: Ranking, catalog: Catalog, held: Objection | None = None
) -> Plan:
    """`held` is why a newer stack that fits was not taken: a teammate, or the existing lock."""
    needs, own = frontends.needs(spec, choice), packages.needs(spec, choice, catalog)
    needs = replace(
        needs,
        pip=(*needs.pip, *own.pip, *packages.preferred_limits(spec, choice.stack)),
        reasons=(*needs.reasons, *own.reasons),
        warnings=(*needs.warnings, *own.warnings),
    )
    rejected = tuple(_rejections(spec, choice, ranking, catalog, held))
    reasons = (
        *_why_this_version(choice, rejected, spec),
        *_why_this_patch(choice, ranking),
        *_why_these_cards(choice),
        *_why_this_cuda(choice, ranking, catalog),
        *_why_this_driver(spec, choice),
        *_why_this_keras(choice),
        *needs.reasons,
    )
    warnings = (*_card_warnings(spec, choice, catalog), *_stack_warnings(choice), *needs.warnings)
    return Plan(spec, choice, needs, reasons, rejected, warnings)


def objection_to(version: str, spec: Spec, ranking: Ranking) -> Objection:
    """Why no stack of this TensorFlow minor fits."""
    objections = [why for stack, why in ranking.objections if stack.minor == version]
    if not objections:
        build = "GPU build" if spec.gpus else "build"
        return Objection("os", f"has no {build} for {system_label(spec.os, spec.runs_on.arch)}")
    furthest = [why for why in objections if progress(why) == max(map(progress, objections))]
    # The first runtime knows the newest cards, and the last asks least of the machine.
    return furthest[0] if furthest[0].rule == "cuda-support" else furthest[-1]


def _rejections(
    spec: Spec, choice: Choice, ranking: Ranking, catalog: Catalog, held: Objection | None
) -> Iterator[Rejection]:
    for version in catalog.minors_of(spec.backend):
        if numbers(version) <= numbers(choice.stack.minor):
            return
        fitting = next((other for other in ranking.choices if other.stack.minor == version), None)
        if fitting is None:
            objection = objection_to(version, spec, ranking)
        elif spec.has_api_1:
            objection = Objection("tensorflow-api", "serves less of TensorFlow 1's API")
        elif late := packages.lateness(fitting.stack, spec, catalog):
            objection = late
        elif lacking := packages.without_wheels(spec, fitting.python)[:3]:
            objection = Objection("packages", f"runs on no Python that has {listing(lacking)}")
        elif choice.stack.torch and not fitting.stack.torch:
            objection = Objection("torch", "shares its CUDA with no torch that suits this target")
        elif held and reach(fitting) >= reach(choice):
            objection = held
        else:
            left_out = listing(card.gpu.name for card in fitting.cards if not card.usable)
            objection = Objection("cards", f"cannot use {left_out}")
        yield Rejection(version, objection.rule, objection.reason)


def _among(limits: str) -> str:
    if not limits.startswith("==") or "," in limits:
        return f"the newest within {limits}"
    return f"the newest {limits[2:-2]}" if limits.endswith(".*") else "the version asked for"


def _why_this_version(choice: Choice, rejected: Sequence[Rejection], spec: Spec) -> Iterator[str]:
    version, system = choice.stack.title, system_label(spec.os, spec.runs_on.arch)
    if api := choice.stack.api:
        yield f"`import tensorflow` gives TensorFlow {minor(api)}'s API, which {version} computes."
    elif not rejected:
        yield f"{version} is the newest release that envgen knows."
    elif rejected[-1].rule == "os":
        support = "GPU support on" if spec.gpus else "a build without CUDA for"
        yield f"{version} is the last with {support} {system}."
    elif rejected[-1].rule == "tensorflow":
        yield f"{version} is {_among(str(spec.versions))}."
    else:
        newer = rejected[-1]
        yield f"{version} was chosen because {newer.tensorflow} {newer.reason}."


def _why_this_patch(choice: Choice, ranking: Ranking) -> Iterator[str]:
    for stack, why in ranking.objections:
        newer = stack.minor == choice.stack.minor and stack.listed and not choice.stack.listed
        if newer and why.rule == "packages":
            yield f"The later {stack.version} {why.reason}."
            return


def _why_these_cards(choice: Choice) -> Iterator[str]:
    match choice.stack.accelerator:
        case Metal(plugin):
            yield f"It reaches the GPU through tensorflow-metal {plugin}, its match."
        case Cuda():
            for card in (card for card in choice.cards if card.usable):
                code = "GPU code that the driver can compile" if card.compiles_ptx else "GPU code"
                capability = card.gpu.compute_capability
                yield f"It has {code} for {card.gpu.name} (compute capability {capability})."
        case Cpu():
            yield "It computes on the CPU, and uses no GPU."
        case other:
            assert_never(other)


def _why_this_cuda(choice: Choice, ranking: Ranking, catalog: Catalog) -> Iterator[str]:
    runtime = choice.stack.runtime
    if runtime is None:
        return
    both = f"CUDA {runtime.cuda} and cuDNN {runtime.cudnn}"
    if runtime.source != "system":
        yield f"{both} come from {SOURCE_LABELS[runtime.source]}, inside the environment."
    own = choice.stack
    others = catalog.pairs_on(own.runs_on) if own.torch else catalog.on(own.runs_on, own.line)
    usual = next(stack for stack in others if stack.version == own.version)
    why = next((why for stack, why in ranking.objections if stack.id == usual.id), None)
    is_wary = any(card.gpu.compute_capability in usual.wary_of for card in choice.cards)
    if is_wary and not why and usual.id != own.id:
        yield f"On its usual CUDA, {usual.caution}."
    if why and why.rule != "cuda-from":
        yield f"With its usual CUDA, it {why.reason}."


def _why_this_driver(spec: Spec, choice: Choice) -> Iterator[str]:
    if choice.min_driver is None:
        return
    where = ", installed in Windows and not inside WSL2" if spec.os == "wsl" else ""
    yield f"It needs NVIDIA driver {choice.min_driver} or later{where}."
    usable = [card.gpu for card in choice.cards if card.usable]
    if choice.min_driver != cards.library_driver(choice.stack, spec, usable):
        names = listing(g.name for g in usable if cards.cuda_for_missing_kernels(choice.stack, g))
        yield f"Older drivers cannot compile most of its GPU code for {names}."
    if not spec.driver and (cap := cards.capping_card(spec)):
        yield f"R{cap.last_driver} is the last driver branch for {cap.name}: do not go past it."


def _why_this_keras(choice: Choice) -> Iterator[str]:
    if choice.stack.backend != TENSORFLOW:
        yield f"Keras runs on {choice.stack.name} in this environment, with nothing to set."
    elif choice.keras.package == "tf-keras" and choice.stack.api:
        yield "Use tf.keras: the Keras of TensorFlow 1's time does not run on this TensorFlow."
    elif choice.keras.package == "tf-keras":
        yield "Keras 2 on this TensorFlow is tf-keras: use tf.keras, or import tf_keras."
    elif choice.keras.package is None:
        yield "Keras is the one inside this TensorFlow: use tf.keras."


def _card_warnings(spec: Spec, choice: Choice, catalog: Catalog) -> Iterator[str]:
    for card in choice.cards:
        if not card.usable:
            yield f"{card.gpu.name} will not be used: {card.problem}."
        elif card.compiles_ptx:
            yield (
                f"{card.gpu.name} must compile {choice.stack.name}'s GPU code on first use, "
                "which can take half an hour. Later starts use the driver's cache."
            )
    usable = tuple(card.gpu for card in choice.cards if card.usable)
    for gpu in usable:
        stack = choice.stack
        if fault := cards.compile_fault(stack, gpu, catalog) or cards.ptx_fault(stack, spec, gpu):
            yield f"{stack.title} {fault.reason}. Expect it to stop with an error."
        if gpu.compute_capability in stack.wary_of:
            yield f"{stack.caution}. A driver for CUDA 13 would avoid that for {gpu.name}."
    if len(usable) == len(choice.cards):
        return
    freed = rank(replace(spec, gpus=usable), catalog).best
    if freed and numbers(freed.stack.minor) > numbers(choice.stack.minor):
        unused = listing(card.gpu.name for card in choice.cards if not card.usable)
        yield (
            f"Taking {unused} out of the machine would allow a newer driver, "
            f"and {freed.stack.title}."
        )


def _stack_warnings(choice: Choice) -> Iterator[str]:
    runtime, run = choice.stack.runtime, choice.run
    if runtime and runtime.source == "system":
        yield (
            f"CUDA {runtime.cuda} and cuDNN {runtime.cudnn} are on neither conda-forge nor PyPI. "
            "You must install them yourself: the generated README says how."
        )
    if choice.stack.metal:
        yield (
            "Users report that tensorflow-metal computes Dense layers with ReLU wrongly in fit() "
            "and predict(), with no error. The smoke test fails on a Mac where it does. Then use "
            "--gpu none, with or without --backend torch."
        )
    if choice.stack.macos:
        yield f"{choice.stack.title} needs macOS {choice.stack.macos} or later."
    if run and run.failure:
        yield f"This set of versions failed our test: {run.failure}."
