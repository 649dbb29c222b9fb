"""Is a bundle current, untouched and consistent?"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from envgen.base.joining import embedded_data
from envgen.base.wording import quoted
from envgen.bundle.adopted import Adopted, text_digest
from envgen.bundle.finding import RECORD, command_for
from envgen.bundle.record import LockedTarget, Record, file_digest, normal_form, odd_part, read_file
from envgen.bundle.requirements import is_listed
from envgen.bundle.runtime import is_current_hook
from envgen.catalog.platforms import Platform
from envgen.findings import Finding
from envgen.model.lock import PipPackage
from envgen.target.dependency import FromPath
from envgen.target.spec import Spec

_PIP_PIN = re.compile(r"(?m)^(?!envgen-hook)([\w.-]+)==([^\s;\\]+)")
_CONDA_PIN = re.compile(r"(?m)^ *- ([\w.-]+)=+([^=\s]+)")
_CONDA_LOCK_PIN = re.compile(
    r"(?m)^- name: '?([^'\n]+)'?\n +version: '?([^'\n]+)'?\n +manager: (\w+)"
)


def target_findings(
    specs: Sequence[Spec], same_tensorflow: bool, record: Record, fix: str = ""
) -> list[Finding]:
    declared = {spec.label: normal_form(spec) for spec in specs}
    # Read again by this envgen, so that a new spelling of a card is not taken for an edit.
    locked = {target.label: normal_form(target.spec) for target in record.targets}
    edits = [
        edit
        for label in dict.fromkeys([*declared, *locked])
        for edit in _edits(label, locked.get(label), declared.get(label))
    ]
    if len(specs) > 1 and same_tensorflow != record.same_tensorflow:
        edits.append(f"same-tensorflow is now {str(same_tensorflow).lower()}")
    cause = "envgen.yml was edited after it was locked"
    return [Finding("target-changed", "error", edit, cause, fix) for edit in edits]


def _edits(
    label: str | None, old: Mapping[str, Any] | None, new: Mapping[str, Any] | None
) -> Iterator[str]:
    if old is None or new is None:
        name = f"target {label}" if label else "the unnamed target"
        yield f"{name} was {'added' if old is None else 'removed'}"
        return
    for key in dict.fromkeys([*old, *new]):
        if old.get(key) != new.get(key):
            where = f"{label}: {key}" if label else key
            yield f"{where} was {_shown(old.get(key))} and is now {_shown(new.get(key))}"


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{n} ({i['url']}: {_shown(i['packages'])})" for n, i in value.items())
    return ", ".join(value) if isinstance(value, list) else str(value or "unset")


def file_findings(bundle: Path, record: Record, fix: str = "") -> list[Finding]:
    findings = []
    for path, expected in record.files.items():
        found = file_digest(bundle, path)
        if odd := odd_part(bundle, path):
            cause = "a link or a special file stands where envgen wrote its own"
            findings.append(Finding("file-edited", "error", odd, cause, f"remove it, then {fix}"))
        elif found is None:
            findings.append(Finding("file-missing", "error", path, "a generated file is gone", fix))
        elif found != expected:
            cause = "a generated file was edited; changes belong in envgen.yml"
            findings.append(Finding("file-edited", "error", path, cause, fix))
    return list(dict.fromkeys(findings))


def adopted_findings(bundle: Path, record: Record) -> list[Finding]:
    """A file that is gone is no fault: envgen.yml may have taken its place."""
    cause = "this file has changed since `make --from` read it"
    return [
        Finding("adopted-changed", "error", _from_here(bundle, path), cause, _again(bundle, each))
        for each in record.adopted
        for path, expected in each.files.items()
        if text_digest(bundle / path) not in (expected, None)
    ]


def source_findings(
    bundle: Path, record: Record, has_changed: Callable[[PipPackage, Path, Platform], bool]
) -> list[Finding]:
    """`has_changed` reads a local package, which is the solver's work."""
    findings = []
    for target in record.targets:
        for package in target.lock.pip:
            if not isinstance(package.source, FromPath):
                continue
            place = _from_here(bundle, package.source.path)
            if not (bundle / package.source.path).exists():
                cause = f"{package.name} comes from here, and it is gone"
                fix = "put it back, or correct its path under add: in envgen.yml"
                findings.append(Finding("source-missing", "error", place, cause, fix))
            elif has_changed(package, bundle, target.platform):
                what = "file" if package.files else "version or the needs"
                cause = f"the {what} of {package.name} changed after it was locked"
                fix = command_for("make", bundle)
                findings.append(Finding("source-changed", "error", place, cause, fix))
    return list(dict.fromkeys(findings))


