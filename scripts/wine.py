"""Run Windows programs and bundles under Wine.

It proves that files are found and loaded. It is not real Windows, and it has no GPU.
Usage: python -m scripts.wine BUNDLE
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from envgen.base import process
from envgen.base.network import read_network
from envgen.base.uv import UV
from envgen.bundle.record import LockedTarget, read_record
from envgen.catalog.platforms import platform_of
from envgen.errors import EnvgenError, InputError, ToolError
from envgen.solve.conda import CondaRequest, install_conda, solve_conda
from scripts import standin

Report = dict[str, Any]

# No offers to download Mono or Gecko, no crash dialog, and the environment's own C runtime.
# No WMI either: Python 3.12 and later query it through a function that Wine lacks.
_OVERRIDES = "mscoree=;mshtml=;winedbg.exe=d;winemenubuilder.exe=d;ucrtbase=n,b;wbemprox=d"
# Wine's services keep the pipes that they start with open, so a reader would wait for ever.
_DETACHED = ("sh", "-c", 'exec "$@" </dev/null >/dev/null 2>&1', "sh")
_STAGE_SECONDS = 900


def windows_path(path: Path) -> str:
    """Wine shows this machine's root as drive Z."""
    return "Z:" + str(path.absolute()).replace("/", "\\")


@dataclass(frozen=True)
class Wine:
    """A Wine prefix whose server is running. `started` makes one."""

    prefix: Path

    @property
    def variables(self) -> process.Variables:
        return {
            **{name: None for name in os.environ if name.startswith("PYTHON")},
            "WINEPREFIX": str(self.prefix),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": _OVERRIDES,
            "WINEPATH": None,
            "DISPLAY": None,
            # Wine reads file names and arguments in this locale's encoding.
            "LC_ALL": "C.UTF-8",
        }

    def run(
        self,
        command: process.Command,
        *,
        path: Sequence[Path] = (),
        env: process.Variables | None = None,
        cwd: Path | None = None,
        stdin: str = "",
        timeout: float = 2 * _STAGE_SECONDS,
        wrapper: process.Command = (),
    ) -> process.Result:
        """Run a Windows program with `path` first on its PATH. Paths become Windows paths."""
        parts = [windows_path(part) if isinstance(part, Path) else part for part in command]
        search = ";".join(map(windows_path, path)) or None
        variables = {**self.variables, "WINEPATH": search, **(env or {})}
        line = [*wrapper, "wine", *parts]
        return process.run(line, env=variables, cwd=cwd, stdin=stdin, timeout=timeout)

    def smoke_test(
        self,
        bundle: Path,
        environment: Path,
        *options: str,
        path: Sequence[Path] = (),
        env: process.Variables | None = None,
    ) -> Report:
        script, python = bundle / "smoke_test.py", environment / "python.exe"
        options = ("--json", "--timeout", str(_STAGE_SECONDS), *options)
        result = self.run([python, script, *options], path=path, env=env)
        try:
            return dict(json.loads(result.stdout))
        except ValueError as error:
            raise ToolError(
                "the smoke test gave no report under Wine", details=result.tail()
            ) from error

    def allow_rust_programs(self) -> None:
        """Add the system library without which uv, rattler and cryptography do not start."""
        library = self.prefix / "drive_c/windows/system32/bcryptprimitives.dll"
        if not library.exists():
            compile_c(Path(__file__).with_name("wine_random.c"), library)

    def stop(self) -> None:
        """End this prefix's programs and its server, and no other prefix's."""
        for option in ("--kill", "--wait"):
            process.run(["wineserver", option], env=self.variables, timeout=60)


@contextmanager
def started(prefix: Path) -> Iterator[Wine]:
    """Wine posing as Windows 10. A prefix that is already there is reused."""
    if not (shutil.which("wine") and shutil.which("wineserver")):
        raise ToolError("Wine is not installed", hint="install Debian's wine and wine64")
    wine = Wine(prefix.absolute())
    prefix.mkdir(parents=True, exist_ok=True)
    steps = [["wineserver", "-p"], ["wine", "wineboot", "-i"], ["wine", "winecfg", "-v", "win10"]]
    try:
        for step in steps:
            if not process.run([*_DETACHED, *step], env=wine.variables, timeout=600).ok:
                raise ToolError(
                    f"`{' '.join(step)}` failed in {prefix}",
                    hint="check that no other run is using that folder",
                )
        yield wine
    finally:
        wine.stop()


