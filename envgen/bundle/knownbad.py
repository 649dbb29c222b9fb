"""Pins that today's matrices know to be bad, whatever was known when they were locked."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from envgen.base.versions import at_least, numbers
from envgen.base.wording import quoted
from envgen.bundle.record import LockedTarget, Record
from envgen.catalog.companions import companions
from envgen.catalog.evidence import best_run
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import cuda_part, unmet_needs
from envgen.catalog.runtimes import cudnn_capabilities
from envgen.catalog.stacks import TENSORFLOW, Keras, Stack
from envgen.choose.cards import compile_fault, ptx_fault
from envgen.choose.ranking import rank
from envgen.findings import Finding, Severity

_Check = Callable[[LockedTarget, Stack, str], Iterator[tuple[str, str, str]]]


def bad_pin_findings(bundle: Path, record: Record) -> list[Finding]:
    update = f"envgen update {quoted(bundle)}"
    return [
        Finding("bad-pin", severity, f"{target.label}: {pin}" if target.label else pin, cause, fix)
        for target in record.targets
        if (stack := load_catalog().stack(target.summary.stack_id))
        for severity, find in _CHECKS
        for pin, cause, fix in find(target, stack, update)
    ]


def _bad_pins(target: LockedTarget, stack: Stack, update: str) -> Iterator[tuple[str, str, str]]:
    versions = target.lock.pip_versions
    for cap in map(Requirement, stack.requires):
        if cap.name in versions and not cap.specifier.contains(versions[cap.name], True):
            cause = f"{stack.name} {stack.minor} works only with {cap}"
            yield f"{cap.name} {versions[cap.name]}", cause, f"{update} --package {cap.name}"
    for rule in (rule for rule in unmet_needs(versions) if not rule.only_an_extra):
        name, cause = rule.package, f"without {rule.needs} {rule.otherwise}"
        yield f"{name} {versions[name]}", cause, f"{update} --package {name}"
    for name, version in {**versions, **target.lock.conda_versions}.items():
        if stack.runtime and "cudnn" in (name, cuda_part(name)):
            for cause in _cudnn_faults(target, stack, version):
                yield f"{name} {version}", cause, f"{update} --package {name}"
    keras = Keras("", target.summary.keras_package).module
    run = best_run(load_catalog().runs_of(stack), target.summary.python, keras)
    if run and run.failure:
        cause = f"this set of versions has failed our test: {run.failure}"
        yield f"{stack.distribution} {stack.version}", cause, f"{update} --stack"


def _broken_extras(
    target: LockedTarget, stack: Stack, update: str
) -> Iterator[tuple[str, str, str]]:
    """TensorFlow itself works with these."""
    versions = target.lock.pip_versions
    for rule in (rule for rule in unmet_needs(versions) if rule.only_an_extra):
        pin = f"{rule.package} {versions[rule.package]}"
        yield (
            pin,
            f"with this {rule.package}, {rule.otherwise}",
            f"{update} --package {rule.package}",
        )
    for name in (added.name for added in target.added if added.name in companions()):
        row = companions()[name]
        if stack.backend == TENSORFLOW and not SpecifierSet(row.tensorflow).contains(stack.version):
            cause = f"{name} {row.why}, and this is {stack.minor}"
            yield f"{name} {versions.get(name, '')}", cause, f"{update} --stack"


def _failing_cards(
    target: LockedTarget, stack: Stack, update: str
) -> Iterator[tuple[str, str, str]]:
    spec, catalog = target.spec, load_catalog()
    usable = {card.compute_capability for card in target.summary.cards if card.usable}
    for gpu in (gpu for gpu in spec.gpus if gpu.compute_capability in usable):
        if fault := compile_fault(stack, gpu, catalog) or ptx_fault(stack, spec, gpu):
            cause = f"{stack.title} {fault.reason}"
            yield f"{stack.distribution} {stack.version}", cause, _moving(target, stack, update)


def _moving(target: LockedTarget, stack: Stack, update: str) -> str:
    """`update` keeps to the TensorFlow that envgen.yml names."""
    catalog, spec = load_catalog(), target.spec
    own = rank(spec, catalog).best
    free = rank(
        replace(spec, tensorflow=None, declared=replace(spec.declared, tensorflow=None)), catalog
    ).best
    if not free or stack.backend != TENSORFLOW or (own and own.stack.version != stack.version):
        return f"{update} --stack"
    folder = update.removeprefix("envgen update ")
    label = f" {target.option}" if target.label else ""
    return f"envgen make --out {folder}{label} --tensorflow {free.stack.minor}"


_CHECKS: tuple[tuple[Severity, _Check], ...] = (
    ("error", _bad_pins),
    ("error", _failing_cards),
    ("warning", _broken_extras),
)


def _cudnn_faults(target: LockedTarget, stack: Stack, version: str) -> Iterator[str]:
    oldest, _ = cudnn_capabilities(version)
    for card in target.summary.cards:
        if card.usable and numbers(card.compute_capability or oldest) < numbers(oldest):
            yield f"this cuDNN has no GPU code for {card.name}"
    if not at_least(version, stack.built_cudnn):
        yield f"{stack.name} {stack.minor} refuses a cuDNN older than {stack.built_cudnn}"
