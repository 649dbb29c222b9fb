"""Time `plan --from` on generated projects, for scripts/bench.py."""

from __future__ import annotations

import sys
import zipfile
from pathlib import Path

from scripts.timing import Job, medians, show

_PLAN = [str(Path(sys.executable).parent / "envgen"), "plan", "--gpu", "none", "--os", "linux"]
_HEAD = """\
import os

import numpy as np
import pandas as pd
import tensorflow as tf
from tensorflow.keras import layers

from lab.part{folder} import module{neighbour}
"""
_FUNCTION = '''

def train_{name}(path, width={number}, rate=0.001):
    """Fit a small network to one table."""
    table = pd.read_csv(os.path.join(path, "table_{name}.csv"))
    x = np.asarray(table.values[:, :-1], dtype=np.float32)
    y = np.asarray(table.values[:, -1])
    inputs = layers.Input(shape=(x.shape[1],))
    hidden = inputs
    for step in range(3):
        hidden = layers.Dense(width * (step + 1), activation="relu")(hidden)
    model = tf.keras.Model(inputs, layers.Dense(1)(hidden))
    model.compile(tf.keras.optimizers.Adam(rate), loss="mse")
    return model.fit(x, y, epochs=2, verbose=0).history["loss"][-1]
'''
_DATA_FILES = 100_000
_MODEL_BYTES = 2 * 10**9


def write_project(root: Path, files: int) -> Path:
    """Files of 150 lines, no two alike, a hundred to a folder."""
    for number in range(files):
        folder = root / "lab" / f"part{number // 100}"
        folder.mkdir(parents=True, exist_ok=True)
        head = _HEAD.format(folder=number // 100, neighbour=number // 100 * 100)
        body = (_FUNCTION.format(name=f"{number}_{n}", number=number + n) for n in range(10))
        (folder / f"module{number}.py").write_text(head + "".join(body))
    (root / "lab" / "__init__.py").touch()
    (root / "train.py").write_text("import keras\nkeras.models.load_model('model.keras')\n")
    return root


def add_data(root: Path) -> Path:
    """One flat folder of images, and one with a folder for each class."""
    for number in range(_DATA_FILES // 2):
        for folder in (root / "images", root / "classes" / str(number // 100)):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.png").touch()
    return root


def add_model(root: Path) -> Path:
    with zipfile.ZipFile(root / "model.keras", "w") as archive:
        archive.writestr("metadata.json", '{"keras_version": "3.8.0"}')
        archive.writestr("config.json", '{"class_name": "Sequential", "config": {"layers": []}}')
        with archive.open("model.weights.h5", "w", force_zip64=True) as weights:
            for _ in range(_MODEL_BYTES // 10**7):
                weights.write(bytes(10**7))
    return root


def bench_inference(folder: Path, rounds: int) -> None:
    """Prints rows of the table that `timing.HEADINGS` heads."""
    base = "`plan --from`, 1,000 source files"
    projects = {
        base: write_project(folder / "small", 1000),
        "`plan --from`, 10,000 source files": write_project(folder / "large", 10_000),
        f"{base} and {_DATA_FILES:,} data files": add_data(write_project(folder / "data", 1000)),
        f"{base} and a 2 GB model": add_model(write_project(folder / "model", 1000)),
    }
    jobs = {name: Job([*_PLAN, "--from", "."], root) for name, root in projects.items()}
    timed = medians({**jobs, "plan": Job(_PLAN, folder)}, rounds)
    show(base, timed[base], "`plan` alone", timed["plan"])
    for name in list(projects)[1:]:
        show(name, timed[name], "1,000 source files", timed[base])
