"""Commits of git repositories, fetched into the cache without running anything that they hold."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from envgen.base import process
from envgen.base.folders import cache_folder, remove_tree
from envgen.base.locks import exclusive
from envgen.base.network import Network
from envgen.base.networkfaults import OFFLINE_HINT
from envgen.errors import InputError, ToolError
from envgen.target.dependency import FromGit

_PATIENCE = 60
# Set when envgen itself runs in a hook, and would turn git to the user's own repository.
_OF_ANOTHER_REPOSITORY = re.compile(
    r"GIT_(?:(?:COMMON_)?DIR|WORK_TREE|INDEX_FILE|\w*OBJECT_DIRECTOR\w+|NAMESPACE|SHALLOW_FILE)"
)
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.longpaths=true",
    "core.autocrlf=false",
    "safe.bareRepository=all",
    "gc.auto=0",
    "maintenance.auto=false",
)
_EVERYTHING = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


def commit_of(source: FromGit, network: Network) -> str:
    """Where its branch or tag points now."""
    reference = source.reference or "HEAD"
    with _mirror(source, network) as mirror:
        is_whole_commit = re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", reference)
        commit = mirror.find(reference) if is_whole_commit else None
        commit = commit or mirror.fetch(reference)
        if not commit:
            raise InputError(
                f"{source.url} has no branch, tag or commit called {reference}",
                hint="correct what follows the @ in its address",
            )
        return commit


def checkout(source: FromGit, commit: str, network: Network) -> Path:
    """The package's folder at that commit. It belongs to the cache, so build a copy of it."""
    if not re.fullmatch(r"[0-9a-f]{40,64}", commit):
        raise InputError(f"{commit!r} is not a commit of {source.url}", hint="run `envgen update`")
    with _mirror(source, network) as mirror:
        folder = mirror.folder.with_name(f"{mirror.folder.name}-{commit[:16]}")
        if not mirror.is_clean_checkout(folder, commit):
            if not (mirror.find(commit) or mirror.fetch(commit)):
                raise ToolError(
                    f"{source.url} no longer has the locked commit {commit[:12]}",
                    hint="`envgen update` locks the commit that it has now",
                )
            mirror.check_out(commit, folder)
    project = folder / (source.subdirectory or "")
    if not project.is_dir() or not project.resolve().is_relative_to(folder.resolve()):
        raise InputError(
            f"{source.url} has no folder {source.subdirectory}", hint="correct its #subdirectory"
        )
    return project


@contextmanager
def _mirror(source: FromGit, network: Network) -> Iterator[_Mirror]:
    mirror = _Mirror(source.url, network)
    with exclusive(mirror.folder, patience=3600):
        mirror.create()
        yield mirror


class _Mirror:
    """A bare repository with what has been fetched from one address."""

    def __init__(self, url: str, network: Network) -> None:
        self._url, self._network = url, network
        self.folder = cache_folder("git") / hashlib.sha256(url.encode()).hexdigest()[:16]
        self._template = self.folder / "envgen-template"

    def create(self) -> None:
        # This file overrules a repository's own, in its submodules too, so that no filter runs.
        attributes = self._template / "info/attributes"
        if not attributes.is_file() or not self._git("rev-parse", "--git-dir").ok:
            remove_tree(self.folder)
            attributes.parent.mkdir(parents=True)
            attributes.write_text("* -filter\n")
            self._must("init", "--bare", "--quiet")

    def find(self, name: str) -> str | None:
        found = self._git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")
        return found.stdout.strip() if found.ok else None

    def fetch(self, reference: str) -> str | None:
        if self._network.offline and not self._url.startswith("file:"):
            raise ToolError(f"cannot read {self._url} offline", hint=OFFLINE_HINT)
        fetch = ("fetch", "--quiet", "--force", "--no-recurse-submodules")
        # Tags come too, as many packages take their version from them.
        if self._git(*fetch, "--tags", "--", self._url, f"+{reference}:refs/envgen/last").ok:
            commit = self.find("refs/envgen/last")
        else:
            # A shortened commit can only be looked for, and some servers give no commit by name.
            self._must(*fetch, "--prune", "--", self._url, *_EVERYTHING)
            commit = self.find(reference) if re.fullmatch("[0-9a-f]{4,}", reference) else None
        if commit:
            self._must("update-ref", f"refs/envgen/{commit}", commit)
        return commit

    def is_clean_checkout(self, folder: Path, commit: str) -> bool:
        if not (folder / ".git").is_dir():
            return False
        head = self._git("rev-parse", "HEAD", inside=folder)
        changes = self._git("status", "--porcelain", "--ignored", inside=folder)
        return head.stdout.strip() == commit and changes.ok and not changes.stdout

    def check_out(self, commit: str, folder: Path) -> None:
        draft = folder.with_name(f"{folder.name}.part")
        remove_tree(draft)
        draft.mkdir()
        self._must("init", "--quiet", inside=draft)
        self._must("update-ref", f"refs/envgen/{commit}", commit)
        wanted = (str(self.folder), f"refs/envgen/{commit}")
        self._must("fetch", "--quiet", "--tags", "--", *wanted, inside=draft, is_local=True)
        self._must("checkout", "--quiet", "--detach", commit, inside=draft)
        if (draft / ".gitmodules").is_file():
            self._must("remote", "add", "--", "origin", self._url, inside=draft)
            self._must("submodule", "update", "--init", "--recursive", "--checkout", inside=draft)
        remove_tree(folder)
        draft.replace(folder)

    def _must(self, *words: str, inside: Path | None = None, is_local: bool = False) -> None:
        result = self._git(*words, inside=inside, is_local=is_local)
        if not result.ok:
            raise ToolError(
                f"cannot read the git repository {self._url}",
                details=result.tail(4),
                hint="check the address and your connection; a private repository needs an ssh "
                "key or a login in git's credential helper, as envgen asks for no password",
            )

    def _git(
        self, *words: str, inside: Path | None = None, is_local: bool = False
    ) -> process.Result:
        program = shutil.which("git")
        if not program:
            raise ToolError(f"{self._url} needs git, which is not installed", hint="install git")
        protocols = [] if self._network.offline else ["https", "http", "ssh", "git"]
        if is_local or self._url.startswith("file:"):
            protocols.append("file")
        variables: dict[str, str | None] = {
            **dict.fromkeys(filter(_OF_ANOTHER_REPOSITORY.fullmatch, os.environ)),
            "GIT_CEILING_DIRECTORIES": str(self.folder.parent),
            "GIT_TEMPLATE_DIR": str(self._template),
            "GIT_ALLOW_PROTOCOL": ":".join(protocols) or "none",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ASKPASS": "",
            "GCM_INTERACTIVE": "never",
            # ssh then puts its questions to this program, which does not exist.
            "SSH_ASKPASS": os.devnull,
            "SSH_ASKPASS_REQUIRE": "force",
            "GIT_HTTP_LOW_SPEED_LIMIT": "1",
            "GIT_HTTP_LOW_SPEED_TIME": str(self._network.timeout or _PATIENCE),
        }
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        return process.run([program, *settings, *words], cwd=inside or self.folder, env=variables)
