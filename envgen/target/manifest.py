"""envgen.yml: the one file in a bundle that people edit."""

from __future__ import annotations

import io
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from ruamel.yaml import YAML
from ruamel.yaml.comments import Comment, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from envgen.base.yamlfile import MAX_BYTES, Node, parse_yaml, read_yaml_text
from envgen.errors import InputError, did_you_mean, excerpt
from envgen.target import values
from envgen.target.formats import FIRST, Format, format_named, lowest_format
from envgen.target.options import FIELDS, LISTS, SWITCHES, Target, Value
from envgen.target.spec import Spec, parse_target

FILE_NAME = "envgen.yml"
MAX_TARGETS = 100
FIRST_TARGET = "main"
_OF_A_MACHINE = ("gpu", "os", "arch", "glibc", "driver", "cuda", "cuda-from")
_TOP_KEYS = ("format", "targets", "same-tensorflow")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
SCHEMA_FILE = "envgen.schema.json"
_NEW_FILE = f"""\
# yaml-language-server: $schema={SCHEMA_FILE}
# The declared target. Edit it, then run `envgen make`: the other files follow from this one.
format: {FIRST.number}
"""


@dataclass(frozen=True)
class Manifest:
    """The top-level keys, the named targets that build on them, and the text they came from."""

    common: Target = field(default_factory=Target)
    named: Mapping[str, Target] = field(default_factory=dict)
    same_tensorflow: bool = True
    text: str = _NEW_FILE
    format: Format = FIRST

    def targets(self) -> dict[str | None, Target]:
        if not self.named:
            return {None: self.common}
        return {label: self.common.updated(target) for label, target in self.named.items()}

    def specs(self) -> list[Spec]:
        return [parse_target(each, label, self.format) for label, each in self.targets().items()]


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / FILE_NAME
    # Reading a pipe or a device could wait for ever.
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file", hint="move it away")
    return parse_manifest(read_yaml_text(path), str(path)) if path.exists() else None


def parse_manifest(text: str, name: str = FILE_NAME) -> Manifest:
    return _Reader(name).manifest(text)


def with_keys(
    manifest: Manifest,
    changes: Target,
    label: str | None = None,
    without: Sequence[str] = (),
    packages: Sequence[str] = (),
) -> Manifest:
    """The manifest with these keys saved in it, and the user's comments and layout kept.

    `packages`, if any, take the place of its `add:` list.
    """
    old = _own(manifest, label)
    shared = {index.name: index.url for index in manifest.common.indexes}
    indexes = [
        replace(index, url=index.url or shared.get(index.name, "")) for index in changes.indexes
    ]
    new = old.updated(replace(changes, indexes=indexes))
    for index in (index for index in new.indexes if not index.url):
        raise InputError(
            f"{FILE_NAME} has no index named {index.name}",
            hint=f"give its address too: --index {index.name}=URL",
        )
    before, after = old.declared(), new.declared()
    after |= {"add": tuple(packages)} if packages else {}
    changed = {key: value for key, value in after.items() if before.get(key) != value}
    removed = [key for key in without if key in before]
    if not changed and not removed:
        return manifest
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    text = manifest.text
    if parse_yaml(text, FILE_NAME).value is None:
        text = f"{text.rstrip()}\nformat: {FIRST.number}\n".lstrip()
    try:
        document = section = yaml.load(text)
    except (YAMLError, ValueError) as error:
        raise InputError(
            f"cannot save options into this {FILE_NAME}", hint="edit the file by hand"
        ) from error
    if (needed := lowest_format(changed)).number > manifest.format.number:
        _raise_format(document, manifest, needed)
    if label:
        section = _section(_section(document, "targets"), label)
    for key, value in changed.items():
        _set(section, key, value)
    for key in removed:
        _remove(section, _spelling(section, key))
    output = io.StringIO()
    yaml.dump(document, output)
    # A Windows checkout adds a byte to each line.
    if len(output.getvalue().replace("\n", "\r\n").encode()) > MAX_BYTES:
        raise InputError(
            f"{FILE_NAME} would be larger than the limit of {MAX_BYTES // 1024} KB",
            hint="list only the packages that the project imports",
        )
    return parse_manifest(output.getvalue())


def as_team(manifest: Manifest) -> Manifest:
    """Its one machine becomes the target FIRST_TARGET, and its other keys are shared."""
    own = {key: value for key, value in manifest.common.declared().items() if key in _OF_A_MACHINE}
    shared = with_keys(manifest, Target(), without=list(own))
    return with_keys(shared, Target.from_keys(own), FIRST_TARGET)


