"""Judge a probed environment. What it saw becomes marks, so the log's signatures word it."""

from __future__ import annotations

import os
import re
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from envgen.base.prefix import is_conda
from envgen.base.versions import at_least, major, minor, numbers
from envgen.base.wording import listing, quoted
from envgen.bundle.finding import command_for
from envgen.bundle.receipt import bundle_of, reinstall_command
from envgen.catalog.packages import package_facts
from envgen.catalog.stacks import BACKENDS, TENSORFLOW
from envgen.choose.cards import compiles_ptx, driver_cuda, kernel_objection
from envgen.doctor import libraries
from envgen.doctor.addons import addon_findings
from envgen.doctor.case import Case
from envgen.doctor.deductions import dropped_by_cudnn, last_build, open_case, predates
from envgen.doctor.installed import users_packages
from envgen.doctor.judge import by_severity, faults, finding
from envgen.doctor.matches import Mark, scan
from envgen.doctor.needs import Remedy
from envgen.doctor.probing import Probe
from envgen.doctor.remedy import remedy
from envgen.doctor.search_paths import bad_path_entries, other_pythons
from envgen.doctor.setup import Setup, driver_cards, spyder_for
from envgen.doctor.signatures import failing_cudnn, unsearched_wheels
from envgen.errors import excerpt
from envgen.findings import Finding, has_error
from envgen.hardware import host

# All that counts in the output of a TensorFlow that started and then listed no GPU.
_ABOUT_DEVICES = {"library-loaded", "library-failed", "unnamed-library", "card-ignored"}
# TensorFlow's own words for what the probe establishes better.
_SUPERSEDED = ("no-driver", "no-cuda-runtime", "driver-library-missing", "driver-does-not-start")


def setup_of(probe: Probe) -> Setup:
    driver = probe.driver or {}
    gpus, version = driver_cards(driver.get("gpus", ())), driver.get("version")
    if not gpus:
        machine = host.detect()
        gpus, version = tuple(dict.fromkeys(machine.gpus)), version or machine.driver
    backend, packages = (
        probe.backend if probe.backend != TENSORFLOW else None,
        users_packages(probe.records)[0],
    )
    return Setup(
        add=tuple(name for name in packages if name not in (backend, "jaxlib")),
        backend=backend,
        on_cpu=probe.on_cpu,
        installer=command_for("add", bundle_of(Path(probe.prefix)))
        if probe.hook
        else f"{quoted(probe.executable)} -m pip install",
        gpus=gpus,
        os=probe.os,
        glibc=host.host_glibc(),
        python=probe.python,
        tensorflow=minor(probe.tensorflow) if probe.tensorflow and not backend else None,
        keras="2" if "tf-keras" in probe.packages and not backend else None,
        driver=version or None,
        cudnn=_cudnn_version(probe),
        front_end=_front_end(probe),
    )


def judge_environment(probe: Probe, setup: Setup) -> list[Finding]:
    marks = scan([probe.log])
    if not probe.failed:
        marks = {name: marks[name] for name in _ABOUT_DEVICES & set(marks) if not probe.gpus}
    case = open_case(marks, setup, probe.builds)
    for mark in _SUPERSEDED:
        case.marks.pop(mark, None)
    if probe.module is None:
        bits = "" if probe.bits == 64 else f" It is {probe.bits}-bit, and TensorFlow needs 64."
        case.note("no-tensorflow-module", f"{probe.executable} has no {probe.backend}.{bits}")
    elif setup.backend:
        _check_other_backend(probe, case)
    else:
        _check_packages(probe, case)
        if not probe.on_cpu and _is_cuda_build(probe, case):
            for check in (_check_driver, _check_libraries, _check_cards, _check_cudnn):
                check(probe, case)
    found, addons = faults(case), addon_findings(probe, setup)
    found = [*_two_tensorflows(probe, case, found), *found, *_shadowed(probe, case)]
    if probe.failed and not any(f.severity == "error" and f.code != "no-device" for f in found):
        found.insert(0, _unexplained(probe, case))
    elif not has_error(found):
        works = probe.gpus or probe.on_cpu
        found += (
            [_unexplained(probe, case)]
            if not works
            else []
            if has_error(addons)
            else [_healthy(probe, setup)]
        )
    around = [*bad_path_entries(probe.os), *other_pythons(probe.executable, Path(probe.prefix))]
    return by_severity([*addons, *found, *around])


