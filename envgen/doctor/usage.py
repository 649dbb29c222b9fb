"""Code or a saved model that the installed versions do not serve, by the table of names."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from envgen.catalog import names
from envgen.doctor.case import Case
from envgen.doctor.failure import code_at
from envgen.doctor.inferring import versions_for
from envgen.doctor.matches import Mark
from envgen.doctor.needs import Needs
from envgen.doctor.project import Project
from envgen.errors import EnvgenError
from envgen.project.models import is_model, read_model
from envgen.pycode.facts import Use
from envgen.pycode.signs import signs

_OF_THE_STACK = ("tensorflow", "keras", "tf-keras")
# Messages name a module by its inner path, as tensorflow._api.v2.train for tf.train.
_INNER_PATH = re.compile(r"_core(?=\.)|\._api\.v\d|\.api(?:\._v\d\.keras)?(?=\.)")
_WORDS = re.compile(r"""["']([^"'\n]+)["']|(\S+)""")


def read_usage(case: Case) -> None:
    project = case.setup.project
    if project and (_unserved_line(case, project) or _unserved_model(case, project)):
        return
    for use, line in _named_in_the_error(case):
        library, serving = names.library_of(use), names.serving(use)
        if library and serving and library not in _OF_THE_STACK:
            _call_for_library(case, use, line)


def _unserved_line(case: Case, project: Project) -> bool:
    """Whatever the error's words, the table knows what the failing statement cannot do here."""
    for frame in reversed(case.failure.own):
        whole, statement = code_at(frame) or (None, None)
        misleading = names.misleading_signs(whole.uses if whole else ())
        for use in statement.uses if statement else ():
            why = names.objection(use, project.versions) if use.sign not in misleading else None
            is_its_cause = frame == case.failure.own[-1] or bool(use.sign)
            if not why or not is_its_cause or not names.serving(use):
                continue
            case.details["usage"] = f"{frame} uses {names.label(use)}: {why}."
            if names.library_of(use) not in _OF_THE_STACK:
                # An old library seldom fits a new TensorFlow, so the two move in one step.
                is_stack_wrong = _has_unserved_stack_use(case, project)
                stack = versions_for(project, case.failure.files) if is_stack_wrong else None
                _call_for_library(case, use, case.failure.error, stack)
                return True
            is_keras = "keras" in use.name or "keras" in why.lower()
            mark = "keras-use-unserved" if is_keras else "tensorflow-use-unserved"
            needs = versions_for(project, case.failure.files) or _serving(use)
            case.call_for(mark, case.failure.error, needs)
            return True
    return False


def _has_unserved_stack_use(case: Case, project: Project) -> bool:
    files = (found[0] for frame in case.failure.own if (found := code_at(frame)))
    uses = (use for code in files for use in code.uses if names.checkable(use))
    return any(
        names.library_of(use) in _OF_THE_STACK and names.objection(use, project.versions)
        for use in uses
    )


def _unserved_model(case: Case, project: Project) -> bool:
    for path in _models_named(case) if "loading-model" in case.marks else ():
        try:
            model = read_model(path)
        except EnvgenError:
            continue
        why = model.objection(project.versions)
        if model.pythons and project.locked.summary.python not in model.pythons:
            why = "its Lambda layer holds the bytecode of another Python"
        if why and (needs := versions_for(project, [path])):
            case.details["usage"] = f"{path.name} was saved by {model.saved_by}: {why}."
            case.call_for("model-unserved", case.failure.error, needs)
            return True
    return False


def _models_named(case: Case) -> Iterator[Path]:
    """In the command, the error or the failing files."""
    texts = [each.read_text("utf-8", "replace") for each in reversed(case.failure.files)]
    found = (a or b for text in (case.failure.error, *texts) for a, b in _WORDS.findall(text))
    words = [*(word.rpartition("=")[2] for word in case.command), *found]
    for word in dict.fromkeys(words):
        if word.isprintable() and len(word) < 200 and Path(word).exists() and is_model(Path(word)):
            yield Path(word)


def _serving(use: Use) -> Needs:
    releases = names.serving(use)[::-1]
    if names.library_of(use) == "tensorflow":
        return Needs(releases)
    return Needs(keys=(("keras", releases[0]),))


def _call_for_library(case: Case, use: Use, line: str, stack: Needs | None = None) -> None:
    library = names.library_of(use) or ""
    if specifier := names.specifier(library, names.serving(use)):
        limit = f"{library}{specifier}"
        case.details.setdefault("usage", f"The code uses {names.label(use)}, which needs {limit}.")
        mark = "numpy-use-unserved" if library == "numpy" else "library-use-unserved"
        case.call_for(mark, line, replace(stack or Needs(), add=(limit,)))


def _named_in_the_error(case: Case) -> Iterator[tuple[Use, str]]:
    if seen := case.marks.get("lacking", Mark()).latest:
        name = ".".join(filter(None, (seen.values["module"], seen.values.get("name"))))
        if "." in name and names.versions_with(name := _INNER_PATH.sub("", name)):
            yield Use(name), seen.line
    if seen := case.marks.get("lacking-in-a-table", Mark()).latest:
        rows = (row for row in signs().by_id.values() if row.library == "pandas")
        for row in (row for row in rows if seen.values["name"] in row.attributes):
            yield replace(Use("pandas"), sign=row.id), seen.line
