"""Whether given versions of TensorFlow, Keras and the scientific libraries serve a use.

What the tables cannot judge never rules a version out.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from packaging.specifiers import SpecifierSet

from envgen.base.versions import in_series, minor, numbers
from envgen.catalog.nametables import ROOTS, Spans, name_table, release_days
from envgen.catalog.stacks import Keras
from envgen.catalog.tensorflow1 import tensorflow_1
from envgen.pycode.facts import Use
from envgen.pycode.signs import Sign, keras_root, signs

# Each module's distribution, and its name in a sentence.
_LIBRARIES = {
    "tensorflow": ("tensorflow", "TensorFlow"),
    "keras": ("keras", "Keras"),
    "tf_keras": ("tf-keras", "tf-keras"),
    "numpy": ("numpy", "NumPy"),
    "scipy": ("scipy", "SciPy"),
    "pandas": ("pandas", "pandas"),
    "sklearn": ("scikit-learn", "scikit-learn"),
    "PIL": ("pillow", "Pillow"),
}
_SHORT = {"tensorflow": "tf", "numpy": "np", "pandas": "pd"}
_TF_KERAS = "tensorflow.keras"
_FIRST_WITH_KERAS_3 = (2, 16)
# The TensorFlow minors whose tf.keras the package keras 2.4 passes on.
_UNDER_KERAS_2_4 = ("2.2", "2.3", "2.4")


@dataclass(frozen=True)
class Versions:
    """What an environment has. A library that is left out is not judged."""

    tensorflow: str | None = None
    # Its version may be a series, such as "3". Any release that it accepts may then serve.
    keras: Keras | None = None
    # By distribution. Beside tf-keras, "keras" gives the version of Keras 3.
    others: Mapping[str, str] = field(default_factory=dict, hash=False)
    # Whether `tensorflow-api: 1` stands between the code and this TensorFlow.
    has_api_1: bool = False

    def of(self, root: str) -> tuple[str, ...]:
        """What the module of this name may be, on the scale of its table."""
        if root == "tensorflow":
            return (self.tensorflow,) if self.tensorflow else ()
        if root in ("keras", "tf_keras"):
            return self._standalone(root)
        if keras_root(root):
            return self._in_tensorflow()
        version = self.others.get(_LIBRARIES[root][0])
        return (version,) if version else ()

    def lacks(self, root: str) -> bool:
        """Whether the stack has no module of this name at all."""
        if self.keras is None or root not in ("keras", "tf_keras"):
            return False
        return not self._standalone(root)

    def _standalone(self, root: str) -> tuple[str, ...]:
        if self.keras and self.keras.module == root:
            return _releases_of(self.keras)
        if known := self.others.get(_LIBRARIES[root][0]):
            return (known,)
        if root == "keras" and self.keras and self.keras.package == "tf-keras":
            return _releases_of(Keras("3", "keras"))
        # TensorFlow 2.5 brings a nightly build of keras that it does not use itself.
        return ("2.5",) if root == "keras" and in_series(self.tensorflow or "", "2.5") else ()

    def _in_tensorflow(self) -> tuple[str, ...]:
        if self.tensorflow is None:
            return ()
        if numbers(self.tensorflow) < _FIRST_WITH_KERAS_3:
            return (self.tensorflow,)
        return _releases_of(self.keras) if self.keras else (self.tensorflow, *_every_keras_3())


def objection(use: Use, versions: Versions) -> str | None:
    """Why these versions do not serve the use, as in "tf.contrib is gone from TensorFlow 2.0"."""
    if versions.has_api_1:
        return _under_api_1(use, versions)
    if use.sign:
        return _against_sign(signs().by_id[use.sign], use.name, versions)
    reasons = [_against_name(name, versions) for name in use.candidates or (use.name,)]
    return reasons[0] if all(reasons) else None


def _under_api_1(use: Use, versions: Versions) -> str | None:
    """The code sees TensorFlow 1.15, less the names that are not served."""
    api = tensorflow_1()
    host = api.host_on(versions.tensorflow or "")
    assert host, "only a host is given that API"
    if host.keras[0].package != "keras" and use.top == "keras":
        return f"the Keras of TensorFlow 1 does not run on TensorFlow {host.tensorflow}"
    keras = versions.keras if versions.keras and versions.keras.package == "keras" else None
    if reason := objection(use, Versions(minor(api.version), keras, versions.others)):
        return reason
    if use.top != "tensorflow" or any(api.serves(n, host) for n in use.candidates or (use.name,)):
        return None
    return f"{_short(use.name)} is not among the names of TensorFlow 1 that envgen serves"


def misleading_signs(uses: Iterable[Use]) -> set[str]:
    """Given all the uses of a project, the signs that do not count in it."""
    shown = {use.sign for use in uses if use.sign}
    rows = (signs().by_id[sign] for sign in shown)
    return {
        row.id
        for row in rows
        if shown.intersection(row.unless) or (row.only_with and row.only_with not in shown)
    }


def label(use: Use) -> str:
    """To follow "model.py:12 uses"."""
    if use.sign:
        return signs().by_id[use.sign].label
    rows = _rows(use.name)
    return _short(rows[-1][1] if rows else use.name)


def library_of(use: Use) -> str | None:
    """Its distribution. tf.keras is TensorFlow's."""
    module = use.top or (signs().by_id[use.sign].library if use.sign else "")
    return _LIBRARIES[module][0] if module in _LIBRARIES else None