def _front_end(probe: Probe) -> str | None:
    if Path(probe.prefix).name.startswith("r-"):
        return "r"
    if kernels := probe.packages.get("spyder-kernels"):
        return spyder_for(kernels)
    return "jupyter" if "ipykernel" in probe.packages else None


def _cudnn_version(probe: Probe) -> str | None:
    """The one TensorFlow loaded. Failing that, the environment's own before the system's."""
    versions = [
        found.get("version")
        for name, found in probe.libraries.items()
        if name in probe.in_use or name not in probe.files
    ]
    versions += [v for name, v in probe.packages.items() if name.startswith("nvidia-cudnn")]
    return next(filter(None, versions), None)


def _check_packages(probe: Probe, case: Case) -> None:
    """Name the versions behind a failed import. A set that imports is left in peace."""
    if not probe.builds:
        return
    stack, installed = probe.builds[0], probe.packages
    limits = {r.name: r.specifier for r in map(Requirement, stack.requires)}
    limits |= {k.package: SpecifierSet(k.accepts) for k in stack.keras if k.package == "keras"}
    marks = {"numpy": "numpy-2", "protobuf": "protobuf", "keras": "keras-mismatch"}
    for name, mark in marks.items():
        version, limit = installed.get(name), limits.get(name)
        if not version or not limit or limit.contains(version, prereleases=True):
            continue
        detail = f"TensorFlow {probe.tensorflow} needs {name}{limit}, and {version} is installed."
        case.details[f"{name}_detail"] = detail
        stopped_here = probe.failed == ("import_keras" if name == "keras" else "import_tensorflow")
        if stopped_here and mark not in case.marks:
            case.note(mark, detail)
    metal = installed.get("tensorflow-metal")
    if stack.metal and metal and probe.failed and minor(metal) != minor(stack.metal):
        case.note("metal-plugin", f"tensorflow-metal {metal}, where {stack.metal} goes with it")


def _check_other_backend(probe: Probe, case: Case) -> None:
    if probe.on_cpu:
        return
    has_plugin = any(name.startswith("jax-cuda") for name in probe.packages)
    if probe.cuda_build is False or (probe.backend == "jax" and not has_plugin):
        case.note("cpu-distribution", f"{probe.backend} {probe.version} has no CUDA")
        return
    _check_driver(probe, case)
    cuda = next(
        (m[1] for name in probe.files if (m := re.fullmatch(r"libcudart\.so\.(\d+)", name))), "0"
    )
    if probe.driver and probe.driver["gpus"] and not at_least(probe.driver["cuda"], cuda):
        case.note(
            "driver-below-floor", f"The driver runs CUDA up to {probe.driver['cuda']}, not {cuda}."
        )
    built = [tuple(map(int, pair)) for pair in re.findall(r"sm_(\d+)(\d)", probe.kernels)]
    cards = [numbers(gpu.compute_capability or "") for gpu in case.setup.gpus]
    if (
        built
        and cards
        and not any(own[0] == card[0] and own <= card for own in built for card in cards)
    ):
        case.note(
            "card-ignored" if min(cards) < min(built) else "new-card",
            f"torch has GPU code for {probe.kernels}",
        )
    elif (cudnn := case.setup.cudnn) and dropped_by_cudnn(cudnn, case.setup.gpus):
        case.note("cudnn-lacks-card", f"cuDNN {cudnn}")


def _is_cuda_build(probe: Probe, case: Case) -> bool:
    if probe.os == "macos" or (probe.gpus and probe.cuda_build is False):
        return False
    installed = ", ".join(f"{name} {version}" for name, version in probe.distributions.items())
    too_new = numbers(minor(probe.tensorflow or "")) > numbers(last_build("windows").minor)
    if probe.os == "windows" and too_new and not probe.cuda_build:
        case.note("windows-build-without-gpu", installed)
    elif probe.cuda_build is False:
        case.note("cpu-distribution", f"{installed}: tf.test.is_built_with_cuda() is False")
    else:
        return True
    return False


