"""From a case to findings: the root cause first, consequences left out, noise last."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from envgen.base.wording import listing
from envgen.catalog.stacks import BACKENDS, TENSORFLOW
from envgen.doctor.case import Case
from envgen.doctor.failure import Failure
from envgen.doctor.matches import Mark
from envgen.doctor.needs import Needs, Remedy
from envgen.doctor.privacy import without_secrets
from envgen.doctor.remedy import is_requirement, remedy
from envgen.doctor.setup import Setup, spyder_for
from envgen.doctor.signatures import Signature, noise_reasons, signatures
from envgen.findings import Finding, Severity, has_error
from envgen.target.osnames import LABELS

CHECK_LIVE = "envgen doctor"
_MOST_LINES = 8
# An environment for the CPU prints these too, and nothing is wrong.
_OF_FINDING_A_GPU = ("no-device", "missing-cuda-lib", "cpu-only-build", "windows-no-gpu-build")
_SEVERITIES = ("error", "warning", "info")


def finding(
    code: str, severity: Severity, lines: Iterable[str], cause: str, fix: str | Remedy
) -> Finding:
    shown = list(dict.fromkeys(lines))
    if len(shown) > _MOST_LINES:
        shown[_MOST_LINES:] = [f"... and {len(shown) - _MOST_LINES} more"]
    advice = fix if isinstance(fix, Remedy) else Remedy(fix)
    evidence = without_secrets("\n".join(shown))
    return Finding(code, severity, evidence, without_secrets(cause), advice.text, advice.cure)


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda found: _SEVERITIES.index(found.severity))


def faults(case: Case, certain_only: bool = False, with_commands: bool = True) -> list[Finding]:
    """One finding for each kind of fault. A symptom counts only while nothing explains it."""
    found: dict[str, Finding] = {}
    for signature in signatures():
        if signature.code in _OF_FINDING_A_GPU and "made-for-cpu" in case.marks:
            continue
        explained = signature.symptom and (certain_only or has_error(found.values()))
        if explained or signature.code in found or not _applies(signature, case):
            continue
        if not _is_cleared(signature, case):
            found[signature.code] = _report(signature, case, with_commands)
            case.marks.setdefault(signature.id, Mark())
    return by_severity(found.values())


def judge_log(case: Case) -> list[Finding]:
    found, works = faults(case), "gpu-works" in case.marks
    unexplained = case.lines("convolution-failed", "died", "failure")
    if not works:
        unexplained += case.lines("cpu-only")
    # The last words of a process that died may be among them, so none is called harmless.
    noise = [] if "died" in case.marks else _noise(case, not found and not unexplained)
    if not has_error(found) and (unexplained or not (found or noise)):
        found.append(_inconclusive(case, unexplained))
    return [*found, *noise]


def not_the_environment(failure: Failure) -> Finding:
    """For a command that failed with no sign of any known fault."""
    cause = "Nothing shows that the environment is at fault. Most likely the code or its data is"
    place = f", at {failure.own[-1]}." if failure.own else "."
    return finding("inconclusive", "warning", failure.error.splitlines(), cause + place, "")


def _shown(signature: Signature, case: Case) -> list[str]:
    return [mark for mark in (signature.id, *signature.shown_by) if mark in case.marks]


def _applies(signature: Signature, case: Case) -> bool:
    return (
        bool(_shown(signature, case))
        and all(mark in case.marks for mark in signature.needs)
        and not any(mark in case.marks for mark in signature.unless)
    )


def _is_cleared(signature: Signature, case: Case) -> bool:
    """Whether the run went on to succeed after its last such message."""
    last = max(case.marks[mark].last for mark in _shown(signature, case))
    return any(case.marks[m].last > last for m in signature.cleared_by if m in case.marks)


def _report(signature: Signature, case: Case, with_commands: bool) -> Finding:
    own = case.marks.get(signature.id, Mark()).sightings.values()
    values = {name: value for seen in own for name, value in seen.values.items()}
    blanks = {**case.details, **values}
    cause = _sentences(signature.cause, blanks)
    advice = signature.fix.format_map(defaultdict(lambda: "that package", blanks))
    if signature.command != "none" and not with_commands:
        fix = Remedy("")
    elif signature.command == "make":
        fix = _remedy(signature, case, blanks).after(advice)
    else:
        fix = Remedy(CHECK_LIVE if signature.command == "doctor" else "").after(advice)
    lines = case.lines(*_shown(signature, case))
    lines += [line for mark in signature.quotes for line in case.lines(mark)[-1:]]
    # The faults of cards and drivers are the same on any back end.
    name = BACKENDS[case.setup.backend or TENSORFLOW]
    fix = replace(fix, text=fix.text.replace("TensorFlow", name))
    return finding(
        signature.code, signature.severity, lines, cause.replace("TensorFlow", name), fix
    )


def _remedy(signature: Signature, case: Case, blanks: Mapping[str, str]) -> Remedy:
    pins = (text for mark, text in signature.pins.items() if mark in (signature.id, *case.marks))
    pin = _sentences(list(pins)[:1], blanks)
    keras = (("keras", signature.keras),) if signature.keras else ()
    of_the_row = Needs(
        tuple(signature.tensorflow), keras, tuple(signature.add), pin if is_requirement(pin) else ""
    )
    deduced = (case.needs[mark] for mark in _shown(signature, case) if mark in case.needs)
    needs = next(deduced, of_the_row)
    found = remedy(_wished(signature, case, blanks, needs), needs)
    in_place = [each for each in [needs.pin] if each] or (needs.add if needs != of_the_row else [])
    if case.setup.project or not in_place or not all(map(is_requirement, in_place)):
        return found
    install = " ".join([case.setup.installer, *(f'"{each}"' for each in in_place)])
    afresh = replace(found, text=f"Or start afresh. {found.text}")
    return afresh.after(f"In the environment as it is:\n{install}")


def _sentences(templates: Iterable[str], values: Mapping[str, str]) -> str:
    """A sentence with a blank that nothing fills is left out."""
    filled = []
    for template in templates:
        with contextlib.suppress(KeyError):
            filled.append(template.format_map(values))
    return " ".join(filter(None, filled))


def _wished(signature: Signature, case: Case, values: Mapping[str, str], needs: Needs) -> Setup:
    """The setup that the new environment should serve."""
    forgotten: dict[str, Any] = dict.fromkeys(signature.forget)
    known = replace(case.setup, **forgotten)
    front_end = signature.front_end or known.front_end
    if front_end == "r":
        front_end = (
            "r-keras3" if "r-keras3" in case.marks or ("keras", "3") in needs.keys else "r-keras"
        )
    elif front_end == "spyder" and "kernels" in values:
        front_end = spyder_for(values["kernels"])
    return replace(
        known,
        os=known.os or signature.assume_os,
        glibc=known.glibc or signature.glibc,
        on_cpu=known.on_cpu or signature.on_cpu,
        front_end=front_end,
    )


def _noise(case: Case, is_whole_story: bool) -> list[Finding]:
    reasons = {mark: reason for mark, reason in noise_reasons().items() if mark in case.marks}
    lines = [case.lines(mark)[0] for mark in reasons]
    sentences = list(reasons.values())
    passed = [s for s in signatures() if _applies(s, case) and _is_cleared(s, case)]
    if passed:
        lines += [line for s in passed for line in case.lines(*_shown(s, case))[:1]]
        sentences.append("The run got past the other warnings shown here.")
    if not is_whole_story:
        cause = " ".join(["These messages are harmless.", *sentences])
        return [finding("harmless", "info", lines, cause, "")] if lines else []
    if "gpu-works" in case.marks:
        opening = f"No fault shows, and TensorFlow found the GPU{_named(case)}."
        lines = [*case.lines("gpu-works")[-1:], *lines]
        return [finding("harmless", "info", lines, " ".join([opening, *sentences]), "")]
    cause = " ".join(["These messages are harmless.", *sentences])
    fix = f"The log does not show whether the GPU is used. To find out, run there:\n{CHECK_LIVE}"
    return [finding("harmless", "info", lines, cause, fix)] if lines else []


def _named(case: Case) -> str:
    names = ", ".join(gpu.name for gpu in case.setup.gpus)
    return f" ({names})" if names else ""


def _inconclusive(case: Case, lines: list[str]) -> Finding:
    if "convolution-failed" in case.marks:
        cause = (
            "cuDNN could not run, and the log does not say why: the GPU may be out of memory, "
            "or cuDNN may be missing or the wrong version."
        )
    elif "cpu-only" in case.marks and "gpu-works" not in case.marks:
        cause = (
            "TensorFlow sees no GPU, and the log does not say why. The faults that print nothing "
            f"are a CPU build, TensorFlow after {case.details['last_windows']} on native Windows, "
            "and in .NET the CPU redist beside the GPU one."
        )
    elif "died" in case.marks:
        cause = "The process died, and the log does not show a known cause."
    elif lines:
        cause = "The run failed in a way that is not a known fault of the environment."
    else:
        cause = "The log shows neither a known fault nor a working GPU."
    fix = f"Activate the environment that wrote the log, and run:\n{CHECK_LIVE}"
    lines = [*case.lines("error-line")[-1:], *lines]
    return finding("inconclusive", "warning", lines, cause + _what_was_read(case), fix)


def _what_was_read(case: Case) -> str:
    setup = case.setup
    facts = {"TensorFlow": setup.tensorflow, "Python": setup.python, "driver": setup.driver}
    read = [f"{name} {version}" for name, version in facts.items() if version]
    read += [*(gpu.name for gpu in setup.gpus), *([LABELS[setup.os]] if setup.os else [])]
    read += [f"an error inside {name}" for name in [case.details.get("failing")] if name]
    return f" The log shows {listing(read)}." if read else ""