def compile_c(source: Path, output: Path) -> Path:
    """Build a Windows program or DLL, as the name of `output` says."""
    output.parent.mkdir(parents=True, exist_ok=True)
    shared = ["-shared"] if output.suffix == ".dll" else []
    result = process.run(["x86_64-w64-mingw32-gcc", *shared, "-Wall", "-o", output, source])
    if not result.ok:
        raise ToolError(f"cannot compile {source.name}", details=result.tail())
    return output


def install_python(environment: Path, version: str, requirements: Sequence[str] = ()) -> Path:
    """conda-forge's Python for Windows with some pip packages. Returns its python.exe."""
    network = read_network()
    layer = solve_conda(CondaRequest(platform_of("windows"), (f"python {version}.*",)), network)
    install_conda(layer.packages, platform_of("windows"), environment, network, link_scripts=False)
    if requirements:
        install_wheels(environment, version, requirements)
    return environment / "python.exe"


def windows_target(bundle: Path) -> LockedTarget:
    record = read_record(bundle)
    for target in record.targets if record else ():
        if target.spec.platform == "windows":
            return target
    raise InputError(
        f"{bundle} is not a bundle for Windows", hint="make one with `envgen make --os windows`"
    )


def install_bundle(bundle: Path, environment: Path) -> None:
    """Both layers of a Windows bundle, from its hashed files, with this machine's tools."""
    target, network = windows_target(bundle), read_network()
    install_conda(
        target.lock.conda, platform_of("windows"), environment, network, link_scripts=False
    )
    (environment / "conda-meta" / "history").touch()
    requirements = target.folder(bundle) / "requirements-conda.txt"
    options = ["--no-deps", "--require-hashes", "-r", requirements.name]
    install_wheels(environment, target.summary.python, options, cwd=requirements.parent)


def install_wheels(
    environment: Path, python: str, arguments: Sequence[str], cwd: Path | None = None
) -> None:
    """`uv pip install` into a Windows conda environment. Console scripts get no .exe."""
    command = [UV, "pip", "install", "--no-config", f"--python={sys.executable}"]
    command += ["--python-platform=x86_64-pc-windows-msvc", f"--python-version={python}.9"]
    command += [f"--target={environment.absolute() / 'Lib' / 'site-packages'}", *arguments]
    # As on a laptop with no compiler, source code gives a wheel only if it can do without one.
    variables = {"UV_HTTP_TIMEOUT": "180", "CC": "false", **read_network().uv_variables()}
    result = process.run(command, cwd=cwd, env=variables)
    if not result.ok:
        raise ToolError("cannot install the Windows wheels", details=result.tail())


def try_bundle(bundle: Path, work: Path) -> tuple[Report, Report]:
    """The smoke test's reports: on the CPU with no driver, then up to the stand-in's listing."""
    target, environment = windows_target(bundle), work / "env"
    install_bundle(bundle, environment)
    driver, folder = standin.build(work / "driver", windows=True), target.folder(bundle)
    card = next((card for card in target.summary.cards if card.usable), None)
    with started(work / "prefix") as wine:
        wine.allow_rust_programs()
        on_cpu = wine.smoke_test(folder, environment, *(["--allow-cpu"] if card else []))
        if card is None:
            return on_cpu, on_cpu
        posing = {"STANDIN_GPU": card.name, "STANDIN_CC": str(card.compute_capability)}
        until = ("--until", "device")
        return on_cpu, wine.smoke_test(folder, environment, *until, path=[driver], env=posing)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    bundle = parser.parse_args().bundle
    with tempfile.TemporaryDirectory(prefix="envgen-wine-") as work:
        reports = try_bundle(bundle, Path(work))
    for title, report in zip(("With no driver", "With the stand-in driver"), reports, strict=True):
        print(f"{title}, under Wine:")
        for stage in report["stages"]:
            print(f"  {stage['status']:8}{stage['name']:12}{stage['detail']}")
    return 0 if all(report["ok"] for report in reports) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EnvgenError as error:
        sys.exit("\n  ".join([f"error: {error}", *error.details]))