def _check_driver(probe: Probe, case: Case) -> None:
    driver, hidden = probe.driver, os.environ.get("CUDA_VISIBLE_DEVICES")
    if probe.failed == "driver":
        case.note("driver-does-not-start", f"Asking the driver for its cards: {probe.error}")
    elif driver is None:
        case.note("no-driver", "The driver's library (libcuda.so.1 or nvcuda.dll) does not load.")
    elif driver["state"] == "mismatch":
        case.note("driver-halves", f"{driver['path']} answers with error {driver['status']}")
    elif driver["state"] == "stub":
        case.note("no-driver", f"{driver['path']} is CUDA's stub for linking, not a driver.")
    elif driver["state"] != "ready":
        case.note("driver-does-not-start", f"{driver['path']} gives error {driver['status']}")
    elif not driver["gpus"]:
        case.note("no-cuda-device", f"{driver['path']} reports no GPU")
        if hidden is not None:
            case.note("devices-hidden", f"CUDA_VISIBLE_DEVICES={hidden!r}")
    elif probe.builds:
        build = probe.builds[0]
        if not at_least(driver["cuda"], driver_cuda(build, build.built_cuda, case.setup.gpus)):
            line = (
                f"The driver runs CUDA up to {driver['cuda']}; TensorFlow needs {build.built_cuda}."
            )
            case.note("driver-below-floor", line)


def _check_libraries(probe: Probe, case: Case) -> None:
    case.marks.pop("library-missing", None)
    if probe.gpus:
        return
    named = {
        name.rstrip(".") for name in case.marks.get("library-failed", Mark()).values("library")
    }
    # TensorFlow tries its libraries only once it has a card, and then it also looks in its wheels.
    unsearched = () if probe.hook else unsearched_wheels(probe.tensorflow or "")
    missing = {
        name: found["error"]
        for name, found in probe.libraries.items()
        if "error" in found
        and (probe.builds or name in named)
        and (name in named or name not in probe.files or any(part in name for part in unsearched))
    }
    missing |= {
        n: f"{n} does not load" for n in named - set(probe.libraries) if libraries.is_required(n)
    }
    if not missing:
        return
    case.note("library-missing", *(e if n in e else f"{n}: {e}" for n, e in missing.items()))
    case.details["missing"] = listing(missing)
    present = [probe.files[name] for name in missing if name in probe.files]
    loaded = [name for name, found in probe.libraries.items() if "path" in found]
    case.details["library_detail"] = (
        f"The environment has {present[0]}, but TensorFlow does not look in that folder."
        if present
        else libraries.explain_missing(missing, loaded, probe.builds)
    )
    if probe.hook:
        rebuild = reinstall_command(Path(probe.prefix))
        case.details["library_detail"] += f" `{rebuild}` rebuilds it from its bundle."
    elif is_conda(Path(probe.prefix)) and not _is_active(probe):
        case.details["library_detail"] += " This conda environment was probed without activation."


def _is_active(probe: Probe) -> bool:
    return Path(os.environ.get("CONDA_PREFIX", "")) == Path(probe.prefix)


def _check_cards(probe: Probe, case: Case) -> None:
    gpus, builds = case.setup.gpus, probe.builds
    if not gpus or not builds:
        return
    lines = [case.details.get("card_detail", "")]
    if all(predates(builds, gpu) for gpu in gpus):
        case.note("new-card", *lines)
    elif all(kernel_objection(stack, gpu) for stack in builds for gpu in gpus):
        case.note("card-ignored", *lines)
    elif any(compiles_ptx(builds[0], gpu) for gpu in gpus) and not probe.hook:
        case.note("compiles-ptx", *lines)
    if not probe.hook and probe.gpus and builds[0].needs_ptxas and not probe.libdevice:
        case.note("compiler-warning", "No nvvm/libdevice folder is where XLA looks.")


