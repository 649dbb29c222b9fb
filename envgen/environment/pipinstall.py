"""Run uv to install pip packages, or pip where the Python or a package is too old for uv."""

from __future__ import annotations

import base64
import csv
import hashlib
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from packaging.version import Version

from envgen.base import installed, process
from envgen.base import prefix as layout
from envgen.base.folders import any_length
from envgen.base.network import Network
from envgen.base.uv import UV
from envgen.base.versions import at_least
from envgen.bundle.record import LockedTarget
from envgen.bundle.runtime import HOOK, HOOK_FOLDER
from envgen.catalog.systems import systems
from envgen.environment.downloading import watching
from envgen.environment.held import Held
from envgen.errors import ToolError
from envgen.model.lock import PipPackage
from envgen.report import Reporter
from envgen.solve.uvtext import install_failure, is_too_strict

# The user's own Python settings must not decide what counts as installed.
ISOLATED: process.Variables = {"PYTHONPATH": None, "PYTHONHOME": None, "PYTHONNOUSERSITE": "1"}
# A larger file is checked by its size alone, since reading gigabytes would slow every install.
_LARGEST_HASHED = 2**22
# An earlier setuptools cannot install a folder so that edits to it count at once.
_BUILDS_EDITABLES = "64.0.3"


@dataclass(frozen=True)
class Pip:
    """Installs exactly what it is given, and never what that needs."""

    target: LockedTarget
    prefix: Path
    network: Network
    reporter: Reporter
    # With this, the files go here, made for the environment, which is left alone.
    into: Path | None = None

    @property
    def uses_uv(self) -> bool:
        return at_least(self.target.summary.python, systems().oldest_uv_python)

    def held(self, name: str) -> Held | None:
        package = installed.pip_packages(self.into or self.prefix).get(name)
        return Held(("pip", name), package) if package else None

    def install_locked(self, packages: Sequence[PipPackage], hook_from: Path | None) -> None:
        """From the user's usual index. `hook_from` holds the target's generated files."""
        pins = [
            " ".join([f"{p.name}=={p.version}", *(f"--hash=sha256:{f.sha256}" for f in p.files)])
            for p in packages
        ]
        options = ["--require-hashes"]
        if hook_from and (hook := _hook_pin(hook_from)):
            pins.append(hook)
            options.append(f"--find-links={(hook_from.resolve() / HOOK_FOLDER).as_uri()}")
        if not pins:
            return
        try:
            self._install_mending_the_cache(options, pins, [package.name for package in packages])
        except ToolError as error:
            raise _naming_the_package(error, packages) from None

    def install_files(self, files: Sequence[Path], names: Sequence[str]) -> None:
        self._install_mending_the_cache([], [file.resolve().as_uri() for file in files], names)

    def install_folder(self, name: str, folder: Path, *, editable: bool) -> None:
        lines = [f"{'-e ' if editable else ''}{folder.resolve().as_uri()}"]
        self._install([], lines, [f"--refresh-package={name}"], editable=editable)

    def _install_mending_the_cache(
        self, options: Sequence[str], lines: Sequence[str], names: Sequence[str]
    ) -> None:
        """uv trusts its cache, whose files an edit in an older environment may have reached."""
        self._install(options, lines)
        # Where an index answers that its file is unchanged, a refresh takes the cache's again.
        for remedy in ("--refresh-package={}", "--no-cache"):
            damaged = _unlike_their_records(self.into or self.prefix) & set(names)
            if not damaged or not self.uses_uv or self.network.offline:
                return
            self.reporter.step(f"Fetching {', '.join(sorted(damaged))} again, past uv's cache")
            again = {form.format(n) for n in damaged for form in (remedy, "--reinstall-package={}")}
            self._install(options, lines, sorted(again))

    def _install(
        self,
        options: Sequence[str],
        lines: Sequence[str],
        uv_options: Sequence[str] = (),
        *,
        editable: bool = False,
    ) -> None:
        # The installers start in an empty folder, so that no file of the project's can steer them.
        with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as name:
            scratch = Path(name).resolve()
            (scratch / "list.txt").write_text("\n".join([*options, *lines]), encoding="utf-8")
            arguments = ["--no-deps", "-r", "list.txt"]
            arguments += [f"--prefix={self.into}"] if self.into else []
            if not (self.uses_uv and self._by_uv([*arguments, *uv_options], scratch, editable)):
                self._by_pip(arguments, scratch)

    def _variables(self) -> process.Variables:
        defaults = {"UV_HTTP_TIMEOUT": "120"}
        if os.name == "nt":
            # A loaded library is locked in every environment that links to it.
            defaults["UV_LINK_MODE"] = "copy"
        defaults = {name: os.environ.get(name, value) for name, value in defaults.items()}
        return {**defaults, **self.network.uv_variables(), **ISOLATED}

    def _by_uv(self, arguments: Sequence[str], scratch: Path, editable: bool) -> bool:
        """False if only pip would take one of the packages."""
        options = ["--no-config", "--no-sources", "--color=never"]
        options.append(f"--python={layout.python_of(self.prefix)}")
        if self.network.no_index:
            options.append("--no-index")
        # Old source code builds only with the tools of its time.
        versions = dict(self.target.lock.pip_versions)
        if editable and "setuptools" in versions:
            versions["setuptools"] = max(versions["setuptools"], _BUILDS_EDITABLES, key=Version)
        tools = [f"{n}<={versions[n]}\n" for n in ("setuptools", "wheel") if n in versions]
        if tools and self.target.spec.as_of:
            (scratch / "build.txt").write_text("".join(tools))
            options.append("--build-constraints=build.txt")
        uv, variables = [UV, "pip", "install", *options, *arguments], self._variables()
        sizes = {each.name: each.files[0].size for each in self.target.lock.pip if each.files}
        with watching(sizes, self.reporter) as listen:
            result = process.run(uv, cwd=scratch, env=variables, listen=listen)
        if not result.ok and not is_too_strict(result):
            raise install_failure(result, self.network, own_words=True)
        return result.ok

    def _by_pip(self, arguments: Sequence[str], scratch: Path) -> None:
        steps, variables = [[*arguments]], dict(self._variables())
        if self.into:
            steps[0].append("--ignore-installed")
        elif setuptools := self.target.lock.pip_versions.get("setuptools"):
            # This pip builds source packages with the environment's own setuptools.
            steps.insert(0, ["--no-deps", f"setuptools=={setuptools}"])
        if self.network.no_index:
            variables |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": " ".join(self.network.find_links)}
        for step in steps:
            pip: process.Command = [layout.python_of(self.prefix), "-m", "pip", "install", *step]
            if not (result := process.run(pip, cwd=scratch, env=variables)).ok:
                raise install_failure(result, self.network, own_words=True)


