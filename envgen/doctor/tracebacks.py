"""Which package failed inside which, whatever the words: the shape of a traceback tells."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet

from envgen.base.versions import at_least
from envgen.catalog.companions import companions, is_named_after_tensorflow, pairings
from envgen.doctor.case import Case
from envgen.doctor.matches import Mark, Sighting
from envgen.doctor.signatures import launchers, own_modules, package_of

# Frames further before an error than this belong to another traceback.
_LONGEST_TRACEBACK = 20_000
_KERASES = ("keras", "tf_keras")
# These have signatures of their own.
_KNOWN_APART = ("numpy", "google", "spyder_kernels", "pkg_resources", "distutils", "ml_dtypes")


@dataclass(frozen=True)
class _Error:
    seen: Sighting
    position: int
    # The modules that it passed through, the outermost first.
    frames: tuple[str, ...]

    @property
    def module(self) -> str:
        return self.seen.values["module"].lower()

    @property
    def part(self) -> str:
        return ".".join(filter(None, (self.seen.values["module"], self.seen.values.get("name"))))


def read_tracebacks(case: Case) -> None:
    _named_addon(case)
    _compiled_addon(case)
    if error := _last(case, "lacking"):
        _lacking(case, error)
    elif (error := _last(case, "error-line")) and error.frames:
        _inside_a_dependency(case, error)
    if (error := _last(case, "error-line")) and error.frames:
        case.details["failing"] = package_of(error.frames[-1])
        if "package" not in case.details and (addon := _addon_in(error.frames)):
            _blame(case, addon, is_certain=False)
    if "package" not in case.details:
        case.details |= {
            "no_package": "A package was built for another TensorFlow. The log does not say which."
        }


def _last(case: Case, name: str) -> _Error | None:
    mark = case.marks.get(name, Mark())
    if not mark.sightings:
        return None
    key = max(mark.positions, key=mark.positions.__getitem__)
    position, frames = mark.positions[key], case.marks.get("frame", Mark())
    near = {k: at for k, at in frames.positions.items() if 0 < position - at < _LONGEST_TRACEBACK}
    modules = (_module_of(frames.sightings[k]) for k in sorted(near, key=near.__getitem__))
    return _Error(mark.sightings[key], position, tuple(m for m in modules if m not in launchers()))


def _module_of(frame: Sighting) -> str:
    return (frame.values.get("package") or f"tensorflow_{frame.values['suffix']}").lower()


def _is_kin(module: str) -> bool:
    return module in (*own_modules(), "tensorboard") or is_named_after_tensorflow(
        package_of(module)
    )


def _addon_in(frames: tuple[str, ...]) -> str | None:
    """The innermost package that is known to be built on TensorFlow."""
    others = (module for module in reversed(frames) if module not in own_modules())
    return next((m for m in others if is_named_after_tensorflow(package_of(m))), None)


def _blame(case: Case, module: str, *, is_certain: bool = True) -> None:
    """The new environment needs this package, and the table may know which release."""
    package, tensorflow = package_of(module.lower()), case.setup.tensorflow
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", package):
        return
    case.setup = replace(case.setup, add=tuple(dict.fromkeys((package, *case.setup.add))))
    case.details["package"] = package
    if not is_certain:
        return
    row = companions().get(package)
    if row and row.why:
        case.details["addon_limit"] = f"{package} {row.why}."
    elif row and row.same_minor:
        case.details["addon_limit"] = f"{package} must have TensorFlow's own first two numbers."
    tried = [
        p for p in pairings() if (p.package, p.tensorflow, p.failure) == (package, tensorflow, "")
    ]
    if row and row.same_minor and tensorflow and f"{tensorflow}.0" in SpecifierSet(row.tensorflow):
        case.details["addon_pin"] = f"{package}=={tensorflow}.*"
    elif tried and tensorflow and not (row and row.keras_2 and at_least(tensorflow, "2.16")):
        case.details["addon_pin"] = f"{package}=={tried[-1].version}"


def _named_addon(case: Case) -> None:
    for name in case.marks.get("addon", Mark()).values("addon")[:1]:
        _blame(case, name)


def _compiled_addon(case: Case) -> None:
    error = _last(case, "tensorflow-symbol")
    if not error:
        return
    files = case.marks.get("compiled-file", Mark())
    before = {key: at for key, at in files.positions.items() if at < error.position}
    nearest = [_module_of(files.sightings[max(before, key=before.__getitem__)])] if before else []
    others = [
        m
        for m in (*nearest, *error.frames[::-1])
        if m not in (*own_modules(), "tensorflow-plugins")
    ]
    # TensorFlow's own files lack a symbol when two of its builds are mixed.
    if nearest and nearest[0] in own_modules():
        return
    case.marks["addon-symbol"] = Mark.of([error.seen.line], error.position)
    if others and "package" not in case.details:
        _blame(case, others[0])


def _lacking(case: Case, error: _Error) -> None:
    provider = error.module.partition(".")[0]
    outside = [module for module in error.frames if module != provider]
    case.details["part"], mark = error.part, Mark.of([error.seen.line], error.position)
    is_whole = provider == error.module and "name" not in error.seen.values
    if provider in own_modules():
        importer = error.frames[-1] if error.frames else provider
        if is_whole or error.part.endswith("__version__"):
            return
        if importer not in own_modules():
            is_keras = provider in _KERASES or ".keras" in error.module
            row = companions().get(package_of(importer))
            _blame(case, importer)
            case.marks[
                "addon-for-another"
                if is_keras and row and "<" in row.tensorflow
                else "addon-lacks-part"
            ] = mark
        elif provider not in _KERASES and importer not in _KERASES and ".keras" not in error.module:
            case.marks["parts-disagree" if error.frames else "part-removed"] = mark
    elif provider not in _KNOWN_APART and outside and any(map(_is_kin, outside)):
        is_standard = provider in sys.stdlib_module_names
        dependency = "Python" if is_standard else package_of(provider)
        case.details |= {"dependency": dependency, "importer": package_of(outside[-1])}
        case.marks["dependency-lacks-part"] = mark
        if is_standard:
            case.setup = replace(case.setup, python=None)


def _inside_a_dependency(case: Case, error: _Error) -> None:
    """While TensorFlow or its kin was being imported, and not in any use of them."""
    *outer, inner = error.frames
    kin = [module for module in outer if _is_kin(module)]
    starts = "importing" in case.marks and not {"gpu-works", "trained"} & {*case.marks}
    if kin and starts and not _is_kin(inner) and inner not in _KNOWN_APART:
        case.details |= {"dependency": package_of(inner), "importer": package_of(kin[-1])}
        case.marks["error-in-dependency"] = Mark.of([error.seen.line], error.position)
