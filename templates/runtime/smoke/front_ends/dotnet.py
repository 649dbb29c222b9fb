"""The dotnet stage."""

import os
import re
import shutil
import sys

from ..core import BUNDLE, Failed, Skipped
from .shared import (
    compare_libraries,
    front_end_stage,
    last_lines,
    not_activated,
    run_program,
)

_BUILD_SECONDS = 1800
# NuGet's codes for a source that does not answer, and for having none.
_NO_NUGET = re.compile(r"error NU1(301|100)\b")


@front_end_stage("dotnet")
def check_dotnet(run, settings):
    dotnet, variables = shutil.which("dotnet"), not_activated(run)
    if not dotnet or not run_program([dotnet, "--list-sdks"], variables, BUNDLE, 60)[1].strip():
        raise Skipped("found no .NET SDK. Install version 6 or later, then run smoke_test.py again")
    launcher = [sys.executable, os.path.join(BUNDLE, "dotnet", "launch.py")]
    command = [*launcher, dotnet, _build_dotnet_test(run, dotnet, variables)]
    command += [] if run.devices else ["--allow-cpu"]
    command += ["--list-only"] if run.options.list_only else []
    status, output = run_program(command, variables, run.scratch, run.patience)
    said = dict(re.findall(r"(?m)^(cause|fix|tensorflow|gpus): (.*)$", output))
    if status != 0:
        cause = said.get("cause", "the C# smoke test ended with status {}".format(status))
        raise Failed(cause, said.get("fix", "give the log to envgen doctor"), last_lines(output))
    libraries = re.findall(r"(?m)^library: (.*)$", output)
    seen = {"version": said["tensorflow"], "gpus": int(said["gpus"]), "libraries": libraries}
    return compare_libraries(run, "TensorFlow.NET " + settings["binding"], seen)


def _build_dotnet_test(run, dotnet, variables):
    """In a copy, so that the bundle gets no bin and obj."""
    run.notice("Building the C# smoke test. The first time, NuGet downloads TensorFlow.")
    project, built = (os.path.join(run.scratch, name) for name in ("dotnet", "dotnet-built"))
    leftovers = shutil.ignore_patterns("bin", "obj")
    shutil.copytree(os.path.join(BUNDLE, "dotnet"), project, ignore=leftovers)
    command = [dotnet, "build", "--output", built, "-nodeReuse:false"]
    command.append("-p:UseSharedCompilation=false")  # Its server would outlive the test.
    status, output = run_program(command, variables, project, run.options.timeout or _BUILD_SECONDS)
    if _NO_NUGET.search(output):
        raise Skipped("NuGet is out of reach. Check `dotnet nuget list source`, then test again")
    if status != 0:
        errors = re.findall(r"error (\w+: .*?)(?: \[.*\])?\n", output) or ["see the log"]
        cause = "the C# smoke test does not build: " + errors[0]
        raise Failed(
            cause, "use .NET SDK 6 or later, and check NuGet's sources", last_lines(output)
        )
    return os.path.join(built, "SmokeTest.dll")