def _check_cudnn(probe: Probe, case: Case) -> None:
    version, gpus = case.setup.cudnn, case.setup.gpus
    if not version:
        return
    paths = [probe.libraries[name]["path"] for name in probe.in_use if "cudnn" in name]
    line = f"cuDNN {version}" + "".join(f" at {os.path.normpath(path)}" for path in paths)
    built = probe.builds[0].built_cudnn if probe.builds else version
    if major(version) != major(built):
        return
    if not at_least(version, minor(built)):
        case.note("cudnn-version", line)
        case.details.update(loaded=version, built=built)
    elif "card-ignored" not in case.marks and dropped_by_cudnn(version, gpus):
        case.note("cudnn-lacks-card", line)
    elif minor(version) in failing_cudnn(case.setup.tensorflow or ""):
        case.note("cudnn-known-to-fail", line)


def _two_tensorflows(probe: Probe, case: Case, found: list[Finding]) -> list[Finding]:
    installed = probe.distributions
    distinct = {
        n
        for n, v in installed.items()
        if n not in package_facts().behind_tensorflow or v != installed.get("tensorflow")
    }
    if len(distinct) < 2:
        return []
    cause = "Several TensorFlow distributions share one folder, so each has overwritten the other."
    fix = remedy(case.setup).after("Uninstall all of them and install one, or start afresh.")
    lines = [f"{name} {version}" for name, version in installed.items()]
    is_cause = probe.failed and not any(
        f.code not in ("no-device", "missing-cuda-lib") for f in found
    )
    return [finding("two-tensorflows", "error" if is_cause else "warning", lines, cause, fix)]


def _shadowed(probe: Probe, case: Case) -> list[Finding]:
    used = {name: Path(probe.libraries[name]["path"]).resolve() for name in probe.in_use}
    lines = [
        f"{path} is loaded in place of {probe.files[name]}"
        for name, path in used.items()
        if name in probe.files
        and path != Path(probe.files[name]).resolve()
        and not path.is_relative_to(Path(probe.prefix).resolve())
    ]
    if not lines:
        return []
    cause = "A CUDA outside the environment is used in place of its own, so versions are mixed."
    advice = "Take its folder off LD_LIBRARY_PATH, LD_PRELOAD or PATH."
    afresh = f"{advice} Or make an environment whose own CUDA comes first."
    fix = advice if probe.hook else remedy(case.setup).after(afresh)
    return [finding("cuda-shadowed", "warning", lines, cause, fix)]


def _healthy(probe: Probe, setup: Setup) -> Finding:
    name = BACKENDS[probe.backend]
    lists = f"lists {probe.gpus} GPU{'' if probe.gpus == 1 else 's'}"
    cause = (
        f"No fault found: {name} {probe.version or probe.tensorflow} imports and "
        f"{'was made for the CPU' if probe.on_cpu else lists}. Nothing was computed; "
        "a bundle's smoke test does that."
    )
    if probe.driver and probe.driver["standin"]:
        cause += " The GPU is simulated, and computes nothing."
    if not probe.builds and not probe.on_cpu and not setup.backend:
        cause += " envgen does not know this build, so it was not checked against the card."
    return finding(
        "harmless",
        "info",
        [str(probe.executable)],
        cause,
        "" if probe.hook or setup.project else _as_a_bundle(setup),
    )


def _as_a_bundle(setup: Setup) -> Remedy:
    return remedy(setup).after("To keep it working, make it a bundle with your packages.")


def _unexplained(probe: Probe, case: Case) -> Finding:
    if (
        probe.os == "macos"
        and probe.backend == TENSORFLOW
        and not probe.failed
        and "tensorflow-metal" not in probe.packages
    ):
        cause = "On macOS, TensorFlow needs the tensorflow-metal plug-in to use the GPU."
        lines = ["tensorflow-metal is not installed"]
        return finding("cpu-only-build", "error", lines, cause, remedy(case.setup))
    what = "does not start" if probe.failed else "lists no GPU"
    cause = f"{BACKENDS[probe.backend]} {what}, and the cause is not one that envgen knows."
    lines = [excerpt(line, 300) for line in probe.log.splitlines() if line.strip()][-5:]
    fix = remedy(case.setup).after("A fresh environment rules out damage to this one.")
    return finding("inconclusive", "error", lines or [probe.error or ""], cause, fix)