def _again(bundle: Path, adopted: Adopted) -> str:
    options = {
        "--target": [adopted.target] if adopted.target else [],
        "--from": [_from_here(bundle, path) for path in adopted.given or adopted.files],
        "--extra": adopted.extras,
        "--group": adopted.groups,
    }
    given = (f"{option} {quoted(value)}" for option, values in options.items() for value in values)
    return command_for("make", bundle, *given)


def _from_here(bundle: Path, path: str) -> str:
    place = (bundle / path).resolve()
    return os.path.relpath(place) if place.anchor == Path.cwd().anchor else str(place)


def old_hook_findings(bundle: Path, record: Record) -> list[Finding]:
    wheels = filter(None, map(record.hook_wheel, record.targets))
    cause = "another envgen wrote this hook; this one's hook and smoke test may have fixes"
    return [
        Finding("old-hook", "info", path, cause, f"envgen update {quoted(bundle)} --refresh")
        for path in wheels
        # One that was edited or is gone has a finding of its own.
        if file_digest(bundle, path) == record.files[path] and not is_current_hook(bundle / path)
    ]


def agreement_findings(bundle: Path, record: Record, fix: str = "") -> list[Finding]:
    """A merge can leave files that each pin something else."""
    cause = "the bundle's files do not pin the same packages"
    findings = [
        Finding("files-disagree", "error", evidence, cause, fix)
        for target in record.targets
        for evidence in _disagreements(target, bundle)
    ]
    is_intact = record.is_intact
    if is_intact is None and not findings and not file_findings(bundle, record):
        is_intact = all(_is_echoed(target, target.folder(bundle)) for target in record.targets)
    if is_intact is False:
        cause = "the record was edited; changes belong in envgen.yml"
        findings.append(Finding("file-edited", "error", RECORD, cause, fix))
    return findings


def _is_echoed(target: LockedTarget, folder: Path) -> bool:
    """For a record with no digest of its own: do the generated files say what it says?"""
    names = ("requirements.txt", "conda-lock.yml", "smoke_test.py")
    pip, conda, smoke = ((folder / name).read_text("utf-8-sig") for name in names)
    expected, summary = embedded_data(smoke), target.summary.to_json()
    stated = [value for p in target.lock.conda for value in (p.md5, p.sha256 or "", p.subdir)]
    return (
        all(f"sha256:{file.sha256}" in pip for p in target.lock.pip for file in p.files)
        and all(value in conda for value in stated)
        and all(f"/{p.file}" in unquote(conda) for p in target.lock.conda)
        and all(expected[key] == value for key, value in summary.items() if key in expected)
    )


def _disagreements(target: LockedTarget, bundle: Path) -> Iterator[str]:
    lock = target.lock
    rest = {package.name: package.version for package in lock.pip_after_conda}
    usual = {package.name: package.version for package in lock.pip if is_listed(package)}
    both = {
        **{f"{name} (conda)": version for name, version in lock.conda_versions.items()},
        **{f"{name} (pip)": version for name, version in rest.items()},
    }
    for name, pattern, expected in (
        ("requirements.txt", _PIP_PIN, usual),
        ("requirements-conda.txt", _PIP_PIN, {n: v for n, v in usual.items() if n in rest}),
        ("environment.yml", _CONDA_PIN, lock.conda_versions),
        ("conda-lock.yml", _CONDA_LOCK_PIN, both),
    ):
        path = target.path_of(name)
        if (content := read_file(bundle, path)) is None:
            continue
        text = content.decode(errors="replace").replace("\r\n", "\n")
        found = {
            f"{package} ({manager[0]})" if manager else package: version
            for package, version, *manager in pattern.findall(text)
        }
        differing = sorted(p for p in {*found, *expected} if found.get(p) != expected.get(p))
        if differing:
            first, more = differing[0], len(differing) - 1
            yield (
                f"{first} is {found.get(first, 'absent')} in {path} and "
                f"{expected.get(first, 'absent')} in {RECORD}"
            ) + (f", and {more} more differ" if more else "")
