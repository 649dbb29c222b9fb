"""The packages that a line of shell installs."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from packaging.utils import canonicalize_name

from envgen.catalog.imports import import_facts
from envgen.catalog.packages import package_facts, pip_name
from envgen.errors import InputError
from envgen.project.inference.facts import BACKEND, Kind, Mention
from envgen.target.dependency import (
    CONDA_PREFIX,
    Dependency,
    FromGit,
    FromPath,
    FromUrl,
    parse_dependency,
)

_LONGEST = 20_000
_PIP = re.compile(r"(.*[/\\])?pip[\d.]*(\.exe)?")
_CONDA = re.compile(r"(.*[/\\])?(conda|mamba|micromamba)(\.exe)?")
_OTHER_INDEX = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links")
_CHANNEL = ("-c", "--channel")
_TAKES_A_VALUE = {
    *_OTHER_INDEX,
    *_CHANNEL,
    *("-r", "--requirement", "--constraint", "-t", "--target", "--prefix", "-p", "-n", "--name"),
    *("--file", "--trusted-host", "--no-binary", "--only-binary", "--upgrade-strategy"),
    *("--timeout", "--default-timeout", "--retries", "--proxy", "--cache-dir", "--python"),
    *("--use-feature", "--use-deprecated", "--progress-bar", "--root-user-action", "--root"),
}
_USUAL_CHANNELS = ("conda-forge", "defaults", "anaconda")
_CONDA_SPEC = re.compile(r"(?:([\w-]+)::)?([\w.-]+?)(?:(==?)([\d.]*\d)\.?\*?(?:=.*)?|([<>].*))?")


def shell_mentions(line: str, where: str, kind: Kind) -> Iterator[Mention]:
    # A command that was pasted from a web page often has no-break spaces.
    line = line.replace("\xa0", " ")
    if backend := re.search(rf"\b{BACKEND}\s*[= ]\s*[\"']?(\w+)", line):
        yield Mention(BACKEND, backend[1].lower(), where, kind)
    if len(line) > _LONGEST or not re.search(r"\b(install|create|clone)\b", line):
        return
    for words in _commands(line):
        for at, word in enumerate(words):
            verb, *rest = _from_the_verb(words[at + 1 :]) or [""]
            if _PIP.fullmatch(word) and verb == "install":
                yield from _from_pip(rest, where, kind)
            elif _CONDA.fullmatch(word) and verb in ("install", "create"):
                yield from _from_conda(rest, where, kind)
            elif word == "git" and verb == "clone":
                names = (_repository_name(each) for each in _split_options(rest)[0])
                yield from (Mention(name, "", where, "elsewhere") for name in names)
            else:
                continue
            break


def _from_the_verb(words: list[str]) -> list[str]:
    """`pip -q install` has an option before its verb."""
    return next((words[at:] for at, word in enumerate(words) if not word.startswith("-")), [])


def _commands(line: str) -> Iterator[list[str]]:
    # People leave `numpy>=1.2` unquoted, so only a > that stands apart is taken for a redirection.
    lexer = shlex.shlex(
        re.sub(r"\s[12&]?>[^=]\S*[^;&|]*", " ", line), posix=True, punctuation_chars=";&|"
    )
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    try:
        for word in lexer:
            if word.startswith("#"):
                break
            if word.strip(";&|"):
                words.append(word)
            else:
                yield words
                words = []
    except ValueError:
        return  # A quote is never closed, so this is prose.
    yield words


def _split_options(words: list[str]) -> tuple[list[str], list[tuple[str, str]]]:
    """The arguments, and the options with their values."""
    arguments, options, remaining = [], [], iter(words)
    for word in remaining:
        option, equals, value = word.partition("=")
        if not word.startswith("-"):
            arguments.append(word)
        elif option in _TAKES_A_VALUE:
            options.append((option, value if equals else next(remaining, "")))
    return arguments, options


def _from_pip(words: list[str], where: str, kind: Kind) -> Iterator[Mention]:
    arguments, options = _split_options(words)
    is_elsewhere = any(option in _OTHER_INDEX for option, _ in options)
    for text in arguments:
        try:
            dependency = parse_dependency(text, where)
        except InputError:
            continue  # A variable, or a word of the sentence around the command.
        if isinstance(dependency.source, FromGit):
            name = dependency.name or _repository_name(dependency.source.url)
            yield Mention(name, "", where, kind, replace(dependency, name=name))
        elif isinstance(dependency.source, FromPath | FromUrl):
            yield from _from_a_file(dependency, text, kind)
        elif is_elsewhere and not _is_well_known(dependency.name):
            yield Mention(dependency.name, "", where, "elsewhere")
        else:
            yield _mention(dependency, kind)


def _from_a_file(dependency: Dependency, text: str, kind: Kind) -> Iterator[Mention]:
    name, where = dependency.name, dependency.origin
    if name in package_facts().tensorflows and (version := re.search(r"-(\d+\.\d+)\.\d+", text)):
        yield Mention(name, f"=={version[1]}.*", where, kind)
    elif name and isinstance(dependency.source, FromUrl):
        yield Mention(name, "", where, kind, dependency)
    else:
        yield Mention(name or _repository_name(text), "", where, "elsewhere")


def _from_conda(words: list[str], where: str, kind: Kind) -> Iterator[Mention]:
    arguments, options = _split_options(words)
    channels = [value for option, value in options if option in _CHANNEL]
    for parts in filter(None, map(_CONDA_SPEC.fullmatch, arguments)):
        channel, name, _, series, limits = parts.groups("")
        versions = f"=={series}.*" if series else limits
        if name in ("cudatoolkit", "cuda-toolkit", "cuda-version"):
            yield Mention("cuda", versions, where, kind)
            continue
        if _is_well_known(pip_name(name)):
            text = pip_name(name) + versions
        elif all(each in _USUAL_CHANNELS for each in ([channel] if channel else channels)):
            text = CONDA_PREFIX + name + versions
        else:
            yield Mention(pip_name(name), "", where, "elsewhere")
            continue
        try:
            yield _mention(parse_dependency(text, where), kind)
        except InputError:
            continue


def _mention(dependency: Dependency, kind: Kind) -> Mention:
    if (meant := import_facts().meant_by(dependency.name)) != dependency.name:
        dependency = Dependency(meant, origin=dependency.origin)
    return Mention(dependency.name, dependency.specifier, dependency.origin, kind, dependency)


def _is_well_known(name: str) -> bool:
    stack = ("python", "keras", *package_facts().tensorflows)
    return name in stack or name in import_facts().packages.values()


def _repository_name(address: str) -> str:
    return canonicalize_name(address.rstrip("/").rpartition("/")[2].removesuffix(".git"))
