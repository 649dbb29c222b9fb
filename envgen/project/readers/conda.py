"""conda's package specifications, and the lists that conda and mamba print."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from envgen.catalog.packages import package_facts
from envgen.errors import InputError, excerpt
from envgen.project.facts import Fact, LeftOut, Needs, Origin
from envgen.project.file import ProjectFile, located
from envgen.project.readers.requirements import entries, needs
from envgen.target import values
from envgen.target.dependency import CONDA_PREFIX, parse_dependency

_EXPORTED = re.compile(r"(?m)^[ \t]*[\w.-]+=[\w.+!]+=[\w.+<>]+[ \t]*(?:#.*)?$")
_EXPLICIT = re.compile(r"(?m)^[ \t]*@EXPLICIT\b")
_TABLE_HEAD = re.compile(r"(?m)^[# \t]*Name[ \t]+Version[ \t]+Build\b")
_ARCHIVE = re.compile(r"(.*)/[\w-]+/([\w.-]+)-([\w.+!]+)-([\w.+]+)\.(?:conda|tar\.bz2)(?:#.*)?")
_BRACKETED = re.compile(r"""(\w+) *= *(?:"([^"]*)"|'([^']*)'|([^,\]]*))""")
_SUBDIR = re.compile(r"/(?:noarch|(?:linux|osx|win)-\w+)$")


def applies(file: ProjectFile) -> bool:
    return any(like.search(file.text) for like in (_EXPORTED, _EXPLICIT, _TABLE_HEAD))


def read(file: ProjectFile) -> Iterator[Fact]:
    head = _TABLE_HEAD.search(file.text)
    first_row = file.text.count("\n", 0, head.end()) + 2 if head else 1
    for number, entry in entries(file.text):
        origin, words = file.at(number), entry.split()
        if number < first_row or entry == "@EXPLICIT" or not re.search(r"\w", entry):
            continue
        if head:
            yield installed(origin, *words[:4])
        elif _EXPORTED.fullmatch(entry):
            yield installed(origin, *entry.split("="))
        else:
            yield from conda_facts(entry, origin)


def installed(
    origin: Origin, name: str, version: str = "", build: str = "", channel: str = ""
) -> Fact:
    if build in ("pypi_0", "<pip>"):
        return needs(f"{name}=={version}", origin)
    if build in ("dev_0", "<develop>"):
        return LeftOut(
            origin, name, "it was installed from a folder: add that with -e", package=name
        )
    return _needs(f"{name}={version}", origin, name, f"={version}", build, channel)


def conda_facts(text: str, origin: Origin) -> Iterator[Fact]:
    """A MatchSpec: `bioconda::pysam=0.22=py*`, `numpy >=1.2` or `numpy[version=">=1.2"]`."""
    if archive := _ARCHIVE.fullmatch(text):
        channel, name, version, build = archive.groups()
        yield installed(origin, name, version, build, channel)
        return
    spec, _, brackets = text.partition("[")
    keys = {key: "".join(value) for key, *value in _BRACKETED.findall(brackets)}
    channel, _, spec = re.sub("[\"']", "", spec).rpartition("::")
    name = values.conda_name(spec := _tight(spec))
    # "=1.2=build" and " 1.2 build" end in a build string; ">=1,<=2" does not.
    version, *build = re.split(r"(?<=[\w*])[= ]", spec[len(name) :].strip(), maxsplit=1)
    version = _tight(keys.get("version", version))
    version = f"={version}" if version[:1].isdigit() else version
    yield _needs(
        text, origin, name, version, keys.get("build", "".join(build)), keys.get("channel", channel)
    )


def is_public(channel: str) -> bool:
    """Whether it is one of the well-known channels, whose names mean what conda-forge's do."""
    path = _SUBDIR.sub("", channel.lower().strip().rstrip("/")).partition("/label/")[0]
    return not path or path.rpartition("/")[2] in package_facts().public_channels


def channel_facts(channel: str, origin: Origin) -> Iterator[Fact]:
    if not is_public(channel):
        why = "envgen uses conda-forge alone, so check that no package is this channel's"
        yield LeftOut(origin, f"the channel {excerpt(channel, 100)}", why)


def _tight(text: str) -> str:
    return re.sub(r" ?([<>=!~,|]+) ?", r"\1", " ".join(text.lower().split()))


def _needs(text: str, origin: Origin, name: str, version: str, build: str, channel: str) -> Fact:
    facts = package_facts()
    # envgen chooses these itself, wherever the project had them from.
    if not is_public(channel) and name not in ("python", *facts.tensorflows, *facts.follow_python):
        why = f"it is from the channel {excerpt(channel, 100)}, and envgen uses conda-forge alone"
        return LeftOut(origin, name, why, package=name)
    spec = CONDA_PREFIX + name + (version if version.strip("=*") else "")
    with located(origin):
        try:
            values.validate("add", spec)
        except InputError as error:
            raise InputError(
                f"{excerpt(text)!r} is not a conda package", hint="write pandas or pandas=2.2"
            ) from error
    return Needs(origin, text, replace(parse_dependency(spec), origin=str(origin)), build)
