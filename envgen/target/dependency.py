"""A package that is asked for: its name, the versions allowed, and where it comes from."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from envgen.errors import InputError, excerpt, redact

CONDA_PREFIX = "conda:"
ARCHIVES = (".whl", ".tar.gz", ".zip", ".tgz", ".tar.bz2")

_HINT = 'write it as pandas, "pandas>=2", conda:ffmpeg, "-e ." or "NAME @ git+URL@REF"'
_CONDA_SPEC = re.compile(
    r"(?:conda-forge::)?([a-z0-9_][a-z0-9_.-]*)((?: *[<>=!~ ][a-z0-9_.*<>=!~|,+ ]*[a-z0-9*])?)"
)
_NO_DEPS = " --no-deps"
_EDITABLE = re.compile(r"(?:-e|--editable)[= ]\s*(.+)")
_NAMED = re.compile(r"([A-Za-z0-9][\w.-]*\s*(?:\[[\w\s,.-]*\])?)\s*@\s*(.+)", re.ASCII)
_PATH = re.compile(r"[.~/\\]|[A-Za-z]:[/\\]|[^<>=!;\[]*[/\\]")
_ADDRESS = re.compile(r"[A-Za-z][\w+.-]+://|file:")
_GIT_REFERENCE = re.compile(r"\w[\w./+-]*", re.ASCII)
# How the name starts under which a uv project depends on its own bundle.
BUNDLE_PINS = "envgen-pins"


@dataclass(frozen=True)
class FromIndex:
    """A pip package index: one that `indexes:` names, or else the user's usual one."""

    name: str | None = None


@dataclass(frozen=True)
class FromConda:
    """conda-forge."""


@dataclass(frozen=True)
class FromPath:
    """A folder or an archive. In envgen.yml and in a lock, it is relative to the bundle."""

    # With forward slashes on every system.
    path: str
    editable: bool = False
    # False, spelled "--no-deps", where `add:` lists its needs in place of what it says itself.
    with_needs: bool = True

    @property
    def is_archive(self) -> bool:
        return self.path.endswith(ARCHIVES)


@dataclass(frozen=True)
class FromGit:
    # Without pip's "git+".
    url: str
    # A branch, tag or commit. None is the default branch.
    reference: str | None = None
    subdirectory: str | None = None


@dataclass(frozen=True)
class FromUrl:
    """The direct address of an archive."""

    url: str


Source = FromIndex | FromConda | FromPath | FromGit | FromUrl


@dataclass(frozen=True)
class Dependency:
    # In pip's normal form, or as conda spells it. Empty where only the package's files tell it.
    name: str
    # In the syntax of its source's manager.
    specifier: str = ""
    extras: tuple[str, ...] = ()
    marker: str = ""
    source: Source = FromIndex()
    # Where it was read, as in "requirements.txt:3". Empty for the user's own.
    origin: str = field(default="", compare=False)
    # The name as it was typed, which stored bundles have.
    spelling: str = field(default="", compare=False)

    @property
    def in_conda(self) -> bool:
        return isinstance(self.source, FromConda)

    @property
    def is_direct(self) -> bool:
        """Whether it is one particular folder, file or repository, and no index's."""
        return not isinstance(self.source, FromIndex | FromConda)

    @property
    def requirement(self) -> Requirement:
        """A named pip package's versions, extras and marker, without its source."""
        return Requirement(str(replace(self, source=FromIndex())))

    @property
    def conda_spec(self) -> str:
        return self.name + self.specifier

    def __str__(self) -> str:
        """As `add:` spells it."""
        name, source = self.spelling or self.name, self.source
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        marker = f"; {self.marker}" if self.marker else ""
        if isinstance(source, FromConda):
            return CONDA_PREFIX + self.conda_spec
        if isinstance(source, FromIndex):
            return name + extras + self.specifier + marker
        place = _spelled(source)
        is_named = name and name != _name_of_wheel(place)
        text = (
            f"{name}{extras} @ {place}" if is_named or (name and "://" in place) else place + extras
        )
        editable = "-e " if isinstance(source, FromPath) and source.editable else ""
        alone = _NO_DEPS if isinstance(source, FromPath) and not source.with_needs else ""
        return f"{editable}{text} {marker}".rstrip() + alone


