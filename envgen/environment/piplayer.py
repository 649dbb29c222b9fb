"""Install locked pip packages, each from its own source and from no other."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from envgen.base import prefix as layout
from envgen.base.folders import hide_from_git
from envgen.base.sharing import unshare
from envgen.base.wording import quoted
from envgen.bundle.finding import command_for
from envgen.environment.origin import BUILD_FILES, folder_of, locked_origin, set_origin
from envgen.environment.pipinstall import Pip
from envgen.environment.wheels import write_wheel
from envgen.errors import ToolError
from envgen.index.git import checkout
from envgen.index.locked import locked_file
from envgen.model.lock import PipPackage
from envgen.target.dependency import FromGit, FromPath


def install_packages(
    pip: Pip,
    packages: Sequence[PipPackage],
    bundle: Path,
    hook_from: Path | None,
    copies: Mapping[str, Path],
) -> None:
    """`copies` are the files of packages that are on this machine already."""
    others = [package for package in packages if not package.is_from_usual_index]
    # These come first, since a source that cannot be reached should cost no other download.
    sources = {each.name: _source_of(each, bundle, pip, copies) for each in others}
    pip.install_locked([package for package in packages if package not in others], hook_from)
    if files := {name: path for name, path in sources.items() if path.is_file()}:
        pip.install_files(list(files.values()), list(files))
    for package in others:
        if package.name not in files:
            _build(pip, package, sources[package.name], bundle)
        if not (held := pip.held(package.name)):
            raise ToolError(
                f"{sources[package.name]} no longer holds a package named {package.name}",
                hint=f"lock it anew: {command_for('update', bundle, '--package', package.name)}",
            )
        set_origin(held, locked_origin(package, bundle))
    for folder in layout.site_packages(pip.into or pip.prefix):
        unshare(folder)


def _is_editable(package: PipPackage) -> bool:
    return isinstance(package.source, FromPath) and package.source.editable


def _source_of(package: PipPackage, bundle: Path, pip: Pip, copies: Mapping[str, Path]) -> Path:
    folder = folder_of(package, bundle)
    is_at_hand = folder and any((folder / name).is_file() for name in BUILD_FILES)
    if package.name in copies and not (_is_editable(package) and is_at_hand):
        return copies[package.name]
    if isinstance(package.source, FromGit) and package.commit:
        return checkout(package.source, package.commit, pip.network)
    return folder or locked_file(package, pip.network, bundle)


def _build(pip: Pip, package: PipPackage, folder: Path, bundle: Path) -> None:
    pip.reporter.step(f"Building {package.name}")
    with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as name:
        if package.commit:
            # A build writes into its folder, and this one is the cache's.
            copy = shutil.copytree(folder, Path(name, folder.name), symlinks=True)
            pip.install_folder(package.name, copy, editable=False)
        elif not _built_in_place(pip, package, folder, bundle):
            pip.install_files([_path_wheel(package, folder, Path(name))], [package.name])


def _built_in_place(pip: Pip, package: PipPackage, folder: Path, bundle: Path) -> bool:
    """The project's own code may be broken, which must not cost the user the environment."""
    editable = _is_editable(package)
    if not folder.is_dir():
        pip.reporter.warning(f"{package.name} cannot be imported until {folder} is there.")
        return False
    if editable and not pip.uses_uv:
        return False  # The pip of that Python keeps no record of an editable package.
    try:
        with _leftovers_hidden(folder):
            pip.install_folder(package.name, folder, editable=editable)
    except ToolError as error:
        words = ["python", "-m", "pip", "install", "--no-deps", *(["-e"] if editable else [])]
        cause = " ".join([*error.details[-3:]] or [error.message])
        pip.reporter.warning(
            f"{package.name} did not build, so Python imports it straight from {folder}, without "
            f"its commands or compiled parts. The build said: {cause} To try again, run "
            f"`{command_for('run', bundle, *words, quoted(folder))}`."
        )
        return False
    return True


@contextmanager
def _leftovers_hidden(folder: Path) -> Iterator[None]:
    """setuptools leaves these in the project, where `git add -A` would take them."""

    def leftovers() -> set[Path]:
        patterns = ("build", ".eggs", "*.egg-info", "*/*.egg-info", "__pycache__")
        return {path for pattern in patterns for path in folder.glob(pattern) if path.is_dir()}

    before = leftovers()
    try:
        yield
    finally:
        for path in leftovers() - before:
            with suppress(OSError):
                hide_from_git(path)


def _path_wheel(package: PipPackage, folder: Path, scratch: Path) -> Path:
    """It only puts the folder on Python's path, and so needs no building."""
    module = package.name.replace("-", "_")
    code = folder / "src" if any(folder.glob("src/**/*.py")) else folder
    code = folder if (folder / module).is_dir() else code
    stem = f"{module}-{package.version}"
    about = f"Metadata-Version: 2.1\nName: {package.name}\nVersion: {package.version}\n"
    about += "".join(f"Requires-Dist: {need}\n" for need in package.requires)
    files = {
        f"{stem}.dist-info/METADATA": about.encode(),
        f"{stem}.dist-info/top_level.txt": module.encode(),
        f"_{module}_folder.pth": os.fsencode(code) + b"\n",
    }
    return write_wheel(scratch, stem, "py3-none-any", files)
