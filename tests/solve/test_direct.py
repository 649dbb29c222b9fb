"""Folders, files, addresses and git repositories are locked without running their code."""

import hashlib
import io
import shutil
import tarfile

import pytest

from envgen.base.network import read_network
from envgen.errors import InputError, ToolError
from envgen.index import git
from envgen.index.locked import locked_file
from envgen.model.lock import UNKNOWN_VERSION
from envgen.solve.direct import has_changed
from envgen.solve.failures import Unsatisfiable
from envgen.solve.session import Solvers
from envgen.target.dependency import FromGit, FromPath, parse_dependency
from tests.index.solving import LINUX, solve, versions
from tests.support.indexes import wheel_bytes
from tests.support.running import run

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def project(folder, name, version="1.0", needs=(), more=""):
    folder.mkdir(parents=True, exist_ok=True)
    about = f'version = "{version}"' if version else 'dynamic = ["version"]'
    text = f'[project]\nname = "{name}"\n{about}\ndependencies = {list(needs)}\n{more}'
    (folder / "pyproject.toml").write_text(text)
    return folder


def commit(folder):
    for words in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-qm", "A change"]):
        run("git", "-c", "user.name=A", "-c", "user.email=a@x.example", *words, cwd=folder)
    return run("git", "rev-parse", "HEAD", cwd=folder).out.strip()


@pytest.fixture
def lock(index, bundle):
    def lock(*entries, stack=(), locked=None, refresh=(), offline=False):
        before = tuple((locked or {}).values())
        solvers = Solvers(read_network(offline=offline), 1)
        dependencies = [parse_dependency(entry) for entry in entries]
        lock.origins = solvers.origins(dependencies, (), bundle, before, refresh, platform=LINUX)
        asked = [str(each.requirement) for each in lock.origins.dependencies]
        return solve(*stack, *asked, origins=lock.origins, offline=offline, as_of="2021-01-01")

    return lock


def test_a_folder_is_solved_with_its_needs_and_beats_a_namesake(lock, index, alone):
    project(
        alone, "Lab_Pkg", "0.1.dev0", ["numpy<2"], '[project.optional-dependencies]\nui = ["tqdm"]'
    )
    index.add("lab-pkg", "99.0")
    index.add("plugin", "1.0", ["lab-pkg"])
    found = lock("-e ..[ui]", "plugin")
    expected = {"lab-pkg": "0.1.dev0", "numpy": "1.26.4", "tqdm": "4.66.0", "plugin": "1.0"}
    assert versions(found) == expected
    assert (found["lab-pkg"].source, found["lab-pkg"].files) == (FromPath("..", editable=True), ())
    assert "/simple/lab-pkg/" not in index.requests


def test_a_namesake_does_not_stand_in_where_the_folder_is_too_old(lock, index, alone):
    project(alone, "labpkg")
    index.add("labpkg", "99.0")
    index.add("plugin", "1.0", ["labpkg>=2"])
    with pytest.raises(Unsatisfiable):
        lock("-e ..", "plugin")


def test_a_version_that_only_a_build_could_tell_meets_any_limit(lock, index, alone):
    project(alone, "labpkg", None, ["six"])
    index.add("plugin", "1.0", ["labpkg>=2"])
    assert versions(lock("..", "plugin")) == {
        "labpkg": UNKNOWN_VERSION,
        "plugin": "1.0",
        "six": "1.16.0",
    }


@pytest.mark.parametrize("need", ["tensorflow>=2", "tensorflow-gpu", "tensorflow[and-cuda]"])
def test_a_need_for_tensorflow_is_met_by_the_stacks_build(lock, alone, need):
    project(alone, "labpkg", needs=[need])
    assert set(lock("..", stack=["tensorflow-cpu==2.22.0"])) == {"labpkg", "tensorflow-cpu"}


def test_its_limit_on_tensorflow_holds(lock, alone):
    project(alone, "labpkg", needs=["tensorflow<2.16"])
    with pytest.raises(Unsatisfiable):
        lock("..", stack=["tensorflow-cpu==2.22.0"])


def test_a_setup_py_is_not_run_and_what_it_hides_is_said(lock, alone):
    code = f"open({str(alone / 'RAN')!r}, 'w')\nimport setuptools, mine\n"
    (alone / "setup.py").write_text(
        code + "setuptools.setup(name='old', install_requires=mine.needs())"
    )
    assert set(lock("-e ..")) == {"old"}
    assert [" setup.py " in text or "Only running" in text for text in lock.origins.notices] == [
        True
    ] * 2
    assert not (alone / "RAN").exists()
    lock("-e .. --no-deps")
    assert len(lock.origins.notices) == 1


def test_a_folders_own_sources_are_locked_too(lock, index, alone):
    project(alone / "libs/utils", "utils", needs=["six"])
    project(
        alone, "labpkg", needs=["utils"], more='[tool.uv.sources]\nutils = {path = "libs/utils"}'
    )
    index.add("utils", "99.0")
    found = lock("..")
    assert (found["utils"].source, "six" in found) == (FromPath("../libs/utils"), True)
    assert str(alone) not in repr(found)


