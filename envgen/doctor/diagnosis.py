"""`envgen doctor`: findings for a log, a live environment or a failed smoke test."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from envgen.base.versions import minor
from envgen.bundle.finding import bundle_above
from envgen.catalog.stacks import TENSORFLOW
from envgen.doctor import live
from envgen.doctor.case import Case
from envgen.doctor.deductions import deduced, open_case
from envgen.doctor.failure import failure_in
from envgen.doctor.judge import faults, judge_log, not_the_environment
from envgen.doctor.logfile import PIECE, read_pieces
from envgen.doctor.matches import scan
from envgen.doctor.probing import DEFAULT_TIMEOUT, find_python, probe
from envgen.doctor.project import Project, project_at
from envgen.doctor.search_paths import bad_path_entries
from envgen.doctor.setup import Setup, driver_cards, setup_in
from envgen.findings import Finding, has_error
from envgen.hardware import host
from envgen.resolve.inference.packages import OpenIndex

_REPORTED_PACKAGES = (
    "tensorflow",
    "tf-",
    "keras",
    "numpy",
    "protobuf",
    "torch",
    "jax",
    "nvidia-",
    "envgen-hook",
)
# Before these, the smoke test has looked at the fault itself, and a log can add nothing.
_STAGES_WITH_A_LOG = ("import", "device", "matmul", "train", "xla", "save")


@dataclass(frozen=True)
class Diagnosis:
    """The findings, root cause first, and what was learned of the machine."""

    findings: list[Finding]
    facts: dict[str, str]


def diagnose_text(text: str) -> list[Finding]:
    return _examine(text[start : start + PIECE] for start in range(0, len(text), PIECE)).findings


def diagnose_run(
    command: Sequence[str], output: str, project: Project, index: OpenIndex | None = None
) -> Finding:
    """The root cause, for a command that has just failed in this project's environment."""
    failure, summary = failure_in(output), project.locked.summary
    # What came before the traceback did not stop the command, so it counts only where a library
    # failed and its traceback does not say why.
    for text in [failure.text] if failure.ends_in_own else filter(None, (failure.text, output)):
        marks = scan([text])
        tensorflow = minor(summary.version) if summary.backend == TENSORFLOW else None
        setup = replace(setup_in(marks), project=project, tensorflow=tensorflow)
        found = faults(deduced(Case(marks, setup, failure=failure, command=command, index=index)))
        if has_error(found):
            return found[0]
    return not_the_environment(failure)


def diagnose_log(path: Path) -> list[Finding]:
    """The path "-" is standard input."""
    return examine_log(path).findings


def diagnose_environment(python: Path | None) -> list[Finding]:
    """With no Python given, the active one."""
    return examine_environment(python).findings


def diagnose_smoke_report(report: Mapping[str, Any], python: Path) -> list[Finding]:
    """What TensorFlow's output adds to a failed smoke test's own cause. Often nothing."""
    failed = next((s for s in report.get("stages", ()) if s["status"] == "failed"), None)
    if failed is None:
        return []
    system = host.host_os()
    found = bad_path_entries(system) if failed["name"] in ("libraries", "driver") else []
    # The stand-in runs no kernels, so what TensorFlow says of computing on it means nothing.
    stages = _STAGES_WITH_A_LOG[:2] if report.get("standin") else _STAGES_WITH_A_LOG
    if failed["name"] not in stages:
        return found
    log = failed.get("log") or ""
    marks = scan([log if isinstance(log, str) else "\n".join(log), f"\n{failed.get('cause', '')}"])
    backend = (report.get("backend") or {}).get("name")
    setup = replace(
        setup_in(marks),
        gpus=driver_cards(report.get("gpus") or ()),
        os=system,
        tensorflow=minor(report.get("tensorflow") or "") or None,
        backend=backend if backend != TENSORFLOW else None,
        driver=(report.get("driver") or {}).get("version"),
    )
    # A CPU run may print that there is no driver, which is not why it failed.
    beside_the_point = {"no-device", "missing-cuda-lib"} if report.get("allow_cpu") else set()
    # The smoke test's fix stands: it knows the bundle, and `envgen make` would repeat it.
    known = faults(open_case(marks, setup), certain_only=True, with_commands=False)
    return [f for f in known if f.severity == "error" and f.code not in beside_the_point][:1]


def examine_log(path: Path) -> Diagnosis:
    return _examine(read_pieces(path))


def examine_environment(python: Path | None, timeout: float | None = None) -> Diagnosis:
    seen = probe(find_python(python), timeout or DEFAULT_TIMEOUT)
    setup = live.setup_of(seen)
    packages = {n: v for n, v in seen.packages.items() if n.startswith(_REPORTED_PACKAGES)}
    facts = {"Interpreter": str(seen.executable), **_facts(setup), **packages}
    return Diagnosis(live.judge_environment(seen, setup), facts)


def _examine(pieces: Iterable[str]) -> Diagnosis:
    ending = deque[str](maxlen=2)

    def remembered() -> Iterator[str]:
        for piece in pieces:
            ending.append(piece)
            yield piece

    marks = scan(remembered())
    setup = replace(setup_in(marks), project=project_at(bundle_above()))
    if setup.project and setup.project.locked.summary.backend == TENSORFLOW:
        locked = minor(setup.project.locked.summary.version)
        setup = replace(setup, tensorflow=setup.tensorflow or locked)
    case = deduced(Case(marks, setup, failure=failure_in("".join(ending))))
    return Diagnosis(judge_log(case), _facts(setup))


def _facts(setup: Setup) -> dict[str, str]:
    facts = {
        "GPU": ", ".join(gpu.name for gpu in setup.gpus),
        "System": setup.os,
        "Driver": setup.driver,
        "Python": setup.python,
        "TensorFlow": setup.tensorflow,
        "cuDNN": setup.cudnn,
    }
    return {name: value for name, value in facts.items() if value}
