"""Which releases each table covers, and where their wheels keep each library."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from envgen.base.versions import numbers
from scripts.names.tree import Tree
from scripts.names.wheels import Shelf

FIRST = {
    "tensorflow": "1.3",
    "keras": "2.6",
    "tf-keras": "2.16",
    "numpy": "1.13",
    "scipy": "0.19",
    "pandas": "0.20",
    "scikit-learn": "0.18",
    "pillow": "4.0",
}
# Before 2.6, names also came and went in patches.
_EARLY_KERAS = "2.0.8 2.0.9 2.1.2 2.1.3 2.1.4 2.1.5 2.1.6 2.2.0 2.2.2 2.2.4 2.2.5 2.3.1 2.4.3"
# TensorFlow 2.5 requires it, and it is what `import keras` finds there.
_KERAS_NIGHTLY = ("keras-nightly", "2.5.0.dev2021032900")
# It supplies `tf.summary.scalar` and a few others to TensorFlow 2.
_TENSORBOARD = ("tensorboard", "2.4.1")

Wheel = tuple[str, str]


def releases(library: str, shelf: Shelf) -> dict[str, Wheel]:
    """The wheel that stands for each release, oldest first."""
    minors = shelf.minors(library, FIRST[library])
    found = {minor: (library, version) for minor, version in minors.items()}
    if library != "keras":
        return found
    early = {version: (library, version) for version in _EARLY_KERAS.split()}
    return early | {"2.5": _KERAS_NIGHTLY} | found


@dataclass(frozen=True)
class Scan:
    release: str
    tree: Tree
    # The module that the table's root really is. It need not exist.
    module: str
    # If not, it is only asked about the names that other releases have.
    gives_rows: bool = True


@dataclass(frozen=True)
class Table:
    # The dotted name that its rows start with, and the name of its file.
    root: str
    scans: Callable[[Shelf], Iterator[Scan]]
    # Patterns for a module's name without the root: those whose submodules get rows, ...
    modules: str
    # ... and those whose other names do too.
    names: str
    # Old Keras code takes names from wherever they happen to be imported.
    with_imports: bool = False

    def lists_modules_of(self, path: tuple[str, ...]) -> bool:
        return bool(re.fullmatch(self.modules, ".".join(path))) or self.lists_names_of(path)

    def lists_names_of(self, path: tuple[str, ...]) -> bool:
        return bool(re.fullmatch(self.names, ".".join(path)))


def _tree(shelf: Shelf, *wheels: Wheel, hidden: Sequence[str] = ()) -> Tree:
    archives = [shelf.sources(*wheel) for wheel in wheels]
    # TensorFlow 1.15 to 2.1 forward to tensorflow_core, and Keras 3.3 to 3.9 to keras.api.
    folders = {"tensorflow_core/": "tensorflow/"}
    if wheels[0][0] == "keras" and numbers(wheels[0][1]) >= (3,):
        folders["keras/api/"] = "keras/"
    return Tree(archives, folders, hidden)


def _plain(library: str, module: str, *beside: Wheel) -> Callable[[Shelf], Iterator[Scan]]:
    def scans(shelf: Shelf) -> Iterator[Scan]:
        for release, wheel in releases(library, shelf).items():
            yield Scan(release, _tree(shelf, wheel, *beside), module)

    return scans


def _tensorflow(shelf: Shelf) -> Iterator[Scan]:
    for release, wheel in releases("tensorflow", shelf).items():
        hidden = ["tensorflow/__init__.py"] if release in ("1.15", "2.0", "2.1") else []
        if numbers(release) >= (2,):
            # TensorFlow 2.0 ships leftovers of contrib that cannot be imported.
            hidden += ["tensorflow/contrib/", "tensorflow_core/contrib/"]
        tree = _tree(shelf, wheel, _TENSORBOARD, hidden=hidden)
        # Until 1.9 the top module held thousands of internal names, and removed them as it ran.
        yield Scan(release, tree, "tensorflow", gives_rows=numbers(release) >= (1, 9))


def _keras(shelf: Shelf) -> Iterator[Scan]:
    for release, wheel in releases("keras", shelf).items():
        # Keras 2.4 only passes on the names of tf.keras.
        beside = [releases("tensorflow", shelf)["2.4"]] if release == "2.4.3" else []
        yield Scan(release, _tree(shelf, wheel, *beside), "keras")


def _tf_keras(api: int | None) -> Callable[[Shelf], Iterator[Scan]]:
    """It is inside TensorFlow to 2.5, then in keras, and from 2.16 in tf-keras or Keras 3."""

    def scans(shelf: Shelf) -> Iterator[Scan]:
        for release, wheel in releases("tensorflow", shelf).items():
            if numbers(release) < (2, 6):
                tree = _tree(shelf, wheel)
                homes = (
                    f"tensorflow.python.keras.api._v{api or release[0]}.keras",
                    "tensorflow._api.v1.keras",
                    "tensorflow.keras",
                    "tensorflow.tools.api.generator.api.keras",
                    "tensorflow.python.keras",
                )
                home = next(filter(tree.is_module, homes), "")
                yield Scan(release, tree, home, gives_rows=numbers(release) >= (1, 9))
        kerases = releases("keras", shelf) | releases("tf-keras", shelf)
        for release in sorted(kerases, key=numbers):
            package = kerases[release][0].replace("-", "_")
            home = "_tf_keras" if numbers(release) >= (3,) else f"api._v{api or 2}"
            if numbers(release) >= (2, 6):
                yield Scan(release, _tree(shelf, kerases[release]), f"{package}.{home}.keras")

    return scans


_ANY = r".*"
_TWO_DEEP = (
    r"(?!backend\.(cntk|theano)|src|api|legacy_tf|integration_test|benchmarks|tools|protobuf)"
    r"\w*(\.\w+)?"
)
_TENSORFLOW_MODULES = (
    r"contrib|examples(\.tutorials)?|python(\.(client|eager|framework|layers|ops|platform|"
    r"saved_model|tools|training(\.\w+)?|util|keras(\.(?!api)\w+)?))?"
)
_TENSORFLOW_NAMES = (
    r"(?!(compat\.v1\.)?(compat\.v1\.compat|compat\.v2|keras|raw_ops|estimator|experimental\.numpy"
    r"|contrib|examples|python|core|compiler|tools|include|lite\.(python|to\w+|experimental\.\w+)"
    r"|nn\.rnn_cell|dtensor|security|tsl|pywrap_tensorflow)\b).*"
    r"|python\.keras(\.(backend|callbacks|layers|models|optimizers|utils|engine))?"
)
TABLES = (
    Table("tensorflow", _tensorflow, _TENSORFLOW_MODULES, _TENSORFLOW_NAMES),
    Table("tensorflow.keras", _tf_keras(None), _ANY, _ANY),
    Table("tensorflow.compat.v1.keras", _tf_keras(1), _ANY, _ANY),
    Table("keras", _keras, _TWO_DEEP, _TWO_DEEP, with_imports=True),
    Table("tf_keras", _plain("tf-keras", "tf_keras"), _TWO_DEEP, _TWO_DEEP),
    Table(
        "numpy",
        _plain("numpy", "numpy"),
        r"core|lib",
        r"|fft|lib|linalg|ma|random|testing|typing|exceptions|dtypes",
    ),
    # Until 1.12, SciPy passed on NumPy's names, as in `scipy.zeros`.
    Table(
        "scipy",
        _plain("scipy", "scipy", ("numpy", "1.19.5")),
        r"sparse\.linalg(\.\w+)+",
        r"\w*|sparse\.(linalg|csgraph)|spatial\.(distance|transform)|signal\.windows",
    ),
    Table(
        "pandas",
        _plain("pandas", "pandas"),
        r"\w+",
        r"|api\.types|errors|io\.json|plotting|testing",
    ),
    Table(
        "sklearn",
        _plain("scikit-learn", "sklearn"),
        r"",
        r"\w*|metrics\.\w+|feature_extraction\.\w+|utils\.(fixes|validation|extmath)",
    ),
    Table("PIL", _plain("pillow", "PIL"), r"", r"|Image(Draw|Filter|Font|Ops|Chops|Enhance)?"),
)
