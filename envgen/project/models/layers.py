"""What a Keras model's configuration needs from whoever loads it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from envgen.catalog.nametables import keras_objects

_KERAS_MODULES = ("keras", "tf_keras", "tensorflow", "builtins")
# Classes that Keras saves, and does not list among its public names.
_INTERNAL = {
    "Functional",
    "TensorFlowOpLayer",
    "TFOpLambda",
    "SlicingOpLambda",
    "ClassMethod",
    "InstanceMethod",
    "InstanceProperty",
    "AddLoss",
    "AddMetric",
    "TensorShape",
    "TypeSpec",
    "function",
}


@dataclass
class Layers:
    classes: set[str] = field(default_factory=set)
    # Classes and functions that are no part of Keras.
    custom: set[str] = field(default_factory=set)
    # The modules that Keras 2.13 and later say those came from.
    modules: set[str] = field(default_factory=set)
    # The saved bytecode of each function.
    functions: list[str] = field(default_factory=list)


def read_layers(config: object) -> Layers:
    found, waiting = Layers(), [config]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            waiting += item
        elif isinstance(item, dict):
            waiting += item.values()
            _note_object(item, found)
            _note_functions(item, found)
    return found


def _note_object(item: dict[str, Any], found: Layers) -> None:
    name, module = item.get("class_name"), item.get("module")
    if name == "function":
        name = item.get("config")
    elif not isinstance(item.get("config"), dict):
        return
    if not isinstance(name, str) or name.startswith("__"):
        return
    found.classes.add(name)
    top = module.partition(".")[0] if isinstance(module, str) else ""
    if top not in _KERAS_MODULES or (top == "builtins" and item["class_name"] == "function"):
        _note_name(name, found)
    if top and top not in (*_KERAS_MODULES, "__main__"):
        found.custom.add(name)
        found.modules.add(top)


def _note_name(name: object, found: Layers) -> None:
    if isinstance(name, str) and name not in keras_objects() and name not in _INTERNAL:
        found.custom.add(name)


def _note_functions(item: dict[str, Any], found: Layers) -> None:
    if item.get("class_name") == "__lambda__" and isinstance(config := item.get("config"), dict):
        _note_bytecode(config.get("code") or config.get("value"), found)
    _note_name(item.get("activation"), found)
    for key in ("function", "output_shape", "mask", "mode"):
        if item.get(f"{key}_type") == "lambda":
            _note_bytecode(item.get(key), found)
        elif item.get(f"{key}_type") == "function":
            _note_name(item.get(key), found)


def _note_bytecode(saved: object, found: Layers) -> None:
    """Keras 2 saves it first in a tuple, with the function's defaults and closure."""
    if isinstance(saved, dict):
        saved = saved.get("items") or saved.get("config")
    if isinstance(saved, list) and saved:
        saved = saved[0]
    if isinstance(saved, str):
        found.functions.append(saved)
