"""Whatever happens to projects' folders, each keeps its own environment and touches no other."""

import random
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

import envgen as api
from tests.support.labs import commit
from tests.support.running import COMMAND, by_hand, contents, run

pytestmark = pytest.mark.exhaustive
STEPS = ["install"] * 3 + ["rename", "switch", "run", "run", "add", "sync", "uninstall"]


@dataclass
class Copy:
    folder: Path
    prefix: Path | None = None
    has_bundle: bool = True


def git(folder, *words):
    run("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@x.example", *words)


def two_projects_and_their_clones(made, root):
    for name in ("cells", "stars"):
        shutil.copytree(made, root / name / "gpu-env")
        (root / name / "README").write_text(name)
        commit(root / name)
        git(root, "clone", "-q", name, f"elsewhere/{name}")
        for folder in (root / name, root / "elsewhere" / name):
            git(folder, "checkout", "-qb", "bare")
            git(folder, "rm", "-rq", "gpu-env")
            git(folder, "commit", "-qm", "No bundle")
            git(folder, "checkout", "-qb", "work", "HEAD~")
            yield Copy(folder)


def take(step, copy, index, number):
    if step == "rename":
        copy.folder = copy.folder.rename(copy.folder.with_name(f"renamed-{number}"))
    elif step == "switch":
        git(copy.folder, "add", "-A")
        git(copy.folder, "commit", "-qm", "Work", "--allow-empty")
        git(copy.folder, "checkout", "-q", "bare" if copy.has_bundle else "work")
        copy.has_bundle = not copy.has_bundle
    elif step == "run":
        code = "import sys, mine; print(sys.prefix)"
        ran = run(*COMMAND, "run", "python", "-c", code, expect=None)
        expected = (0, str(copy.prefix)) if copy.prefix and copy.has_bundle else (2, "")
        assert (ran.code, ran.out.strip()) == expected, ran.err
    elif not copy.has_bundle or (not copy.prefix and step in ("sync", "uninstall")):
        with pytest.raises(api.InputError):
            getattr(api, step)(*([["pen"]] if step == "add" else []))
    elif step == "install" and not copy.prefix:
        copy.prefix = api.install(venv=True, allow_cpu=True).prefix
        by_hand(index, copy.prefix, "mine")
    elif step == "add":
        api.add([f"plot=={1 + number % 2}.0"])
    elif step == "uninstall":
        api.uninstall()
        assert not (copy.prefix / "pyvenv.cfg").exists()
        copy.prefix = None
    else:
        api.sync()


@pytest.mark.parametrize("seed", range(3))
def test_no_step_touches_anothers_environment(smoke, made, index, tmp_path, monkeypatch, seed):
    chance, copies = random.Random(seed), list(two_projects_and_their_clones(made, tmp_path))
    for number in range(45):
        copy, step = chance.choice(copies), chance.choice(STEPS)
        others = [each.prefix for each in copies if each is not copy and each.prefix]
        before = list(map(contents, others))
        monkeypatch.chdir(copy.folder)
        take(step, copy, index, number)
        assert copy.prefix not in others
        assert list(map(contents, others)) == before, (number, step)
        assert not copy.prefix or any(copy.prefix.glob("lib/*/site-packages/mine.py"))
