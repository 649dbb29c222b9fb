"""After connecting R, `git add -A` takes nothing that belongs to one machine."""

import json

import pytest

from tests.frontends.conftest import empty_environment, plan_for, write_files
from tests.frontends.test_connect import connect, users_files
from tests.support.running import contents


def git(desk, *arguments, **options):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    return desk.run("git", *identity, *arguments, **options).out


def commit_all(desk):
    git(desk, "init")
    git(desk, "add", "-A")
    git(desk, "commit", "-m", "All")


def assert_nothing_of_this_machine_is_added(desk):
    git(desk, "add", "-A")
    git(desk, "grep", "--cached", "-F", str(desk.prefix), expect=1)
    git(desk, "grep", "--cached", "-E", ">>> envgen-[0-9a-f]{10}", expect=1)


@pytest.mark.parametrize("below", [".", "studies/a [1]*"])
def test_in_a_repository_no_file_of_the_project_changes(desk, below):
    desk.bundle = desk.project / below / "gpu-env"
    write_files(desk.bundle, plan_for("r-keras"))
    commit_all(desk)
    before = users_files(desk)
    connect(desk)
    assert (desk.project / below / ".Renviron").exists()
    assert git(desk, "status", "--porcelain") == ""
    connect(desk, "--undo")
    assert users_files(desk) == before


def test_a_repository_that_is_made_later_leaves_it_out_too(desk):
    connect(desk)
    commit_all(desk)
    assert_nothing_of_this_machine_is_added(desk)
    connect(desk)
    connect(desk, "--undo")
    assert git(desk, "status", "--porcelain") == ""


def test_a_tracked_renviron_is_not_touched(desk):
    (desk.project / ".Renviron").write_text("LAB=1\n")
    commit_all(desk)
    connect(desk)
    assert git(desk, "status", "--porcelain") == ""
    assert str(desk.python) in (desk.project / ".Renviron.envgen").read_text()
    connect(desk, "--undo")
    assert sorted(path.name for path in desk.project.glob(".R*")) == [".Renviron"]


def as_the_second_release_left_it(desk, own):
    """One block in .Renviron, and a record of that alone."""
    connect(desk)
    path = desk.project / ".Renviron"
    block = path.read_text()
    connect(desk, "--undo")
    path.write_text(own + block)
    record = desk.prefix / "etc/envgen/connections.json"
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps([{"front_end": "r", "path": str(path), "block": True}]))
    return path


@pytest.mark.parametrize("own", ["", "LAB=1\n"])
def test_lines_that_were_committed_earlier_move_out(desk, own):
    path = as_the_second_release_left_it(desk, own)
    commit_all(desk)
    connect(desk)
    assert (path.read_text() if path.exists() else "") == own
    assert_nothing_of_this_machine_is_added(desk)


def test_an_earlier_releases_connection_is_undone(desk):
    path = as_the_second_release_left_it(desk, "LAB=1\n")
    connect(desk, "--undo")
    assert path.read_text() == "LAB=1\n"


def test_undoing_one_environment_keeps_what_another_needs(desk, tmp_path):
    (desk.home / ".Rprofile").write_text("options(mine = 1)\n")
    other = empty_environment(tmp_path / "other", conda=False)
    connect(desk)
    connect(desk, python=other)
    assert "No file was changed" in connect(desk, python=other).out
    connect(desk, "--undo")
    assert "/.Renviron" in (desk.project / ".gitignore").read_text()
    assert str(tmp_path / "other") in (desk.home / ".Rprofile").read_text()
    connect(desk, "--undo", python=other)
    assert contents(desk.home) == {".Rprofile": b"options(mine = 1)\n"}
