"""Reasons and errors as people read them. JSON keeps the exact terms, which programs match."""

from __future__ import annotations

import re
from collections.abc import Iterable

# "Kernel" would also mean Jupyter's, and "stack" and "PTX" mean nothing to most readers.
_REWORDED = {
    "Older drivers cannot compile the PTX in which most of its kernels reach": (
        "Older drivers cannot compile most of its GPU code for"
    ),
    "PTX that compiles": "GPU code that the driver can compile",
    "has PTX that does not compile": "has GPU code that does not compile",
    "has kernels for": "has GPU code for",
    "has no kernels for": "has no GPU code for",
    "'s kernels on first use": "'s GPU code on first use",
    "most of its kernels reach": "most of its GPU code reaches",
    " holds it at R": " holds the driver at version ",
    "Its usual stack ": "With its usual CUDA, it ",
    "has no stack with CUDA": "cannot be had with CUDA",
    "This stack failed verification": "This set of versions failed our test",
    "This stack has never": "This set of versions has never",
    "once its smoke test passes": "once its test passes on your machine",
    "TensorFlow's Arm wheels have": "TensorFlow's builds for Arm have",
    "cannot solve offline": "cannot choose the versions offline",
    "the conda solver stopped": "the program that reads it stopped",
    "NVIDIA's wheels": "NVIDIA's pip packages",
    "that fits the declared ": "that you allowed by asking for ",
    "pip alone supplies it. With environment.yml, pip will replace the copy that conda adds.": (
        "it comes from pip. This is harmless."
    ),
    "the bundle's README": "the generated README",
}
_MEANINGS = {
    "bundle": "the folder that holds envgen.yml, gpu-env unless you chose another",
    "stack": "a TensorFlow, Keras, CUDA and cuDNN that work together",
    "smoke test": "smoke_test.py, which trains a small model",
    "hook": "a small package that points Python at the environment's own CUDA",
    "front end": "what you use the environment from, such as R or Jupyter",
    "target": "one kind of machine, as envgen.yml describes it",
    "lock": "the exact version of every package, as the bundle lists them",
    "wheel": "a pip package that is ready to install, and needs no compiler",
    "package index": "a server that packages are downloaded from",
    "conda channel": "the server that conda downloads from",
    "PTX": "GPU code that the driver must compile before it runs",
    "glibc": "Linux's C library, whose version `ldd --version` shows",
}


def plainly(text: str) -> str:
    for exact, plain in _REWORDED.items():
        text = text.replace(exact, plain)
    return text


def meanings(texts: Iterable[str]) -> list[str]:
    """A line for each term used as a word, and not in an option, path, command or package name."""
    prose = re.sub(r"`[^`]*`", "", plainly(" ".join(texts)))
    # "wheel 0.37" is the package of that name.
    return [
        f"({term}: {meaning})"
        for term, meaning in _MEANINGS.items()
        if term.lower() in prose.lower()
        and re.search(
            rf"(?i)(?<![\w/\\.'-]){term}(?:e?s|ed)?(?![\w/\\-]|\.\w)(?!(?<=wheel) \d)", prose
        )
    ]