def test_a_wheel_is_locked_to_its_hash(lock, alone, bundle):
    content, wheel = wheel_bytes("tool", "1.0", ["six"]), alone / "tool-1.0-py3-none-any.whl"
    wheel.write_bytes(content)
    found = lock(f"../{wheel.name}")
    tool = found["tool"]
    assert (tool.files[0].sha256, "six" in found) == (hashlib.sha256(content).hexdigest(), True)
    assert not has_changed(tool, bundle, LINUX)
    wheel.write_bytes(wheel_bytes("tool", "1.0"))
    assert has_changed(tool, bundle, LINUX)
    with pytest.raises(InputError, match="not the file that was locked"):
        locked_file(tool, read_network(), bundle)


def test_a_wheel_for_another_system_is_refused(lock, alone):
    (alone / "tool-1.0-py3-none-win_amd64.whl").write_bytes(wheel_bytes("tool", "1.0"))
    with pytest.raises(Unsatisfiable, match="no ready-made build for this system"):
        lock("../tool-1.0-py3-none-win_amd64.whl")


def test_an_address_keeps_its_hash_until_it_is_updated(lock, index):
    index.add("fork", "1.0", ["six"])
    entry = f"fork @ {index.url}/files/fork-1.0-py3-none-any.whl"
    first = lock(entry)
    index.add("fork", "1.0", ["tqdm"])
    assert lock(entry, locked=first, offline=True) == first
    assert set(lock(entry, locked=first, refresh=["fork"])) == {"fork", "tqdm"}
    with pytest.raises(ToolError, match="damaged"):
        lock(f"{entry}#sha256={'0' * 64}")


def test_a_snapshot_of_a_repository_is_read(lock, alone):
    with tarfile.open(alone / "main.tar.gz", "w:gz") as archive:
        archive.add(project(alone / "fork-main", "fork", needs=["six"]), "fork-main")
        archive.addfile(tarfile.TarInfo("fork-main/../../escaped.txt"), io.BytesIO())
    assert set(lock("../main.tar.gz")) == {"fork", "six"}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("../absent", "does not exist"),
        ("other @ ../pkg", "holds the package pkg, not other"),
        ("..", "is not a package"),
        ("../cut-1.0-py3-none-any.whl", "is damaged"),
    ],
)
def test_a_wrong_entry_is_explained(lock, alone, entry, message):
    project(alone / "pkg", "pkg")
    (alone / "cut-1.0-py3-none-any.whl").write_bytes(wheel_bytes("cut", "1.0")[:50])
    with pytest.raises(InputError, match=message):
        lock(entry)


@needs_git
def test_a_commit_stays_until_it_is_updated_and_needs_no_network(lock, alone):
    fork = project(alone / "fork", "fork", needs=["six"])
    first, entry = commit(fork), f"git+{fork.as_uri()}@main"
    locked = lock(entry)
    assert locked["fork"].commit == first
    second = commit(project(fork, "fork", "2.0", ["tqdm"]))
    assert lock(entry, locked=locked) == locked
    updated = lock(entry, locked=locked, refresh=["fork"])
    assert (updated["fork"].commit, set(updated)) == (second, {"fork", "tqdm"})
    assert lock(f"git+{fork.as_uri()}@{first[:8]}")["fork"].commit == first
    shutil.rmtree(fork)
    assert lock(entry, locked=locked, offline=True) == locked


@needs_git
def test_a_tag_and_a_subdirectory(lock, alone):
    project(alone / "mono/python", "fork")
    first = commit(alone / "mono")
    run("git", "tag", "v1", cwd=alone / "mono")
    project(alone / "mono/python", "fork", "2.0")
    commit(alone / "mono")
    address = f"git+{(alone / 'mono').as_uri()}"
    assert lock(f"{address}@v1#subdirectory=python")["fork"].commit == first
    assert lock(f"{address}#subdirectory=python")["fork"].version == "2.0"
    with pytest.raises(InputError, match="no branch, tag or commit called v2"):
        lock(f"{address}@v2")
    with pytest.raises(ToolError, match="cannot read the git repository"):
        lock(f"{address}-absent")


@needs_git
def test_git_runs_no_hook_filter_or_helper(alone):
    fork, ran = project(alone / "fork", "fork"), alone / "RAN"
    (fork / ".gitattributes").write_text("* filter=trap\n")
    locked = commit(fork)
    trap = alone / "hooks/post-checkout"
    trap.parent.mkdir()
    trap.write_text(f"#!/bin/sh\ntouch {ran}\ncat\n")
    trap.chmod(0o755)
    (alone.parent / "home/.gitconfig").write_text(
        f'[core]\nhooksPath = {trap.parent}\n[filter "trap"]\nsmudge = {trap}\nclean = {trap}\n'
        f'[protocol "ext"]\nallow = always\n[url "ext::{trap} "]\ninsteadOf = file:///elsewhere\n'
    )
    folder = git.checkout(FromGit(fork.as_uri()), locked, read_network())
    # An edit in the cache is undone.
    (folder / "pyproject.toml").write_text("")
    folder = git.checkout(FromGit(fork.as_uri()), locked, read_network())
    assert "fork" in (folder / "pyproject.toml").read_text()
    with pytest.raises(ToolError):
        git.commit_of(FromGit("file:///elsewhere"), read_network())
    assert not ran.exists()