def parse_dependency(text: str, origin: str = "") -> Dependency:
    text = text.strip()
    if text.lower().startswith(CONDA_PREFIX):
        return _in_conda(text[len(CONDA_PREFIX) :], origin)
    if text.endswith(_NO_DEPS):
        whole = parse_dependency(text.removesuffix(_NO_DEPS), origin)
        if not isinstance(whole.source, FromPath):
            raise InputError(f"--no-deps is only for a folder or a file, not {whole}", hint=_HINT)
        return replace(whole, source=replace(whole.source, with_needs=False))
    editable = _EDITABLE.fullmatch(text)
    rest = editable[1] if editable else text
    is_placed = _NAMED.fullmatch(rest) or _ADDRESS.match(rest) or _PATH.match(rest)
    if editable or is_placed or rest.endswith(ARCHIVES):
        return _direct(rest, origin, editable=bool(editable))
    dependency = _on_an_index(text, origin)
    if not re.fullmatch(r"""[\w\[\]()<>=!~*.,;+'" -]+""", text, re.ASCII) or " -" in text:
        raise InputError(f"{text!r} holds characters that no requirement needs", hint=_HINT)
    return dependency


def relative_to_bundle(text: str, bundle: Path, written_in: Path = Path()) -> str:
    """An entry of `add:` whose path, if it has one, starts from the folder `written_in`."""
    dependency = parse_dependency(text)
    if not isinstance(source := dependency.source, FromPath):
        return text
    # Links are not followed: where one leads is this machine's business.
    place = os.path.abspath(written_in / os.path.expanduser(source.path))  # noqa: PTH100, PTH111
    try:
        path = Path(os.path.relpath(place, bundle)).as_posix()
    except ValueError as error:
        raise InputError(
            f"{source.path} is on another drive than {bundle}, so teammates could not find it",
            hint="copy it into the project's folder",
        ) from error
    return str(replace(dependency, source=replace(source, path=path)))


def _in_conda(text: str, origin: str) -> Dependency:
    match = _CONDA_SPEC.fullmatch(text.strip().lower())
    if not match:
        raise InputError(
            f"{text!r} is not a package from conda-forge",
            hint='write it as conda:ffmpeg or "conda:ffmpeg>=6"; no other channel is used',
        )
    return Dependency(match[1], match[2], source=FromConda(), origin=origin)


def _on_an_index(text: str, origin: str) -> Dependency:
    try:
        parsed = Requirement(text)
    except InvalidRequirement as error:
        raise InputError(f"{text!r} is not a pip requirement", hint=_HINT) from error
    return Dependency(
        canonicalize_name(parsed.name),
        str(parsed.specifier),
        tuple(sorted(parsed.extras)),
        str(parsed.marker or ""),
        origin=origin,
        spelling=parsed.name,
    )


def _direct(text: str, origin: str, *, editable: bool) -> Dependency:
    text, *marker = re.split(r"\s+;|;\s+(?=\w+\s*[<>=!~])", text, maxsplit=1)
    named = _NAMED.fullmatch(text)
    name, place = named.groups() if named else ("", text)
    bare = re.sub(r"\[[\w\s,.-]*\]$", "", place.strip())
    place, extras = bare, place.strip().removeprefix(bare)
    source: Source
    if _ADDRESS.match(place):
        place, _, fragment = place.partition("#")
        options = {key: items[0] for key, items in parse_qs(fragment).items()}
        name = name or options.get("egg", "")
        source = _at_address(place, options, editable=editable)
    else:
        source = _at_path(place, editable=editable)
    name = name or _name_of_wheel(place)
    # A stand-in name lets pip's own grammar check the extras and the marker.
    parsed = _on_an_index(";".join([(name or "unnamed") + extras, *marker]), origin)
    return (
        replace(parsed, source=source)
        if name
        else replace(parsed, name="", spelling="", source=source)
    )