def without_packages(manifest: Manifest, label: str | None, unwanted: Collection[str]) -> Manifest:
    """In a list of one package a line, a comment beside one stays on as a line of its own."""
    own = _own(manifest, label)
    kept = [text for text in own.add if text not in unwanted]
    if len(kept) == len(own.add):
        return manifest

    def rewritten() -> Manifest:
        return with_keys(manifest, Target(), label, [] if kept else ["add"], kept)

    section, lines = YAML().load(manifest.text), manifest.text.split("\n")
    section = _section(_section(section, "targets"), label) if label else section
    items = section.get(_spelling(section, "add"))
    if not isinstance(items, CommentedSeq) or items.fa.flow_style() or items.anchor.value:
        return rewritten()
    entries = [index for index, item in enumerate(items) if item is not None]
    # The reader has one text for each entry, however the entry is spelled.
    for index, text in reversed(list(zip(entries, own.add, strict=True))):
        if text in unwanted:
            at = items.lc.item(index)[0]
            comment = re.fullmatch(r"(\s*).*?\s(#.*)", lines[at])
            lines[at : at + 1] = ["".join(comment.groups())] if comment else []
    with suppress(InputError):
        shortened = parse_manifest("\n".join(lines))
        if _own(shortened, label).add == tuple(kept):
            return shortened
    # An entry runs over several lines.
    return rewritten()


def _own(manifest: Manifest, label: str | None) -> Target:
    return manifest.named.get(label, Target()) if label else manifest.common


def _remove(section: Any, key: str) -> None:
    """ruamel keeps the comments below a key with it, so an emptied key stays to hold them."""
    if key in getattr(section, "ca", Comment()).items:
        section[key] = None
    else:
        section.pop(key, None)


def _raise_format(document: Any, manifest: Manifest, new: Format) -> None:
    """Write out each default that the new format would read differently."""
    document[_spelling(document, "format")] = new.number
    for label, target in manifest.targets().items():
        if not target.gpu or not target.os:
            continue
        before, after = (parse_target(target, label, each) for each in (manifest.format, new))
        section = _section(_section(document, "targets"), label) if label else document
        for key in ("glibc", "name"):
            if getattr(before, key) != getattr(after, key):
                _set(section, key, getattr(before, key))


def _normal(key: object) -> str:
    return str(key).strip().lower().replace("_", "-")


def _spelling(section: Any, key: str) -> Any:
    return next((each for each in section if _normal(each) == _normal(key)), key)


def _section(parent: Any, key: str) -> Any:
    spelled = _spelling(parent, key)
    if parent.get(spelled) is None:
        parent[spelled] = {}
    return parent[spelled]


def _set(section: Any, key: str, value: Value) -> None:
    key = _spelling(section, key)
    old = section.get(key)
    if isinstance(value, dict):
        for name, entry in value.items():
            for part, item in entry.items():
                _set(_section(_section(section, key), name), part, item)
    elif not isinstance(value, tuple):
        section[key] = _scalar(value)
    elif isinstance(old, CommentedSeq) and not old.anchor.value:
        # Editing items in place keeps the comments beside and below them.
        for index, item in enumerate(value):
            if index == len(old):
                old.append(_scalar(item))
            elif old[index] != item:
                old[index] = _scalar(item)
        while len(old) > len(value):
            _drop_last(old)
    else:
        items = CommentedSeq(_scalar(item) for item in value)
        if key in section:
            items.fa.set_flow_style()
        section[key] = items


def _drop_last(items: CommentedSeq) -> None:
    """ruamel keeps the comments that follow a list on its last item, so hand them up."""
    last = len(items) - 1
    comment = items.ca.items.pop(last, [None])[0]
    del items[last]
    if comment is None:
        return
    if kept := items.ca.items.get(last - 1, [None])[0]:
        kept.value += comment.value
    else:
        items.ca.items[last - 1] = [comment, None, None, None]


def _scalar(value: str | bool) -> object:
    """Quote versions, which other YAML readers would take for numbers."""
    if isinstance(value, str) and not value[:1].isalpha():
        return DoubleQuotedScalarString(value)
    return value