def needs(use: Use) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The pip and the conda packages that it needs, though nothing imports them."""
    row = signs().by_id.get(use.sign)
    return (row.pip, row.conda) if row else ((), ())


def checkable(use: Use) -> str | None:
    """The name that an environment must have for this use, if that is certain."""
    is_certain = not (use.sign or use.optional or use.candidates)
    return use.name if is_certain and library_of(use) else None


def releases(library: str) -> tuple[str, ...]:
    """Those that were read, oldest first: minors, and patches of Keras before 2.5."""
    return tuple(release_days()[library])


def released(library: str, release: str) -> str:
    return release_days()[library][release]


def serving(use: Use) -> tuple[str, ...]:
    """The releases of `library_of(use)` that serve it, with some Keras that they can have."""
    library = library_of(use)
    return tuple(
        release
        for release in (releases(library) if library else ())
        if not objection(use, _alone(library or "", release))
    )


def versions_with(name: str) -> tuple[str, tuple[str, ...]] | None:
    """A dotted name's distribution and the releases that have it, if the table has that name."""
    library = library_of(Use(name))
    if library and any(row == _usual(name) for _, row, _ in _rows(name)):
        return library, serving(Use(name))
    return None


def specifier(library: str, chosen: Iterable[str]) -> str:
    """The range that allows just these of `releases(library)`, as in ">=1.17,<1.24"."""
    known, wanted = releases(library), set(chosen)
    places = [place for place, release in enumerate(known) if release in wanted]
    if not places:
        raise ValueError(f"no release of {library} was chosen")
    first, after = places[0], places[-1] + 1
    clauses = [f">={_start(known, first)}"] if first else []
    clauses += [f"!={release}.*" for release in known[first:after] if release not in wanted]
    if after < len(known):
        clauses.append(f"<{_start(known, after)}")
    return ",".join(clauses)


def _start(known: tuple[str, ...], place: int) -> str:
    """The first release read of a minor stands for the patches before it."""
    release = known[place]
    return release if minor(release) == minor(known[place - 1]) else minor(release)


def _alone(library: str, release: str) -> Versions:
    if library in ("keras", "tf-keras"):
        return Versions(keras=Keras(release, library))
    return Versions(release) if library == "tensorflow" else Versions(others={library: release})


