"""Read each format's record of what saved it. The weights are never read."""

from __future__ import annotations

import json
import lzma
import re
import sys
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from envgen.base import process
from envgen.base.versions import numbers
from envgen.catalog.stacks import BACKENDS
from envgen.errors import InputError, ToolError, excerpt
from envgen.project.models.bytecode import pythons_of
from envgen.project.models.layers import read_layers
from envgen.project.models.protobuf import Message
from envgen.project.models.saved import SavedModel

_SUFFIXES = (".h5", ".hdf5", ".keras", ".meta")
_GRAPH = "saved_model.pb"
_HDF5, _ZIP, _LFS = b"\x89HDF\r\n\x1a\n", b"PK\x03\x04", b"version https://git-lfs."
_LARGEST_CONFIG = 64 * 2**20
_PATIENCE = 30
_DAMAGE = (
    ValueError,
    EOFError,
    # Also what json and zipfile raise for deep nesting, passwords and unknown compression.
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)
_AGAIN = "download or copy it again, or save it again where it was made"


def is_model(path: Path) -> bool:
    """By name alone. Only reading tells a model from other data in HDF5."""
    if path.is_dir():
        return (path / _GRAPH).is_file()
    return path.suffix.lower() in _SUFFIXES or path.name == _GRAPH


def read_model(path: Path) -> SavedModel:
    try:
        if path.name == _GRAPH or path.is_dir():
            return _saved_model(path if path.is_dir() else path.parent)
        start = _start_of(path)
        # Keras 2.12 and earlier write HDF5 under the name .keras too.
        if start.startswith(_HDF5):
            return _hdf5(path)
        if start.startswith(_ZIP):
            return _archive(path)
        if path.suffix == ".meta":
            return _checkpoint(path)
        raise ValueError("it is neither HDF5 nor a Keras archive")
    except OSError as error:
        cause = error.strerror or str(error)
        raise InputError(f"cannot read {path}: {cause}", hint="check the path") from error
    except _DAMAGE as error:
        message = f"{path} is damaged, or is not a saved model: {excerpt(str(error), 160)}"
        raise InputError(message, hint=_AGAIN) from error


def _start_of(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise ValueError("it is not an ordinary file")
    with path.open("rb") as file:
        start = file.read(100)
    if start.startswith(_LFS):
        raise InputError(
            f"{path} is only a Git LFS pointer: the model itself was not downloaded",
            hint="run `git lfs pull` in its repository, or download the file from its web page",
        )
    if not start:
        raise ValueError("it is empty")
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise ValueError("it is a web page, saved in place of the download")
    return start


def _hdf5(path: Path) -> SavedModel:
    # -P keeps the user's files from being imported in place of h5py.
    worker = [sys.executable, "-P", str(Path(__file__).with_name("hdf5_worker.py"))]
    quick = {"HDF5_PLUGIN_PRELOAD": "::", "OPENBLAS_NUM_THREADS": "1"}
    result = process.run([*worker, path.absolute()], timeout=_PATIENCE, env=quick)
    if "ImportError" in result.stderr or "ModuleNotFoundError" in result.stderr:
        raise ToolError("h5py does not start", details=result.tail(3), hint="install envgen again")
    found = json.loads(result.stdout) if result.ok else {"error": "HDF5 could not read it"}
    if "error" in found:
        raise ValueError("it ends too soon" if "truncated" in found["error"] else found["error"])
    if not {"model_config", "layer_names", "layer_names0", "vars"}.intersection(found["names"]):
        raise InputError(
            f"{path} is an HDF5 file, but holds no Keras model or weights",
            hint="give the file that model.save() wrote",
        )
    model = SavedModel(
        path,
        "hdf5",
        keras_version=_version(found.get("keras_version")),
        backend=found["backend"] if found.get("backend") in BACKENDS else None,
        weights_only="model_config" not in found,
    )
    return _with_layers(model, json.loads(found.get("model_config", "{}")))


def _archive(path: Path) -> SavedModel:
    with zipfile.ZipFile(path) as archive:
        metadata, config = (_member(archive, name) for name in ("metadata.json", "config.json"))
    version = _version(metadata.get("keras_version"))
    return _with_layers(SavedModel(path, "keras", keras_version=version), config)


def _member(archive: zipfile.ZipFile, name: str) -> dict[str, Any]:
    if name not in archive.namelist():
        raise ValueError(f"it is a zip file with no {name}")
    with archive.open(name) as file:
        text = file.read(_LARGEST_CONFIG + 1)
    if len(text) > _LARGEST_CONFIG:
        raise ValueError(f"its {name} is larger than the limit of {_LARGEST_CONFIG >> 20} MB")
    return _table(text)


def _table(text: str | bytes) -> dict[str, Any]:
    table = json.loads(text)
    if not isinstance(table, dict):
        raise ValueError("its description is not a JSON object")
    return table


def _saved_model(folder: Path) -> SavedModel:
    for file in (folder / _GRAPH, *folder.glob("variables/variables.*")):
        if file.name == _GRAPH or file.stat().st_size:
            _start_of(file)
    with (folder / _GRAPH).open("rb") as graphs:
        graph = Message(graphs, 0, (folder / _GRAPH).stat().st_size).first(2)
        if graph is None:
            raise ValueError("it has no graph")
        tags = tuple(tag.text() for tag in graph.all(1, 4))
        version = _version(graph.text(1, 5))
        # Until TensorFlow 2.5, Keras described the model in the graph's first object.
        root = graph.first(7, 1)
        described = root.text(4, 3, limit=_LARGEST_CONFIG) if root else ""
    if (beside := folder / "keras_metadata.pb").exists():
        _start_of(beside)
        with beside.open("rb") as nodes:
            described = Message(nodes, 0, beside.stat().st_size).text(1, 5, limit=_LARGEST_CONFIG)
    config = _table(described or "{}")
    model = SavedModel(
        folder,
        "savedmodel",
        tensorflow_version=version,
        keras_version=_version(config.get("keras_version")),
        backend="tensorflow",
        tags=tags,
    )
    # Keras rebuilds the user's own classes from the saved graph, so the loader need not give them.
    return replace(_with_layers(model, config), custom_objects=(), modules=())


def _checkpoint(path: Path) -> SavedModel:
    with path.open("rb") as file:
        graph = Message(file, 0, path.stat().st_size)
        if graph.first(2) is None:
            raise ValueError("it has no graph")
        version = _version(graph.text(1, 5))
    return SavedModel(path, "checkpoint", tensorflow_version=version, backend="tensorflow")


def _version(text: object) -> str | None:
    is_version = isinstance(text, str) and re.fullmatch(r"[\w.+-]{3,40}", text, re.ASCII)
    return str(text) if is_version and len(numbers(str(text))) > 1 else None


def _with_layers(model: SavedModel, config: object) -> SavedModel:
    layers = read_layers(config)
    each = [pythons for code in set(layers.functions) if (pythons := pythons_of(code))]
    return replace(
        model,
        classes=frozenset(layers.classes),
        custom_objects=tuple(sorted(map(_printable, layers.custom))),
        modules=tuple(sorted(filter(str.isidentifier, layers.modules))),
        has_code=bool(layers.functions),
        pythons=tuple(sorted(set.intersection(*each), key=numbers)) if each else (),
    )


def _printable(name: str) -> str:
    """A name from the file ends up in a call that the user copies."""
    return re.sub(r"[^\w.>]", "_", name[:100], flags=re.ASCII)
