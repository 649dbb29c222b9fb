"""The marks that follow from those that were seen, and from the matrices."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from envgen.base.versions import at_least, minor, numbers
from envgen.base.wording import listing
from envgen.catalog.cuda import cuda_releases
from envgen.catalog.history import has_keras_3
from envgen.catalog.load import load_catalog
from envgen.catalog.platforms import platform_of
from envgen.catalog.runtimes import cudnn_capabilities
from envgen.catalog.stacks import Stack
from envgen.choose.cards import kernel_objection
from envgen.doctor import libraries
from envgen.doctor.case import Case
from envgen.doctor.matches import Mark, Marks
from envgen.doctor.modules import read_modules
from envgen.doctor.needs import Needs
from envgen.doctor.setup import Setup
from envgen.doctor.tracebacks import read_tracebacks
from envgen.doctor.usage import read_usage
from envgen.errors import InputError
from envgen.hardware.gpu import Gpu
from envgen.target import values

# A library that is asked for only once the GPU is in use.
_LATE = ("cudnn", "cublas", "libcuda.so", "nvrtc")


def last_build(os: str) -> Stack:
    return load_catalog().on(platform_of(os))[0]


def open_case(marks: Marks, setup: Setup, builds: Sequence[Stack] | None = None) -> Case:
    """Without `builds`, the log's versions and library names tell which TensorFlow it is."""
    return deduced(Case(marks, setup), builds)


def deduced(case: Case, builds: Sequence[Stack] | None = None) -> Case:
    marks, setup = case.marks, case.setup
    case.builds = _builds(marks, setup) if builds is None else builds
    known = {"python": setup.python, "tensorflow": setup.tensorflow}
    case.details = {name: value for name, value in known.items() if value}
    case.details.update(
        last_windows=last_build("windows").minor, last_macos=last_build("macos").minor
    )
    for deduce in (_libraries, _search_path, _cards, _cudnn, _driver, _windows_build, _cpu_build):
        deduce(case)
    for deduce in (read_modules, read_usage, read_tracebacks, _requested_version):
        deduce(case)
    if has_keras_3(setup.tensorflow or "0"):
        case.details["keras_3_tensorflow"] = setup.tensorflow or ""
    if setup.project and not setup.project.locked.summary.cards:
        case.note("made-for-cpu")
    if "died" in marks:
        marks.setdefault("failure", marks["died"])
    if {"failure", "cpu-only", "refused"} & {*marks} and "trained" not in marks:
        case.note("trouble")
    return case


def _requested_version(case: Case) -> None:
    """A TensorFlow that would not install is still the one that the project asks for."""
    if seen := case.marks.get("requested", Mark()).latest:
        with suppress(InputError):
            wanted = values.tensorflow(seen.values["specifier"])
            minors = {stack.minor for stack in load_catalog().stacks if stack.version in wanted}
            case.needs["no-wheel"] = Needs(tuple(sorted(minors, key=numbers, reverse=True)))


def _builds(marks: Marks, setup: Setup) -> list[Stack]:
    asked = (marks.get(mark, Mark()) for mark in ("library-loaded", "library-failed"))
    names = [name.rstrip(".") for mark in asked for name in mark.values("library")]
    offered = load_catalog().on(platform_of(setup.os) if setup.os else None)
    return libraries.builds_that_load(names, setup.tensorflow) or [
        stack for stack in offered if stack.minor == setup.tensorflow and stack.runtime
    ]


def _library_lines(case: Case, mark_name: str) -> dict[str, tuple[int, str]]:
    """The last position and the line of each library in a mark."""
    mark = case.marks.get(mark_name, Mark())
    found: dict[str, tuple[int, str]] = {}
    for key, seen in mark.sightings.items():
        name = seen.values["library"].rstrip(".")
        found[name] = max(found.get(name, (0, "")), (mark.positions[key], seen.line))
    return found


def _libraries(case: Case) -> None:
    loaded, failed = _library_lines(case, "library-loaded"), _library_lines(case, "library-failed")
    failed = {name: at for name, at in failed.items() if at > loaded.get(name, (-1, ""))}
    if driver := [at for name, at in failed.items() if libraries.is_driver(name)]:
        case.marks["driver-library-missing"] = Mark.of([driver[0][1]], driver[0][0])
    works = case.marks["gpu-works"].last if "gpu-works" in case.marks else -1
    gave_up = "failure" in case.marks or "convolution-failed" in case.marks
    missing = {
        name: line
        for name, (position, line) in sorted(failed.items(), key=lambda item: item[1])
        if libraries.is_required(name)
        and (position > works or (gave_up and any(part in name for part in _LATE)))
    }
    if case.builds:
        case.details["generation"] = libraries.describe_generation(case.builds)
    if missing:
        case.note("library-missing", *missing.values())
        found = [name for name in loaded if libraries.is_required(name)]
        case.details["missing"] = listing(missing)
        if "xla-gpu" in case.marks:
            case.details["xla_detail"] = "The XLA_GPU devices that it lists are not usable GPUs."
        case.details["library_detail"] = libraries.explain_missing(missing, found, case.builds)