def _releases_of(keras: Keras) -> tuple[str, ...]:
    if keras.package != "keras" or "." in keras.version:
        return (keras.version,)
    return _accepted(releases("keras"), keras.version, keras.accepts) or (keras.version,)


@lru_cache(maxsize=64)
def _accepted(known: tuple[str, ...], series: str, accepts: str) -> tuple[str, ...]:
    return tuple(SpecifierSet(accepts).filter(r for r in known if in_series(r, series)))


def _every_keras_3() -> tuple[str, ...]:
    return _releases_of(Keras("3", "keras"))


def _usual(name: str) -> str:
    return name.replace("tensorflow.compat.v2.keras", _TF_KERAS, 1)


def _rows(name: str) -> list[tuple[str, str, Spans]]:
    """Each table's root, and the rows for the name and the modules it is in, outermost first."""
    name = _usual(name)
    roots = [root for root in reversed(ROOTS) if f"{name}.".startswith(f"{root}.")]
    starts = list(itertools.accumulate(name.split("."), "{}.{}".format))
    tables = [(root, name_table(root)) for root in roots]
    return [(root, s, table[s]) for root, table in tables for s in starts if s in table]


def _against_name(name: str, versions: Versions) -> str | None:
    top = name.partition(".")[0]
    if versions.lacks(top):
        return _absent(top, versions)
    for root, row, spans in _rows(name):
        possible = versions.of(root)
        if possible and not any(version in spans for version in possible):
            return _missing(root, row, spans, possible[-1], versions)
    if top == "keras" and _passes_on_tf_keras(versions):
        twin = f"tensorflow.{name}"
        if not _against_name(twin, Versions(_UNDER_KERAS_2_4[-1])):
            return _against_name(twin, versions)
    return None


def _passes_on_tf_keras(versions: Versions) -> bool:
    is_2_4 = any(in_series(version, "2.4") for version in versions.of("keras"))
    return is_2_4 and minor(versions.tensorflow or "") in _UNDER_KERAS_2_4


def _against_sign(row: Sign, name: str, versions: Versions) -> str | None:
    if not row.versions:
        return None
    if row.library != "keras":
        roots = [row.library]
    elif not name:
        roots = ["keras", _TF_KERAS]
    elif name.startswith("tensorflow.python"):
        # A copy of Keras 2.6 that TensorFlow still carries, and no longer changes.
        return None
    elif name.startswith("tensorflow") or _passes_on_tf_keras(versions):
        roots = [_TF_KERAS]
    else:
        roots = [keras_root(name)]
    verdicts = [
        version in Spans.parse(row.versions_of(root))
        for root in roots
        for version in versions.of(root)
    ]
    return row.why if verdicts and not any(verdicts) else None


def _absent(module: str, versions: Versions) -> str:
    if module == "tf_keras":
        return "tf_keras comes only with Keras 2 on TensorFlow 2.16 and later"
    return f"TensorFlow {minor(versions.tensorflow or '')} has tf.keras, but no keras of its own"


def _missing(root: str, name: str, spans: Spans, version: str, versions: Versions) -> str:
    def title(release: str) -> str:
        is_keras_3 = keras_root(root) and numbers(release) >= (3,)
        return f"{'Keras' if is_keras_3 else _LIBRARIES[root.partition('.')[0]][1]} {release}"

    ended, starts = spans.gap(version) or ("", "")
    if ended and starts:
        reason = f"is missing from {title(ended)} until {title(starts)}"
    else:
        reason = f"came with {title(starts)}" if starts else f"is gone from {title(ended)}"
    if root == "keras" and versions.keras and versions.keras.package == "tf-keras":
        reason += ", and `import keras` is Keras 3 from TensorFlow 2.16, even beside tf-keras"
    return f"{_short(name)} {reason}"


def _short(name: str) -> str:
    top, dot, rest = name.partition(".")
    return f"{_SHORT.get(top, top)}.{rest}" if dot else name
