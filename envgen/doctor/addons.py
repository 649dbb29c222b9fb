"""Judge the companions that a probed environment holds: by their imports, and by the table."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from envgen.base.versions import minor
from envgen.catalog.companions import companions
from envgen.catalog.packages import unmet_needs
from envgen.doctor.deductions import open_case
from envgen.doctor.installed import companion_modules
from envgen.doctor.judge import faults, finding
from envgen.doctor.matches import scan
from envgen.doctor.needs import Needs, Remedy
from envgen.doctor.probing import Probe
from envgen.doctor.remedy import remedy
from envgen.doctor.setup import Setup
from envgen.findings import Finding


def addon_findings(probe: Probe, setup: Setup) -> list[Finding]:
    """An error for one that does not import, and a warning for one that is known to fail later."""
    if probe.failed or not probe.tensorflow or setup.backend:
        return []
    packages = companion_modules(probe.records)
    broken = {packages[module]: log for module, log in probe.imports.items() if log}
    found = [_failed_import(name, log, probe, setup) for name, log in broken.items()]
    for name in (name for name in probe.packages if name in companions() and name not in broken):
        found += list(_against_the_table(name, probe, setup))[:1]
    for rule in unmet_needs(probe.packages):
        if not any(f"{rule.package}<" in each.fix for each in found):
            cause = f"With this {rule.package}, and without {rule.needs}, {rule.otherwise}."
            line, pin = (
                f"{rule.package} {probe.packages[rule.package]}",
                f"{rule.package}<{rule.since}",
            )
            found.append(finding("dependency-drift", "warning", [line], cause, _fix(pin, setup)))
    return list(dict.fromkeys(found))


def _failed_import(name: str, log: str, probe: Probe, setup: Setup) -> Finding:
    line = f"{name} {probe.packages[name]} does not load beside TensorFlow {probe.tensorflow}"
    case = open_case(scan([log]), setup, ())
    # The table, or the fact of the failure, decides where the words do not.
    known = next(iter(faults(case)), None) or next(_against_the_table(name, probe, setup), None)
    if known is None:
        cause = f"{name} fails as it is imported. Most likely it is for another TensorFlow."
        known = finding("addon-mismatch", "error", log.splitlines()[-1:], cause, _afresh(setup))
    return replace(known, severity="error", evidence=f"{line}\n{known.evidence}")


def _against_the_table(name: str, probe: Probe, setup: Setup) -> Iterator[Finding]:
    row, tensorflow = companions().get(name), probe.tensorflow or ""
    lines = [f"{name} {probe.packages[name]} and TensorFlow {tensorflow}"]
    if row is None:
        return
    if not SpecifierSet(row.tensorflow).contains(tensorflow, prereleases=True):
        yield finding("addon-mismatch", "warning", lines, f"{name} {row.why}.", _afresh(setup))
    for need in map(Requirement, row.needs_on(name, minor(tensorflow))):
        version = probe.packages.get(need.name)
        if not version or not need.specifier.contains(version, prereleases=True):
            code = {name: "addon-mismatch", "tf-keras": "keras-version"}.get(need.name)
            has = f"has {need.name} {version}" if version else "lacks it"
            cause = f"Beside this TensorFlow, {name} needs {need}, and this environment {has}."
            yield finding(
                code or "dependency-drift", "warning", lines, cause, _fix(str(need), setup)
            )


def _fix(pin: str, setup: Setup) -> Remedy:
    if setup.project:
        return remedy(setup, Needs(pin=pin))
    afresh = remedy(setup)
    afresh = replace(afresh, text=f"Or start afresh. {afresh.text}")
    return afresh.after(f'In the environment as it is:\n{setup.installer} "{pin}"')


def _afresh(setup: Setup) -> Remedy:
    free = replace(setup, tensorflow=None, python=None)
    return remedy(free).after("Use a TensorFlow that goes with it.")
