import os

import pytest

from envgen.project.inference.history import last_change
from tests.support.repositories import commit, git, write


def test_the_day_is_that_of_the_code_and_not_of_head(tmp_path):
    commit(tmp_path, "2018-05-01", {"a b/[x].py": "1"})
    commit(tmp_path, "2026-02-11", {"README.md": "new", "a b/x.py": ""})
    assert last_change(tmp_path, ["a b/[x].py"]) == "2018-05-01"
    assert last_change(tmp_path / "a b", ["[x].py"]) == "2018-05-01"


def test_there_is_no_day_without_a_commit_or_without_git(tmp_path, monkeypatch):
    write(tmp_path, {"train.py": ""})
    assert last_change(tmp_path, ["train.py"]) is None
    git(tmp_path, "init")
    assert last_change(tmp_path, ["train.py"]) is None
    commit(tmp_path, "2020-01-01", {})
    monkeypatch.setenv("PATH", "")
    assert last_change(tmp_path, ["train.py"]) is None


@pytest.mark.skipif(os.name == "nt", reason="the program is a shell script")
def test_no_program_that_the_repository_names_is_run(tmp_path):
    root, ran, program = tmp_path / "project", tmp_path / "ran", tmp_path / "program"
    commit(root, "2019-03-04", {"train.py": "", ".gitattributes": "* diff=x filter=x"})
    program.write_text(f"#!/bin/sh\ntouch {ran}\n")
    program.chmod(0o755)
    keys = "core.fsmonitor core.pager pager.rev-list gpg.program diff.external diff.x.textconv"
    for key in [*keys.split(), "filter.x.clean", "core.sshCommand"]:
        git(root, "config", key, str(program))
    git(root, "config", "log.showSignature", "true")
    assert last_change(root, ["train.py"]) == "2019-03-04"

    # A partial clone fetches a missing object by itself, through a program of its choice.
    git(root, "config", "core.repositoryFormatVersion", "1")
    git(root, "config", "extensions.partialClone", "origin")
    git(root, "config", "remote.origin.url", str(tmp_path))
    git(root, "config", "remote.origin.uploadpack", str(program))
    git(root, "config", "protocol.file.allow", "always")
    for path in (root / ".git/objects").glob("??/*"):
        path.unlink()
    assert last_change(root, ["train.py"]) is None
    assert not ran.exists()
