"""Runs the stages in order and reports."""

import argparse
import collections
import json
import shutil
import sys
import tempfile

from .changes import changed_packages
from .compute import COMPUTING_STAGES
from .core import (
    FRONT_END_STAGES,
    PROJECT_STAGES,
    REINSTALL,
    STAGES,
    Failed,
    ProjectFault,
    Skipped,
    title,
)
from .driver import ruled_out, visible_devices
from .expected import EXPECTED
from .run import PTX_SECONDS, STAGE_SECONDS, Run
from .tensorboard import start_tensorboard_early
from .worker import WORKER_FLAG, serve

# A failure in one of these does not stop the later stages.
_INDEPENDENT_STAGES = ("packages", *PROJECT_STAGES, *FRONT_END_STAGES)


def seconds(text):
    if not 0 < float(text) < 1e6:
        raise ValueError(text)
    return float(text)


def stage_names(text):
    """These stages, and those that they need."""
    names = set(text.split(","))
    if not names <= {name for name, _ in STAGES}:
        raise ValueError(text)
    if names - {"interpreter", "versions", "hook", "import", "packages", *PROJECT_STAGES}:
        names |= {"import", "libraries", "driver", "device"}
    if "save" in names:
        names.add("train")
    if "packages" in names:
        names.update(PROJECT_STAGES)
    return names


