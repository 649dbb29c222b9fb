"""Read R scripts, R Markdown, DESCRIPTION and renv.lock."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from email.parser import HeaderParser
from pathlib import Path

from markdown_it import MarkdownIt
from pygments.lexers.r import SLexer
from pygments.token import Comment

from envgen.base.textfile import read_text
from envgen.errors import InputError
from envgen.project.inference.facts import BACKEND, Mention, Place, Source
from envgen.project.inference.shell import shell_mentions
from envgen.pycode.facts import Code, Import
from envgen.pycode.reading import read_code

_NAME = r"[A-Za-z][A-Za-z0-9.]*"
_ATTACHES = re.compile(
    rf"""\b(?:library|require)\(\s*["']?({_NAME})["']?\s*\)|(?<![\w.:"'])({_NAME}):::?[A-Za-z]"""
)
# reticulate's, which reach Python's packages.
_IMPORTS = re.compile(r"""(?<![\w.$])import\(\s*["']([A-Za-z_][\w.]*)["']""")
_INSTALLS = re.compile(r"""\bpy_(?:install|require)\(\s*(?:c\(([^()]*)\)|(["'][^"']*["']))""")
_TENSORFLOW = re.compile(
    r"""(?:install_tensorflow\((?:[^()]*\bversion\s*=)?|install_keras\([^()]*\btensorflow\s*=)"""
    r"""\s*["'](\d\.\d+)"""
)
_BACKEND = re.compile(rf"""(?:use_backend\(|{BACKEND}["']?\s*=)\s*["'](\w+)""")
_LOCK_BYTES = 20 * 2**20


def read_r_script(path: Path, name: str) -> Source:
    return r_source(name, [(0, read_text(path))])


def read_r_markdown(path: Path, name: str) -> Source:
    text = read_text(path)
    r, python = _chunks(text, "r"), _chunks(text, "python")
    source = r_source(name, [(0, r)])
    if not python.strip():
        return source
    return replace(source, python=(*source.python, (0, read_code(python))))


def _chunks(text: str, language: str) -> str:
    """The code in one language, each line at its own number."""
    lines = [""] * (text.count("\n") + 1)
    for token in MarkdownIt().parse(text):
        is_ours = re.match(rf"(?i)\{{{language}\b", token.info.strip())
        if token.type == "fence" and token.map and is_ours:
            code, start = token.content.splitlines(), token.map[0] + 1
            lines[start : start + len(code)] = code
    return "\n".join(lines)


def r_source(name: str, cells: Sequence[tuple[int, str]]) -> Source:
    packages: list[tuple[str, Place]] = []
    mentions: list[Mention] = []
    python = []
    for cell, text in cells:
        tokens = SLexer(stripnl=False).get_tokens(text)
        code = "".join(token for kind, token in tokens if kind not in Comment)
        packages += [(m[1] or m[2], place) for m, place in _found(_ATTACHES, code, name, cell)]
        mentions += _mentions(code, name, cell)
        if imports := [Import(m[1], place.line) for m, place in _found(_IMPORTS, code, name, cell)]:
            python.append((cell, Code(imports=tuple(imports))))
    attached = {package for package, _ in packages}
    # Other packages have an import() too, for data files.
    reaches_python = attached & {"reticulate", "keras", "keras3", "tensorflow"}
    return Source(name, tuple(python if reaches_python else ()), tuple(mentions), tuple(packages))


def _found(
    pattern: re.Pattern[str], code: str, name: str, cell: int
) -> Iterator[tuple[re.Match[str], Place]]:
    line, end = 1, 0
    for match in pattern.finditer(code):
        line, end = line + code.count("\n", end, match.start()), match.start()
        yield match, Place(name, line, cell)


def _mentions(code: str, name: str, cell: int) -> Iterator[Mention]:
    for match, place in _found(_TENSORFLOW, code, name, cell):
        yield Mention("tensorflow", f"=={match[1]}.*", str(place), "installs")
    for match, place in _found(_BACKEND, code, name, cell):
        yield Mention(BACKEND, match[1].lower(), str(place), "installs")
    for match, place in _found(_INSTALLS, code, name, cell):
        quoted = re.findall(r"""["'][^"']*["']""", match[1] or match[2])
        yield from shell_mentions(f"pip install {' '.join(quoted)}", str(place), "installs")


def read_description(path: Path, name: str) -> Source:
    """Its versions are those of R's packages, and say nothing of TensorFlow's."""
    text = read_text(path)
    fields = HeaderParser().parsestr(text.lstrip())
    if "Package" not in fields and "Imports" not in fields:
        raise InputError(f"{path} describes no R package", hint="check that it was saved whole")
    entries = ",".join(str(fields.get(key, "")) for key in ("Depends", "Imports")).split(",")
    names = (found[0] for entry in entries if (found := re.match(_NAME, entry.strip())))
    return Source(name, r_packages=_placed([each for each in names if each != "R"], text, name))


def read_renv_lock(path: Path, name: str) -> Source:
    text = read_text(path, _LOCK_BYTES)
    try:
        lock = json.loads(text)
        entries = lock["Packages"].items()
        # A package from GitHub is not the one that CRAN has under its name.
        names = [key for key, entry in entries if entry.get("Source", "Repository") == "Repository"]
        names += [key for key, _ in entries if key in ("keras", "keras3", "tensorflow")]
        python = re.match(r"3\.\d+", lock.get("Python", {}).get("Version", ""))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is not renv's", hint="write it again with renv::snapshot()"
        ) from error
    mentions = (Mention("python", f"=={python[0]}.*", name, "installs"),) if python else ()
    names = [each for each in dict.fromkeys(names) if re.fullmatch(_NAME, each)]
    return Source(name, mentions=mentions, r_packages=_placed(names, text, name))


def _placed(packages: list[str], text: str, name: str) -> tuple[tuple[str, Place], ...]:
    """These parsers keep no line numbers, so each gets the first line that lists it."""

    def line(package: str) -> int:
        found = re.search(
            rf'(?m)(?:^[ \t]+"?|[:,] *){re.escape(package)}(?:": *\{{| *[(,]|$)', text
        )
        return text.count("\n", 0, found.start()) + 1 if found else 1

    return tuple((package, Place(name, line(package))) for package in packages)
