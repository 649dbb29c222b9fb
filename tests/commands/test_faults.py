import errno
import itertools
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import envgen as api
from envgen.bundle.write import recover
from envgen.report import QUIET
from tests.support.indexes import Index, stock
from tests.support.running import COMMAND, LINUX, contents, envgen, run


@pytest.mark.exhaustive
def test_a_faulty_index_is_a_clear_error(index, bundle, alone):
    envgen("make", *LINUX)
    before = contents(bundle)

    def attempt(fault, layer):
        broken = stock(Index())
        broken.fault, folder = fault, alone / f"{fault}-{layer}"
        if fault == "refuse":
            broken.close()
        shutil.copytree(bundle, folder)
        variable = "PIP_INDEX_URL" if layer == "simple" else "ENVGEN_CONDA_CHANNEL"
        arguments = ("make", "--add", "tqdm", "--out", folder)
        env = {variable: f"{broken.url}/{layer}", "ENVGEN_CACHE_DIR": f"{folder}-cache"}
        if fault == "stall":
            env["UV_HTTP_TIMEOUT"] = "2"
        outcome = envgen(*arguments, env=env, expect=4)
        assert "127.0.0.1" in outcome.err or "did not answer in time" in outcome.err, outcome.err
        assert "hint: check your connection" in outcome.err
        assert contents(folder) == before
        broken.close()

    cases = itertools.product(["stall", "refuse", "error", "cut"], ["simple", "conda-forge"])
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda case: attempt(*case), cases))


def test_a_team_gives_up_on_a_dead_index_together(index, bundle):
    index.fault, index.faulty = "error", "/simple"
    targets = "".join(f"  t{n}: {{add: 'six>=1.{n}'}}\n" for n in range(8))
    bundle.mkdir()
    (bundle / "envgen.yml").write_text(f"gpu: T4\nos: linux\ntargets:\n{targets}")
    envgen("make", expect=4)
    # Two solves at a time, each with one retry.
    assert max(index.requests.count(path) for path in index.requests if "simple" in path) <= 4


def test_a_slow_channel_is_not_taken_for_a_stalled_one(index):
    for number in range(3000):
        index.add_conda("linux-64", f"filler{number}", "1.0")
    index.fault, index.faulty = "trickle", "/conda-forge/linux-64/repodata.json"
    index.pause, started = 0.75, time.monotonic()
    envgen("make", *LINUX, env={"UV_HTTP_TIMEOUT": "3"})
    assert time.monotonic() - started > 5


@pytest.fixture
def old_and_new(index, bundle, alone):
    """The bundle as it is, and as `--keras 2` would leave it."""
    envgen("make", *LINUX)
    shutil.copytree(bundle, alone / "new")
    envgen("make", "--keras", "2", "--out", alone / "new")
    return contents(bundle), contents(alone / "new")


DIE_AT_STEP = """
import os, sys
from pathlib import Path
from envgen.bundle.write import write_bundle
from envgen.report import QUIET

bundle, new, step = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
files = {p.relative_to(new).as_posix(): p.read_bytes() for p in new.rglob("*") if p.is_file()}
text, before = files.pop("envgen.yml").decode(), (bundle / "envgen.yml").read_text()

def die(event, arguments):
    global step
    writes = event == "open" and "w" in str(arguments[1])
    if writes or event in ("os.rename", "os.remove", "os.rmdir"):
        step -= 1
        if step < 0:
            os._exit(9)

sys.addaudithook(die)
write_bundle(bundle, files, text, before, QUIET)
"""


@pytest.mark.exhaustive
def test_a_kill_at_any_step_leaves_the_old_bundle_or_the_new(old_and_new, bundle, alone):
    seen = set()
    for step in itertools.count():
        copy = shutil.copytree(bundle, alone / f"copy{step}")
        code = run(sys.executable, "-c", DIE_AT_STEP, copy, alone / "new", step, expect=None).code
        visible = {path: data for path, data in contents(copy).items() if ".envgen-" not in path}
        if visible not in old_and_new:
            assert [finding.code for finding in api.check(copy)] == ["write-interrupted"]
        recover(copy, QUIET)
        seen.add(old_and_new.index(contents(copy)))
        if code != 9:
            break
    assert (code, seen) == (0, {0, 1})


def test_a_full_disk_changes_nothing(old_and_new, bundle, monkeypatch):
    calls = itertools.count()

    def fill_up(descriptor):
        if next(calls) == 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(api.ToolError, match="No space left"):
        api.make(api.Target(keras="2"))
    assert contents(bundle) == old_and_new[0]


def test_two_runs_at_once_lose_nothing_silently(index, bundle):
    envgen("make", *LINUX)
    runs = {
        name: subprocess.Popen([*COMMAND, "make", "--add", name]) for name in ("tqdm", "pandas")
    }
    codes = {name: process.wait() for name, process in runs.items()}
    assert sorted(codes.values()) in ([0, 0], [0, 4])
    assert api.check() == []
    for name, code in codes.items():
        assert (name in (bundle / "requirements.txt").read_text()) == (code == 0)