class _Reader:
    """Collects every problem in the file, so that one run reports them all."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._problems: list[InputError] = []

    def manifest(self, text: str) -> Manifest:
        keys = self._keys(parse_yaml(text, self._name))
        node = keys.pop("format", Node(str(FIRST.number), 0))
        stated = format_named(node.plain(), f"{self._name}:{node.line}")
        named = self._named(keys.pop("targets")) if "targets" in keys else {}
        same = self._switch("same-tensorflow", keys.pop("same-tensorflow", Node("true", 0)))
        common = self._target(keys, (*FIELDS, *_TOP_KEYS))
        if len(self._problems) == 1:
            raise self._problems[0]
        if self._problems:
            raise InputError(
                f"{self._name} has {len(self._problems)} problems",
                details=[f"{error.message} ({error.hint})" for error in self._problems[:20]],
                hint="correct them and run again",
            )
        return Manifest(common, named, same, text, stated)

    def _keys(self, node: Node) -> dict[str, Node]:
        if not isinstance(node.value, dict):
            if node.value is not None:
                self._problem(node, "expected keys and values", "write lines such as os: linux")
            return {}
        keys: dict[str, Node] = {}
        for key, child in node.value.items():
            if _normal(key) in keys:
                self._problem(child, f"{key!r} is given twice", "keep one")
            keys[_normal(key)] = child
        return keys

    def _named(self, node: Node) -> dict[str, Target]:
        if not isinstance(node.value, dict):
            self._problem(node, "targets must give each target a name", "indent laptop: under it")
            return {}
        if len(node.value) > MAX_TARGETS:
            self._problem(node, f"more than the limit of {MAX_TARGETS} targets", "split the file")
            return {}
        self._keys(node)  # Names that differ only in case would share a folder on Windows.
        for label, child in node.value.items():
            self._validate("name", label, child)
            if "." in label:
                self._problem(child, f"the target name {label!r} has a dot", "use - or _")
        return {
            label: self._target(self._keys(child), tuple(FIELDS))
            for label, child in node.value.items()
        }

    def _target(self, keys: dict[str, Node], allowed: tuple[str, ...]) -> Target:
        declared: dict[str, object] = {}
        for key, node in keys.items():
            if key not in FIELDS:
                hint = did_you_mean(key, allowed) or f"the keys are: {', '.join(allowed)}"
                self._problem(node, f"unknown key {excerpt(key, 60)!r}", hint)
            elif node.value is None:
                continue
            elif key in SWITCHES:
                declared[key] = self._switch(key, node)
            elif key in LISTS:
                declared[key] = self._texts(key, node)
            elif key == "indexes":
                declared[key] = self._indexes(node)
            else:
                declared[key] = self._text(key, node)
        return Target.from_keys(declared)

    def _indexes(self, node: Node) -> dict[str, dict[str, object]]:
        hint = "write it as lab: {url: URL, packages: [NAME]}"
        if not isinstance(node.value, dict):
            self._problem(node, "indexes must give each index a name", hint)
            return {}
        indexes: dict[str, dict[str, object]] = {}
        served: set[str] = set()
        for name, child in node.value.items():
            self._validate("index", name, child)
            keys = self._keys(child) if isinstance(child.value, dict) else {}
            if "url" not in keys or not keys.keys() <= {"url", "packages"}:
                self._problem(child, f"the index {excerpt(name)!r} takes a url and packages", hint)
                continue
            packages = self._texts("packages", keys.get("packages", Node(None, child.line)))
            names = set(map(canonicalize_name, packages))
            for twice in sorted(names & served):
                self._problem(child, f"{twice} is under two indexes", "keep it under one")
            served |= names
            indexes[name] = {"url": self._text("url", keys["url"]), "packages": packages}
        return indexes

    def _texts(self, key: str, node: Node) -> list[str]:
        items = node.value if isinstance(node.value, list) else [node]
        return [self._text(key, item) for item in items if item.value is not None]

    def _text(self, key: str, node: Node) -> str:
        value = node.plain()
        if key == "add" and isinstance(value, dict) and list(value) == ["conda"]:
            # "- conda: ffmpeg", with a space, is a mapping to YAML.
            value = f"conda:{value['conda']}"
        if not isinstance(value, str):
            self._problem(node, f"{key} takes plain text", "give one value, in quotes if need be")
            return ""
        self._validate(key, value.strip(), node)
        return value.strip()

    def _switch(self, key: str, node: Node) -> bool:
        word = str(node.value).strip().lower()
        if word not in _BOOLEANS:
            self._problem(node, f"{key} must be true or false", f"write {key}: true")
        return _BOOLEANS.get(word, False)

    def _validate(self, key: str, text: str, node: Node) -> None:
        try:
            values.validate(key, text)
        except InputError as error:
            self._problem(node, error.message, error.hint, error.details)

    def _problem(self, node: Node, message: str, hint: str, details: tuple[str, ...] = ()) -> None:
        where = f"{self._name}:{node.line}"
        self._problems.append(InputError(f"{where}: {message}", details=details, hint=hint))
