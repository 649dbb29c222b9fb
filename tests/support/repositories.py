"""Small projects on disk, with a git history where a test needs one."""

import json
import os
import subprocess

from envgen.report import QUIET
from envgen.resolve.request import Request, read_request
from envgen.target.options import Target

# Runs on every TensorFlow from 1.15 on, with either Keras.
PLAIN = "import tensorflow as tf\nlayer = tf.keras.layers.Dense(2)\n"
CONTRIB = "import tensorflow as tf\n\nslim = tf.contrib.slim\n"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root


def git(root, *arguments, day="2020-01-01"):
    stamp = f"{day}T12:00:00Z"
    env = {"PATH": os.environ["PATH"], "GIT_AUTHOR_DATE": stamp, "GIT_COMMITTER_DATE": stamp}
    who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *who, "-C", root, *arguments], check=True, env=env, capture_output=True)


def commit(root, day, files):
    write(root, files)
    if not (root / ".git").exists():
        git(root, "init")
    git(root, "add", "-A")
    git(root, "commit", "-m", "Work", day=day)
    return root


def notebook(*cells, python=None, **metadata):
    """A cell is its text, or a dictionary of its keys."""
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    if python:
        metadata["language_info"] = {"name": "python", "version": python}
    listed = [{**blank, **({"source": c} if isinstance(c, str) else c)} for c in cells]
    return json.dumps({"cells": listed, "metadata": metadata, "nbformat": 4, "nbformat_minor": 0})


def adoption_of(path, gpu="none", os="linux", **options):
    """What `plan --from` takes from it."""
    request = Request(Target(gpu=gpu, os=os, **options), from_files=[path])
    return read_request(None, request, QUIET, None, None).adoption


def lines(adoption):
    return [f"{i.subject} {i.value}: {i.where} {i.why}" for i in adoption.inferred]


def added(adoption):
    return sorted(map(str, adoption.dependencies))