def _hook_pin(folder: Path) -> str | None:
    text = (folder / "requirements.txt").read_text(encoding="utf-8-sig")
    found = re.search(rf"(?m)^({HOOK}==\S+) \\\s+(--hash=\S+)", text)
    return f"{found[1]} {found[2]}" if found else None


def _naming_the_package(error: ToolError, packages: Iterable[PipPackage]) -> ToolError:
    """Bundles of the first two formats do not say which packages a private index served."""
    said = " ".join(error.solver_text)
    asked = (p for p in packages if re.search(rf"(?<![\w.-]){re.escape(p.name)}==", said))
    if "No solution found" not in said or not (package := next(asked, None)):
        return error
    host = urlsplit(package.files[0].url).netloc
    locked_from = f"the index at {host}" if host else "an index that the bundle does not name"
    return ToolError(
        f"cannot install {package.name} {package.version}: your package indexes do not have it",
        details=[f"It was locked from {locked_from}."],
        solver_text=error.solver_text,
        hint="if that is a private index, add it to your pip or uv settings, such as "
        "PIP_EXTRA_INDEX_URL; if the release was withdrawn, `envgen update` takes another",
    )


def _unlike_their_records(root: Path) -> set[str]:
    rows = [
        (name, os.path.normpath(f"{package.folder}/{row[0]}"), row[1], row[2])
        for name, package in installed.pip_records(root)
        if (listed := Path(package.record, "RECORD")).is_file()
        for row in csv.reader(listed.read_text("utf-8", "replace").splitlines())
        if len(row) == 3
    ]
    # Where two packages ship one file, it can match only one's record.
    owners = Counter(path for _, path, _, _ in rows)
    return {name for name, path, *about in rows if owners[path] == 1 and _differs(path, *about)}


def _differs(path: str, digest: str, size: str) -> bool:
    file = any_length(Path(path))
    if path.endswith(".pyc") or not size.isdecimal():
        return not path.endswith(".pyc") and not os.path.lexists(file)
    if not file.is_file() or int(size) > _LARGEST_HASHED or not digest.startswith("sha256="):
        return not file.is_file() or file.stat().st_size < int(size)
    return record_digest(file.read_bytes()) != digest.rstrip("=")


def record_digest(content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest())
    return f"sha256={digest.decode().rstrip('=')}"