def _search_path(case: Case) -> None:
    search_path = ":".join(case.marks.get("search-path", Mark()).values("entries"))
    if entries := libraries.slashless_entries(search_path):
        case.details["path_detail"] = (
            f"Also, the LD_LIBRARY_PATH entry {entries[0][:200]} lacks its leading slash, "
            "so that folder is never searched."
        )


def _cards(case: Case) -> None:
    gpus = [gpu for gpu in case.setup.gpus if gpu.compute_capability]
    if "gpu-works" in case.marks:
        case.details["working_gpu"] = listing(gpu.name for gpu in case.setup.gpus) or "it"
    if not gpus:
        return
    described = (f"{gpu.name} has compute capability {gpu.compute_capability}" for gpu in gpus)
    case.details["card_detail"] = f"{listing(described)}."
    lines = case.lines("card", "card-mention")[:1]
    # Drivers drop a generation at about the time that TensorFlow and cuDNN do.
    case.note("card-is-old" if any(gpu.last_driver for gpu in gpus) else "card-is-current", *lines)
    if not case.builds:
        return
    if all(predates(case.builds, gpu) for gpu in gpus):
        case.note("card-after-build", *lines)
    elif not any(predates(case.builds, gpu) for gpu in gpus):
        case.note("card-fits-build", *lines)


def predates(builds: Sequence[Stack], gpu: Gpu) -> bool:
    """Whether the card is too new for all of these, with any CUDA that they can use."""
    capability = numbers(gpu.compute_capability or "")
    return all(
        kernel_objection(stack, gpu) and capability > max(map(numbers, stack.sass))
        for stack in builds
    )


def _cudnn(case: Case) -> None:
    version = case.setup.cudnn
    if not version:
        return
    if not (dropped := dropped_by_cudnn(version, case.setup.gpus)):
        if case.setup.gpus:
            case.note("cudnn-has-card")
        return
    case.details["cudnn_detail"] = (
        f"cuDNN {minor(version)} starts at compute capability {cudnn_capabilities(version)[0]}, "
        f"and {dropped[0].name} has {dropped[0].compute_capability}."
    )
    if shown := case.lines("convolution-failed", "no-kernel"):
        case.note("cudnn-lacks-card", *case.lines("cudnn")[:1], *shown)


def dropped_by_cudnn(version: str, gpus: Sequence[Gpu]) -> list[Gpu]:
    oldest = numbers(cudnn_capabilities(version)[0])
    return [g for g in gpus if g.compute_capability and numbers(g.compute_capability) < oldest]


def driver_floor(builds: Sequence[Stack], system: str | None) -> str | None:
    """The oldest driver on which any of these builds runs."""
    releases = (cuda_releases()[stack.built_cuda] for stack in builds)
    return min((cuda.driver(system) for cuda in releases), key=numbers, default=None)


def _driver(case: Case) -> None:
    setup = case.setup
    floor = driver_floor(case.builds, setup.os)
    if floor and setup.driver and not at_least(setup.driver, floor):
        case.details["driver_detail"] = f"It is {setup.driver}, and must be {floor} or later."
        if {"cudnn-and-driver", "no-cuda-device", "convolution-failed"} & set(case.marks):
            case.note("driver-below-floor", *case.lines("driver"))


def _windows_build(case: Case) -> None:
    setup = case.setup
    if setup.os != "windows" or not {"cpu-only", "cpu-build"} & set(case.marks):
        return
    last = last_build("windows")
    newer_tensorflow = numbers(setup.tensorflow or "") > numbers(last.minor)
    newer_python = numbers(setup.python or "") > numbers(last.pythons[-1])
    if newer_tensorflow or newer_python or "windows-cpu-wheel" in case.marks:
        shown = case.lines("cpu-only", "cpu-build")[:2]
        told = case.lines("tensorflow" if newer_tensorflow else "python", "windows-cpu-wheel")
        case.note("windows-build-without-gpu", *told[:1], *shown)


def _cpu_build(case: Case) -> None:
    if "cpu-wheel" in case.marks and "cpu-only" in case.marks:
        case.note("cpu-distribution", *case.lines("cpu-wheel", "cpu-only"))
