"""Read a Python file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from envgen.base.textfile import read_text
from envgen.project.inference.facts import BACKEND, Mention, Place, Source
from envgen.pycode.facts import Code
from envgen.pycode.reading import read_code

_LOADS_A_MODEL = re.compile(r"load_model|load_weights|saved_model\.load|TFSMLayer")
_END_OF_A_STRING = re.compile(r"""(?<![\w.-])([\w.-]+)/?["']""")


def read_script(path: Path, name: str) -> Source:
    text = read_text(path)
    code = read_code(text)
    return Source(name, ((0, code),), tuple(backends_set(code, name)), refers_to=model_names(text))


def backends_set(code: Code, name: str, cell: int = 0) -> Iterator[Mention]:
    for setting in code.settings:
        if setting.variable == BACKEND and not setting.optional:
            where = str(Place(name, setting.line, cell))
            yield Mention(BACKEND, setting.value.lower(), where, "installs")


def model_names(text: str) -> frozenset[str]:
    """The file names that code which loads a model spells out."""
    return frozenset(_END_OF_A_STRING.findall(text) if _LOADS_A_MODEL.search(text) else ())