def parse_options():
    parser = argparse.ArgumentParser(description="Check that this environment trains a model.")
    parser.add_argument(
        "--allow-cpu", action="store_true", help="with no usable GPU, test the rest on the CPU"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument(
        "--timeout",
        type=seconds,
        metavar="S",
        help="seconds for each stage (default {}; {} where the driver must compile)".format(
            STAGE_SECONDS, PTX_SECONDS
        ),
    )
    parser.add_argument(
        "--until",
        choices=[name for name, _ in STAGES],
        metavar="STAGE",
        help="stop after this stage: %(choices)s",
    )
    parser.add_argument(
        "--only",
        type=stage_names,
        metavar="STAGES",
        help="run these stages, with commas between them, and no others",
    )
    parser.add_argument(
        "--list-only",
        action="store_true",
        help="compute nothing: only load the libraries and list the GPU, in each front end too",
    )
    return parser.parse_args()


def run_stage(run, name, check):
    try:
        return {"status": "passed", "detail": check(run)}
    except Skipped as reason:
        return {"status": "skipped", "detail": str(reason)}
    except Failed as error:
        failure = error
    except OSError as error:
        failure = Failed(str(error), REINSTALL)
    status = "warning" if isinstance(failure, ProjectFault) else "failed"
    log = failure.log
    if run.worker and name not in _INDEPENDENT_STAGES:
        run.worker.stop(patience=5)
        log = run.worker.log(lines=40)
    cause = failure.cause
    return {"status": status, "detail": cause, "cause": cause, "fix": failure.fix, "log": log}


def run_stages(run):
    results, stopped = [], None
    for name, check in STAGES:
        result = collections.OrderedDict(name=name)
        left_out = run.options.list_only and name in (
            *COMPUTING_STAGES,
            "packages",
            *PROJECT_STAGES,
        )
        why_not = stopped or (left_out and "not run: --list-only")
        if run.options.only and name not in run.options.only:
            why_not = why_not or "not run: --only"
        if why_not:
            outcome = {"status": "skipped", "detail": why_not}
        else:
            run.tell_envgen(stage=name, done=len(results), total=len(STAGES))
            outcome = run_stage(run, name, check)
        result.update(sorted(outcome.items(), key=lambda pair: (pair[0] != "status", pair[0])))
        results.append(result)
        if why_not != "not run: --only":
            run.say("{status:8}{name:13}{detail}".format(**result))
        if result["status"] == "failed" and name not in _INDEPENDENT_STAGES:
            stopped = "not run: the {} stage failed".format(name)
        elif name == run.options.until and not stopped:
            stopped = "not run: --until {}".format(name)
    return results


def headline(run, failure, trained_on, has_warnings):
    if failure:
        return "FAILED at the {name} stage\ncause: {cause}\nfix: {fix}".format(**failure)
    if run.options.until not in (None, STAGES[-1][0]):
        return "PARTIAL: no failure up to the {} stage. Later stages were not run.".format(
            run.options.until
        )
    if run.options.only and changed_packages() is not None and not has_warnings:
        return "PASSED: the checks that this change can affect."
    if run.options.only:
        names = [name for name, _ in STAGES if name in run.options.only]
        return "PARTIAL: no failure in the stages {}. No other was run.".format(", ".join(names))
    if run.options.list_only:
        return "PARTIAL: no failure in loading and listing. Nothing was computed."
    what = "{} {}".format(title(), run.version)
    if has_warnings:
        return "PARTIAL: {} trains on the {}, but the project's own code will not all run.".format(
            what, trained_on.upper()
        )
    if EXPECTED["on_cpu"]:
        return "PASSED: {} trains on the CPU, which is this bundle's target.".format(what)
    if trained_on == "gpu":
        return "PASSED: {} trains on the GPU.".format(what)
    return "CPU ONLY: {} trains on the CPU. No GPU was tested.".format(what)


def left_out_cards(run):
    cards = [gpu["name"] for gpu in run.driver["gpus"] if ruled_out(gpu)] if run.driver else []
    if not cards or run.driver_fault:
        return []
    return [
        "LEFT OUT: {}. Set CUDA_VISIBLE_DEVICES={} to keep your own programs off it.".format(
            ", ".join(cards), visible_devices(run.driver)
        )
    ]


def report(run, results):
    failure = next((result for result in results if result["status"] == "failed"), None)
    trained = any(result["name"] == "train" and result["status"] == "passed" for result in results)
    trained_on = ("gpu" if run.devices else "cpu") if trained else None
    untested = [
        result
        for result in results
        if result["name"] in FRONT_END_STAGES and result["status"] == "skipped"
    ]
    warned = [result for result in results if result["status"] == "warning"]
    lines = [headline(run, failure, trained_on, bool(warned)), *left_out_cards(run)]
    lines += ["PROJECT: {cause}\nfix: {fix}".format(**result) for result in warned]
    for result in untested:
        if not result["detail"].startswith("not run: "):
            lines.append("NOT TESTED: {name}: {detail}".format(**result))
    summary = "\n".join(lines)
    for result in [failure] if failure else warned:
        if result["log"] and result["name"] != "driver":
            whose = "its" if result["name"] in _INDEPENDENT_STAGES else title() + "'s"
            run.say("\nThe end of {} output:".format(whose))
            run.say("\n".join("  " + line for line in result["log"].splitlines()[-12:]))
    run.say("\n" + summary)
    driver = run.driver and {key: run.driver[key] for key in ("version", "cuda", "path")}
    return collections.OrderedDict(
        [
            ("ok", failure is None),
            ("stages", results),
            ("summary", summary),
            ("trained_on", trained_on),
            ("stack", EXPECTED["stack"]),
            ("prefix", sys.prefix),
            ("python", "{}.{}".format(*sys.version_info)),
            ("tensorflow", run.version if EXPECTED["backend"]["name"] == "tensorflow" else None),
            ("backend", {"name": EXPECTED["backend"]["name"], "version": run.version}),
            ("keras", EXPECTED["keras_module"]),
            ("untested", [result["name"] for result in untested]),
            ("libraries", run.libraries),
            ("driver", driver),
            ("gpus", run.driver["gpus"] if run.driver else []),
            ("standin", run.standin),
            ("allow_cpu", run.options.allow_cpu),
            ("until", run.options.until),
            ("list_only", run.options.list_only),
        ]
    )


def main():
    if sys.argv[1:] == [WORKER_FLAG]:
        serve()
    options = parse_options()
    stream = sys.stderr if options.json else sys.stdout

    def say(text):
        # An old console or the C locale cannot show every path.
        encoding = stream.encoding or "ascii"
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)

    run = Run(options, tempfile.mkdtemp(prefix="smoke-test-"), say)
    try:
        run.tensorboard = start_tensorboard_early(run)
        result = report(run, run_stages(run))
    except KeyboardInterrupt:
        say("Interrupted: the test did not finish.")
        return 130
    finally:
        if run.worker:
            run.worker.stop()
        if run.tensorboard:
            run.tensorboard.kill()
            run.tensorboard.wait()
        shutil.rmtree(run.scratch, ignore_errors=True)
    if options.json:
        print(json.dumps(result, indent=2))
    return 0 if result["ok"] else 1


if __name__ == "__main__":
    sys.exit(main())
