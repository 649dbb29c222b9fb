"""pixi.toml, and the same tables under [tool.pixi]."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from envgen.catalog.platforms import Platform
from envgen.project.facts import Fact, LeftOut, Offers, OptionalList
from envgen.project.file import ProjectFile
from envgen.project.readers import sources
from envgen.project.readers.conda import channel_facts, conda_facts
from envgen.project.readers.entries import entry_facts, place_of
from envgen.project.readers.tables import Table, toml

_OWN_TABLES = re.compile(r"(?m)^\[(?:workspace|dependencies|pypi-dependencies)\]")


def applies(file: ProjectFile) -> bool:
    has_channels = re.search(r"(?m)^channels *=", file.text)
    return file.name == "pixi.toml" or bool(has_channels and _OWN_TABLES.search(file.text))


def read(file: ProjectFile) -> Iterator[Fact]:
    return pixi_facts(toml(file))


def pixi_facts(root: Table) -> Iterator[Fact]:
    """Each feature is a group, but those of the default environment, which are simply taken."""
    yield from _settings(root.table("workspace") or root.table("project"))
    yield from _feature(root)
    default = root.table("environments").items("default")
    if default and isinstance(default[0], dict):
        default = root.table("environments", "default").texts("features")
    for name in root.table("feature"):
        group = None if name in default else OptionalList("group", name)
        if group:
            yield Offers(root.file.at(), name, only_with=group)
        yield from (replace(f, only_with=group) for f in _feature(root.table("feature", name)))


def _settings(table: Table) -> Iterator[Fact]:
    for entry in table.tables("channels", text_is="channel"):
        yield from channel_facts(entry.text("channel"), table.where("channels"))
    options = table.table("pypi-options")
    if url := options.text("index-url"):
        yield sources.index(url, table.where("index-url"), searched="instead")
    for url in options.texts("extra-index-urls"):
        yield sources.index(url, table.file.where(url), searched="too")
    if options.items("find-links"):
        why = "give each package from there by its path or address"
        yield LeftOut(table.where("find-links"), "find-links", why)


def _feature(table: Table) -> Iterator[Fact]:
    yield from _settings(table)
    targets = table.table("target")
    own = [targets.table(name) for name in targets if _is_for(name, table.file.platform)]
    for key, read_entries in (("dependencies", _conda), ("pypi-dependencies", entry_facts)):
        # A system's own entry takes the place of the general one.
        merged = {k: v for each in (table, *own) for k, v in each.table(key).values.items()}
        yield from read_entries(Table(table.file, merged))


def _is_for(target: str, platform: Platform) -> bool:
    family = platform.conda_subdir.partition("-")[0]
    return target in (platform.conda_subdir, family) or (target == "unix" and family != "win")


def _conda(table: Table) -> Iterator[Fact]:
    for name in table:
        for entry in table.tables(name, text_is="version"):
            if place_of(entry):
                yield LeftOut(table.where(name), name, "envgen builds no conda package")
                continue
            channel = f"{entry.text('channel')}::" if "channel" in entry else ""
            yield from conda_facts(f"{channel}{name} {entry.text('version')}", table.where(name))
