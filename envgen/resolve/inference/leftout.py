"""Say which files the chosen environment will not run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from envgen.base.wording import listing
from envgen.catalog import names
from envgen.errors import NoFitError
from envgen.model.uses import UsedName
from envgen.project.adoption import Inferred
from envgen.project.inference.survey import CodeFile
from envgen.resolve.inference.ballot import Fault, Site
from envgen.resolve.inference.evidence import Evidence

_MOST_TOLD = 4
_MOST_NAMES = 2000


def python_2_faults(evidence: Evidence) -> list[Fault]:
    return [
        Fault(Site(file.path, str(file.python_2), file.standing), "is Python 2 code", "")
        for file in evidence.survey.code
        if file.python_2
    ]


def require_python_3(evidence: Evidence) -> None:
    old = [file for file in evidence.leading if file.python_2]
    if len(old) > len(evidence.leading) / 2:
        raise NoFitError(
            "this is Python 2 code, and envgen makes only Python 3 environments",
            details=[f"{file.python_2} runs only on Python 2." for file in old[:_MOST_TOLD]],
            hint="convert it first, for example with 2to3, "
            "or add --python 3.7 to make the environment that it will then need",
        )


def left_out(evidence: Evidence, faults: Iterable[Fault]) -> dict[str, Fault]:
    """The stray files that will not run, each with its first fault."""
    first = {fault.site.file: fault for fault in reversed(list(faults))}
    if all(file.path in first for file in evidence.leading):
        leading = {file.path for file in evidence.leading}
        first = {path: fault for path, fault in first.items() if path not in leading}
    return {path: first[path] for path in sorted(first) if not first[path].site.standing.is_main}


def told(files: dict[str, Fault]) -> Iterator[Inferred]:
    """One line for each file, or for each folder where they are many."""
    groups: dict[str, list[Fault]] = {}
    for path, fault in files.items():
        groups.setdefault(path if len(files) <= _MOST_TOLD else path.split("/")[0], []).append(
            fault
        )
    for name, faults in groups.items():
        value = faults[0].site.file if len(faults) == 1 else f"{len(faults)} files of {name}/"
        yield Inferred("Left out", value, faults[0].site.where, faults[0].what)


def warnings(faults: Sequence[Fault], skipped: Iterable[str]) -> Iterator[str]:
    """Of the files that stay in, and may still fail."""
    first = {fault.site.file: fault for fault in reversed(faults)}
    kept = [first[path] for path in sorted(first.keys() - set(skipped))]
    for fault in kept[:_MOST_TOLD]:
        yield f"{fault.site.where} {fault.what}" + (f": {fault.why}." if fault.why else ".")
    if others := [fault.site.file for fault in kept[_MOST_TOLD:]]:
        yield f"{some(others)} may fail here too."


def some(items: Sequence[str]) -> str:
    if len(items) <= _MOST_TOLD + 1:
        return listing(items)
    return listing([*items[:_MOST_TOLD], f"{len(items) - _MOST_TOLD} more"])


def used_names(files: Sequence[CodeFile]) -> tuple[UsedName, ...]:
    """For the smoke test: each name once, at its first place in the weightiest file."""
    found: dict[str, UsedName] = {}
    for file in files:
        for use, place in file.uses:
            if use.name not in found and (name := names.checkable(use)):
                found.setdefault(name, UsedName(name, place.part, place.line))
    return tuple(sorted(list(found.values())[:_MOST_NAMES]))
