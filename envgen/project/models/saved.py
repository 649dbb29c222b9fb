"""Which versions load a saved model, and with which call."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from envgen.base.versions import minor, numbers
from envgen.catalog.names import Versions, objection, released, releases
from envgen.catalog.stacks import Keras
from envgen.project.models.facts import model_facts
from envgen.pycode.facts import Use

_TF_KERAS = "tensorflow.keras"
_LAST_STANDALONE = "2.3.1"
_FIRST_WITH_KERAS_3 = "2.16"


@dataclass(frozen=True)
class SavedModel:
    path: Path
    format: Literal["hdf5", "keras", "savedmodel", "checkpoint"]
    # As the file records them. "2.2.4-tf" and "2.4.0" are tf.keras's own numbers.
    keras_version: str | None = None
    tensorflow_version: str | None = None
    backend: str | None = None
    weights_only: bool = False
    classes: frozenset[str] = frozenset()
    # What the loader must be given, and the modules that they came from, where the file says.
    custom_objects: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    # It holds a Lambda layer's bytecode, which works on these Pythons. Empty if any or unknown.
    has_code: bool = False
    pythons: tuple[str, ...] = ()
    # Those of a SavedModel's graph.
    tags: tuple[str, ...] = ()

    @property
    def saved_by(self) -> str:
        if self.tensorflow_version:
            return f"TensorFlow {self.tensorflow_version}"
        if self.keras_version in model_facts().tf_keras_versions:
            return f"tf.keras {self.keras_version}"
        return f"Keras {self.keras_version}" if self.keras_version else "an unrecorded version"

    @property
    def written_with(self) -> tuple[str, ...]:
        """The TensorFlow minors that it may have been saved with, the likeliest first."""
        version = self.keras_version
        if self.tensorflow_version or not version:
            return (minor(self.tensorflow_version),) if self.tensorflow_version else ()
        if version in model_facts().tf_keras_versions:
            return model_facts().tf_keras_versions[version]
        if self._is_standalone or self._is_keras_3:
            return _tensorflows_beside(version)
        return (minor(version),)

    @property
    def _is_keras_3(self) -> bool:
        return numbers(self.keras_version or "") >= (3,)

    @property
    def _is_standalone(self) -> bool:
        """Saved by the Keras that was not yet TensorFlow's."""
        version = self.keras_version or ""
        is_early = (0,) < numbers(version) <= numbers(_LAST_STANDALONE)
        return is_early and not version.endswith("-tf") and not self.tensorflow_version

    def objection(self, versions: Versions) -> str | None:
        """Why these versions cannot be trusted to load it."""
        needed = self._needed(versions)
        return needed and f"{self.path.name} was saved by {self.saved_by}, and needs {needed}"

    def _needed(self, versions: Versions) -> str | None:
        if self.weights_only:
            return None
        if self._is_keras_3:
            oldest = min(minor(self.keras_version or ""), releases("keras")[-1], key=numbers)
            is_met = self._loader(versions) or not (versions.keras or versions.tensorflow)
            return None if is_met else f"Keras {oldest} or later"
        if self._is_standalone:
            return None if self._loader(versions) else self._own_keras()
        oldest = min(self.written_with, key=numbers, default="0")
        oldest = min(oldest, releases("tensorflow")[-1], key=numbers)
        if versions.tensorflow and numbers(versions.tensorflow) < numbers(oldest):
            return f"TensorFlow {oldest} or later"
        if self.format in ("hdf5", "keras") and self.keras_version and not _has_keras_2(versions):
            return "Keras 2"
        return None

    def _own_keras(self) -> str:
        if dropped := self._dropped_layers(Keras(_LAST_STANDALONE, "keras")):
            return f"a Keras that still has the layer {dropped[0]}"
        return f"Keras 2, from {max(self.keras_version or '', '2.0', key=numbers)} on"

    def _dropped_layers(self, keras: Keras) -> list[str]:
        uses = {name: Use(f"keras.layers.{name}") for name in sorted(self.classes)}
        own = Versions(keras=Keras(max(self.keras_version or "", "2.0", key=numbers), "keras"))
        return [
            name
            for name, use in uses.items()
            if objection(use, Versions(keras=keras)) and not objection(use, own)
        ]

    def _loader(self, versions: Versions) -> str | None:
        """The module whose `load_model` reads a file of Keras 3 or of standalone Keras."""
        saved, kerases = numbers(self.keras_version or ""), versions.of("keras")
        if self._is_keras_3:
            oldest = min(saved[:2], numbers(releases("keras")[-1]))
            if versions.keras is None:
                kerases = versions.of(_TF_KERAS)
            return "keras" if any(numbers(keras) >= oldest for keras in kerases) else None
        for keras in kerases:
            is_old_enough = saved <= numbers(keras) <= numbers(_LAST_STANDALONE)
            if is_old_enough and not self._dropped_layers(Keras(keras, "keras")):
                return "keras"
        # tf.keras never read Keras 1's files, and before 1.13 it trails the standalone one.
        is_current = numbers(versions.tensorflow or "") >= ((2,) if saved >= (2, 3) else (1, 13))
        if saved < (2,) or not is_current or not _has_keras_2(versions):
            return None
        return None if self._dropped_layers(Keras(_LAST_STANDALONE, "keras")) else "tf.keras"

    def load_call(self, versions: Versions) -> str:
        """One line of Python, in which `tf` is TensorFlow."""
        path = json.dumps(self.path.as_posix(), ensure_ascii=False)
        if self.weights_only:
            return f"model.load_weights({path})"
        if self.format == "checkpoint":
            old = "tf" if numbers(versions.tensorflow or "2") < (2,) else "tf.compat.v1"
            stem = json.dumps(self.path.with_suffix("").as_posix(), ensure_ascii=False)
            restore = f"{old}.train.import_meta_graph({path}).restore(session, {stem})"
            return f"with {old}.Session() as session: {restore}"
        if self.format == "savedmodel" and not (self.keras_version and _has_keras_2(versions)):
            return self._graph_call(path, versions)
        is_own = self._is_keras_3 or self._is_standalone
        module = (is_own and self._loader(versions)) or "tf.keras"
        return f"{module}.models.load_model({', '.join([path, *self._options()])})"

    def _graph_call(self, path: str, versions: Versions) -> str:
        tags = json.dumps(self.tags)
        if numbers(versions.tensorflow or "2") < (2,):
            return f"session = tf.Session(); tf.saved_model.loader.load(session, {tags}, {path})"
        if self.keras_version:
            return f"keras.layers.TFSMLayer({path})"
        if self.tags == ("serve",):
            return f"tf.saved_model.load({path})"
        return f"tf.saved_model.load({path}, tags={tags})"

    def _options(self) -> list[str]:
        # Losses, metrics and optimizers are what most often fails to load, and predict needs none.
        options = ["compile=False"]
        if self.custom_objects:
            pairs = (f'"{name}": {re.split("[.>]", name)[-1]}' for name in self.custom_objects)
            options.append(f"custom_objects={{{', '.join(pairs)}}}")
        if self.has_code and (self.format == "keras" or self._is_keras_3):
            options.append("safe_mode=False")
        return options


def _has_keras_2(versions: Versions) -> bool:
    """Whether tf.keras is, or may be, Keras 2."""
    if versions.tensorflow is None:
        return versions.keras is None or numbers(versions.keras.version) < (3,)
    return any(numbers(version) < (3,) for version in versions.of(_TF_KERAS))


def _tensorflows_beside(keras: str) -> tuple[str, ...]:
    """Those that were the newest while this Keras was, the latest first."""
    later = (release for release in releases("keras") if numbers(release) > numbers(keras))
    own = [release for release in releases("keras") if numbers(release) <= numbers(keras)]
    start = released("keras", own[-1]) if own else ""
    end = next((released("keras", release) for release in later), "9999")
    # Keras 3 came out before any TensorFlow used it.
    floor = numbers(_FIRST_WITH_KERAS_3) if numbers(keras) >= (3,) else ()
    days = {m: released("tensorflow", m) for m in releases("tensorflow") if numbers(m) >= floor}
    first = max((day for day in days.values() if day <= start), default="")
    beside = [release for release, day in days.items() if first <= day < end]
    return tuple(reversed(beside or list(days)[:1]))