def _at_path(text: str, *, editable: bool) -> FromPath:
    path = FromPath(PurePosixPath(text.strip().replace("\\", "/")).as_posix(), editable)
    if editable and path.is_archive:
        raise InputError(
            f"{text} is a file, and only a folder can be editable", hint="leave out -e"
        )
    # Requirements files have no way to quote these, and would take a final [x] for an extra.
    if re.search(r'["#]|\$\{|[]\s]$', path.path):
        raise InputError(
            f"pip cannot read the path {text!r}",
            hint='rename it, without " # or ${, and with no ] or space at its end',
        )
    return path


def _at_address(address: str, options: dict[str, str], *, editable: bool) -> Source:
    scheme, _, rest = address.partition(":")
    if scheme == "file":
        path = unquote(rest.removeprefix("//localhost").removeprefix("//"))
        return _at_path(re.sub(r"^/(?=[A-Za-z]:)", "", path), editable=editable)
    if _holds_a_login(address):
        raise InputError(
            f"{excerpt(address, 200)} holds a login, which must not be saved in a bundle",
            hint="leave it out, and keep it in ~/.netrc or in git's credential helper",
        )
    if not re.fullmatch(r"[\w.~:/?@!&=+,%-]+", address, re.ASCII):
        raise InputError(f"{address!r} holds characters that no address needs", hint=_HINT)
    if scheme in ("git", "git+git", "git+https", "git+http", "git+ssh", "git+file"):
        return _in_git(address.removeprefix("git+"), options.get("subdirectory"))
    if scheme in ("http", "https") and urlsplit(address).path.endswith(ARCHIVES):
        digest = options.get("sha256", "")
        return FromUrl(
            address + (f"#sha256={digest}" if re.fullmatch("[0-9a-f]{64}", digest) else "")
        )
    raise InputError(
        f"{address} is neither a git repository nor a package's file",
        hint='write "NAME @ git+https://HOST/PATH@REF", or the address of a .whl or .tar.gz',
    )


def _holds_a_login(address: str) -> bool:
    # ssh's "git@" names an account that everyone shares, and git's "@v1" is a reference.
    host, _, path = re.sub(r"^git\+ssh://[\w.-]+@|^.*?://", "", address).partition("/")
    is_plain_host = re.fullmatch(r"(?:[\w.-]*|\[[\w:]+\])(?::\d+)?", host)
    return not is_plain_host or redact(f"/{path}") != f"/{path}"


def _in_git(address: str, subdirectory: str | None) -> FromGit:
    path = urlsplit(address).path
    reference = path.rpartition("@")[2] if "@" in path else None
    for part in (reference, subdirectory):
        if part is not None and (not _GIT_REFERENCE.fullmatch(part) or ".." in part):
            raise InputError(f"{part!r} cannot be part of a git address", hint=_HINT)
    return FromGit(address.removesuffix(f"@{reference}"), reference, subdirectory)


def _spelled(source: FromPath | FromGit | FromUrl) -> str:
    if isinstance(source, FromUrl):
        return source.url
    if isinstance(source, FromPath):
        # A bare word would be read back as a package's name.
        return (
            source.path
            if re.match(r"\.\.?(/|$)|[~/]|[A-Za-z]:/", source.path)
            else f"./{source.path}"
        )
    reference = f"@{source.reference}" if source.reference else ""
    subdirectory = f"#subdirectory={source.subdirectory}" if source.subdirectory else ""
    return f"git+{source.url}{reference}{subdirectory}"


def _name_of_wheel(place: str) -> str:
    try:
        return parse_wheel_filename(
            unquote(PurePosixPath(place.partition("#")[0].replace("\\", "/")).name)
        )[0]
    except InvalidWheelFilename:
        return ""
