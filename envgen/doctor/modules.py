"""A module that is not there, or is not the one that was meant."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from envgen.base.versions import at_least, minor
from envgen.catalog.imports import import_facts
from envgen.catalog.load import load_catalog
from envgen.catalog.stacks import BACKENDS, TENSORFLOW
from envgen.doctor.case import Case
from envgen.doctor.failure import code_at
from envgen.doctor.inferring import is_the_projects, package_for
from envgen.doctor.matches import Mark
from envgen.doctor.needs import Needs
from envgen.doctor.signatures import native_package, own_modules

# The last Python to have the modules that later ones dropped.
_LAST_WITH_OLD_MODULES = "3.11"


def read_modules(case: Case) -> None:
    lacking = case.marks.get("lacking", Mark()).latest
    module = lacking.values["module"] if lacking else ""
    if lacking and not _is_shadowed(case, module.partition(".")[0], lacking.line):
        is_whole = "name" not in lacking.values
        if is_whole and ("." not in module or module in import_facts().packages):
            _missing(case, module, lacking.line)
    _native(case)


def _is_shadowed(case: Case, module: str, line: str) -> bool:
    facts = import_facts()
    if not (module in own_modules() or module in facts.standard or facts.package_of(module)):
        return False
    named = case.marks.get("own-file", Mark()).values("stem")
    beside = (Path(frame.file).with_name(f"{module}.py") for frame in case.failure.own[:1])
    if module in named or (case.setup.project and any(map(Path.is_file, beside))):
        case.details["own_module"] = module
        case.note("module-shadowed", line)
    return "module-shadowed" in case.marks


def _missing(case: Case, module: str, line: str) -> None:
    facts, setup = import_facts(), case.setup
    case.details["module"] = module
    if module == "keras" and (keras := _keras_apart(setup.tensorflow)):
        case.call_for("keras-apart", line, Needs((setup.tensorflow or "",), (("keras", keras),)))
    elif module in BACKENDS and module != TENSORFLOW and "keras-back-end" in case.marks:
        case.call_for("back-end-missing", line, Needs(keys=(("backend", module),)))
    elif module in facts.once_standard:
        case.call_for("module-dropped", line, Needs(keys=(("python", _LAST_WITH_OLD_MODULES),)))
    elif module in facts.only_in_python_2:
        case.note("module-of-python-2", line)
    elif package := _provider(case, module):
        case.details["provider"] = package
        added = tuple(dict.fromkeys((package, *_imported_next(case))))
        case.call_for("package-missing", line, Needs(add=added))
    elif module not in own_modules() and module not in facts.standard and module[0] != "_":
        case.note("module-unknown", line)


def _provider(case: Case, module: str) -> str | None:
    package, project, files = (
        import_facts().package_of(module),
        case.setup.project,
        case.failure.files,
    )
    if not project or not files or not case.failure.ends_in_own or module in own_modules():
        return package
    if is_the_projects(files[-1], module):
        return None
    # The project may take even a well-known module from a fork.
    return package_for(project, files[-1], module, None if package else case.index) or package


def _keras_apart(tensorflow: str | None) -> str | None:
    """The Keras to install beside a TensorFlow that brings no package of that name."""
    if not tensorflow or at_least(tensorflow, "2.5"):
        return None
    kerases = (k for s in load_catalog().stacks if s.minor == minor(tensorflow) for k in s.keras)
    return next((keras.version for keras in kerases if keras.package), None)


def _imported_next(case: Case) -> Iterator[str]:
    """The other packages that the failing file cannot start without, which saves a run for each."""
    if not case.setup.project or not case.failure.own:
        return
    frame = case.failure.own[-1]
    whole, _ = code_at(frame) or (None, None)
    for each in whole.imports if whole else ():
        is_next = each.at_once and not each.optional and not each.level and each.line > frame.line
        is_own = any(Path(frame.file).with_name(each.top + end).exists() for end in ("", ".py"))
        package = import_facts().package_of(each.module)
        if is_next and not is_own and package and package not in import_facts().frameworks:
            yield package


def _native(case: Case) -> None:
    if seen := case.marks.get("native-missing", Mark()).latest:
        name = seen.values["native"]
        if package := native_package(name):
            case.details |= {"native": name, "native_package": package}
            case.call_for("native-known", seen.line, Needs(add=(f"conda:{package}",)))
