"""Read a Jupyter notebook: its code, what its magics install, and what it recorded as it ran."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from envgen.base.textfile import read_text
from envgen.errors import InputError
from envgen.project.inference.facts import Mention, Place, Source
from envgen.project.inference.rcode import r_source
from envgen.project.inference.scripts import backends_set, model_names
from envgen.project.inference.shell import shell_mentions
from envgen.pycode.reading import read_cells

MAX_BYTES = 100 * 2**20
# Cell magics whose body is not Python.
_OTHER_LANGUAGES = re.compile(
    r"html|javascript|js|latex|markdown|svg|sql|bigquery|r|perl|ruby|script|cython|writefile|file"
)
_SHELL_CELLS = ("bash", "sh", "shell", "system", "sx", "cmd")
# IPython also takes `pip install x` with no ! or % before it.
_MAGIC = re.compile(
    r"(\s*)(?:[\w, ]+=\s*)?(?:!(?!=)|%(?=[a-z]+(?:_[a-z]+)*(?:\s|$))|(?=(?:pip3?|conda) \w))(.*)"
)
_TIMED = re.compile(r"time(?:it)?\s+(?:-\w+\s*\d*\s+)*(.*)")
_PRINTS_A_VERSION = re.compile(r"\b(tf|tensorflow|keras)\.(?:__version__|version\.VERSION)")
_LAST_MILLISECOND = 4 * 10**12


@dataclass
class _Cell:
    number: int
    text: str
    printed: str
    milliseconds: int
    mentions: list[Mention] = field(default_factory=list)
    # The module that %%writefile makes of it.
    writes: str = ""


def read_notebook(path: Path, name: str) -> Source:
    cells, language, python, is_from_colab = _opened(path)
    if language == "r":
        return r_source(name, [(cell.number, cell.text) for cell in cells])
    if language != "python":
        raise InputError(
            f"{path} is a notebook for {language[:30]!r}", hint="envgen reads Python and R"
        )
    texts = [_plain_python(cell, name) for cell in cells]
    code = tuple(zip((cell.number for cell in cells), read_cells(texts), strict=True))
    mentions = [each for cell in cells for each in (*cell.mentions, *_printed_version(cell, name))]
    mentions += [each for number, one in code for each in backends_set(one, name, number)]
    source = Source(
        name,
        code,
        tuple(mentions),
        refers_to=model_names("\n".join(texts)),
        writes=frozenset(cell.writes for cell in cells if cell.writes),
        is_from_colab=is_from_colab,
        ran_on=_day(max((cell.milliseconds for cell in cells), default=0)),
    )
    if kernel := re.match(r"(3\.(?:[5-9]|\d\d))(?!\d)", python):
        ran = Mention("python", f"=={kernel[1]}.*", name, "ran")
        return replace(source, mentions=(*source.mentions, ran))
    return source


def _opened(path: Path) -> tuple[list[_Cell], str, str, bool]:
    """The code cells, the language, its version, and whether Colab wrote the file."""
    # It takes longer to import than most commands take to run.
    import nbformat

    text = read_text(path, MAX_BYTES)
    try:
        book = nbformat.convert(nbformat.reader.reads(text), 4)  # type: ignore[no-untyped-call]
        about = book.metadata
        info, kernel = about.get("language_info") or {}, about.get("kernelspec") or {}
        language = info.get("name") or kernel.get("language") or "python"
        cells = [
            _cell(number, cell)
            for number, cell in enumerate(book.cells, 1)
            if cell.cell_type == "code"
        ]
        is_r = kernel.get("name") == "ir"
        language = "r" if is_r else re.sub(r"^i?python\d*$", "python", language.lower())
        return cells, language, str(info.get("version", "")), "colab" in about
    except (
        nbformat.ValidationError,
        *(ValueError, AttributeError, KeyError, TypeError, RecursionError),
    ) as error:
        raise InputError(
            f"{path} is damaged, or is not a notebook",
            hint="open it in Jupyter and save it again; from GitHub, download the raw file",
        ) from error


def _cell(number: int, cell: Any) -> _Cell:
    outputs = cell.get("outputs") or []
    printed = (each.get("text") or each.get("data", {}).get("text/plain", "") for each in outputs)
    stamp = (cell.get("metadata", {}).get("executionInfo") or {}).get("timestamp", 0)
    is_a_time = isinstance(stamp, int | float) and 0 < stamp < _LAST_MILLISECOND
    text = "".join(cell.source).replace("\r\n", "\n")
    return _Cell(number, text, "\n".join(map("".join, printed)), int(stamp) if is_a_time else 0)


def _day(milliseconds: int) -> str | None:
    if not milliseconds:
        return None
    return datetime.fromtimestamp(milliseconds / 1000, UTC).date().isoformat()


def _plain_python(cell: _Cell, name: str) -> str:
    """The cell line for line, without its magics. What those say goes into `cell`."""
    where, text = str(Place(name, 0, cell.number)), cell.text
    if heading := re.match(r"(?:\s*#.*\n)*\s*%%(\w+)(.*)", text):
        magic, argument = heading[1].lower(), heading[2].strip()
        text = "\n" * heading[0].count("\n") + text[heading.end() :]
        if magic in _SHELL_CELLS:
            for line in text.replace("\\\n", " ").splitlines():
                cell.mentions += shell_mentions(line, where, "installs")
            return ""
        if magic in ("writefile", "file") and argument.endswith(".py"):
            cell.writes = Path(argument.split()[-1]).stem
        elif _OTHER_LANGUAGES.fullmatch(magic):
            return ""
    lines, kept = iter(text.split("\n")), []
    for line in lines:
        if not (found := _MAGIC.fullmatch(line)):
            kept.append(re.sub(r"^(\s*)(?:\?+[\w.]+|[\w.]+\?+)\s*$", r"\1pass", line))
            continue
        indent, command = found.groups()
        continued = 0
        while command.endswith("\\"):
            command, continued = f"{command[:-1]} {next(lines, '')}", continued + 1
        cell.mentions += _magic_mentions(command, where)
        kept += [indent + _as_python(command), *[""] * continued]
    return "\n".join(kept)


def _as_python(magic: str) -> str:
    if timed := _TIMED.fullmatch(magic):
        return timed[1]
    # It runs the project's own file, as an import would.
    if run := re.match(r"run\s+(?:-\w\s+)*(?:\./)?([A-Za-z_]\w*)\.py\b", magic):
        return f"import {run[1]}"
    return "pass"


def _magic_mentions(command: str, where: str) -> Iterator[Mention]:
    if chosen := re.match(r"tensorflow_version\s+([12])\.", command):
        yield Mention("tensorflow", f"=={chosen[1]}.*", where, "installs")
    yield from shell_mentions(command, where, "installs")


def _printed_version(cell: _Cell, name: str) -> Iterator[Mention]:
    """From `print(tf.__version__)`, where nothing else in the cell could have printed it."""
    asked = _PRINTS_A_VERSION.search(cell.text)
    versions = re.findall(r"(?<![\w./-])([123]\.\d+)\.\d+(?![\d./])", cell.printed[:2000])
    if (
        asked
        and len(versions) == 1
        and len(re.findall("(?i)__version__|\\.VERSION", cell.text)) == 1
    ):
        subject = "keras" if asked[1] == "keras" else "tensorflow"
        yield Mention(subject, f"=={versions[0]}.*", str(Place(name, 0, cell.number)), "ran")
