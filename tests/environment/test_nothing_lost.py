"""Users' files in and around environments and bundles, through kills and failures."""

import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest

import envgen as api
from envgen.bundle.write import recover as recover_bundle
from envgen.environment import building, testing
from envgen.environment.replacement import recover as recover_prefix
from envgen.project.adoption import Adoption
from envgen.report import QUIET
from envgen.resolve import draft
from envgen.resolve.request import Request
from envgen.resolve.search import Found
from tests.support.indexes import wheel_bytes
from tests.support.running import COMMAND, LINUX, contents, envgen, run

INSTALL = ("install", "--venv", "--allow-cpu", "--prefix", "proj")
SITE = "lib/python{}.{}/site-packages".format(*sys.version_info)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return files


def is_there(root, files):
    return {name: (root / name).read_text() for name in files if (root / name).exists()} == files


@pytest.fixture
def passing(monkeypatch):
    monkeypatch.setattr(testing, "run_smoke_test", lambda *_, **__: {"ok": True})


def install(**options):
    return api.install(prefix="proj", venv=True, allow_cpu=True, **options)


def started(index, *more):
    index.fault = "stall"
    process = subprocess.Popen([*COMMAND, *INSTALL, *more])
    while not index.requests and process.poll() is None:
        time.sleep(0.02)
    return process


@pytest.mark.parametrize("command", [INSTALL, ("uninstall", "--prefix", "proj")])
def test_the_first_releases_marker_deletes_nothing(made, alone, command):
    mine = write(alone, {"proj/thesis.txt": "mine", "proj/lib/code.py": "mine"})
    (alone / ".proj.envgen-building").touch()
    envgen(*command, expect=2)
    assert is_there(alone, mine)


@pytest.mark.exhaustive
def test_a_folder_made_after_a_killed_install_is_not_that_installs(made, alone, index):
    venv.create(alone / "proj")
    before = contents(alone / "proj")
    process = started(index, "--force")
    process.kill()
    process.wait()
    shutil.rmtree(alone / "proj")
    venv.create(alone / "proj")
    mine = write(alone, {"proj/thesis.txt": "mine", "proj/lib/code.py": "mine"})
    assert "may hold an earlier environment" in envgen(*INSTALL, "--force", expect=2).err
    assert is_there(alone, mine)
    (alone / "proj").rename(alone / "elsewhere")
    assert "Restoring" in envgen(*INSTALL, expect=2).err
    assert contents(alone / "proj") == before


def test_what_the_first_release_moved_aside_comes_back(made, alone):
    venv.create(alone / ".proj.envgen-old")
    (alone / ".proj.envgen-building").touch()
    assert "Restoring" in envgen(*INSTALL, expect=2).err
    assert sorted(path.name for path in alone.iterdir()) == ["gpu-env", "proj"]


@pytest.mark.exhaustive
def test_a_project_that_is_also_a_venv_keeps_its_files(made, alone, passing):
    venv.create(alone / "proj")
    names = ["train.py", ".git/HEAD", ".gitignore", "bin/job.sh", "lib/ours.py", f"{SITE}/ours.py"]
    mine = write(alone / "proj", dict.fromkeys(names, "mine"))
    assert install(force=True).ok
    assert is_there(alone / "proj", mine)
    assert (alone / "proj" / SITE / "six.py").exists()
    assert "they stay in" in envgen("uninstall", "--prefix", "proj").err
    assert contents(alone / "proj") == dict.fromkeys(sorted(names), b"mine")


@pytest.mark.exhaustive
def test_a_users_file_with_a_packages_name_survives_both_outcomes(made, alone, request):
    venv.create(alone / "proj")
    mine = write(alone / "proj", {f"{SITE}/six.py": "mine"})
    assert install(force=True).restored
    assert is_there(alone / "proj", mine)
    request.getfixturevalue("passing")
    install(force=True)
    assert is_there(alone / "proj", {f"{SITE}/six.py.yours": "mine"})


@pytest.mark.exhaustive
def test_a_second_writer_is_refused_whatever_its_cache(made, alone, index):
    process = started(index)
    error = envgen(*INSTALL, env={"ENVGEN_CACHE_DIR": alone / "other"}, expect=4).err
    process.terminate()
    process.wait()
    assert "another envgen is working on" in error


def children_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            found += [process.name] * (bytes(folder) in (process / "cmdline").read_bytes())
        except OSError:
            continue
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_child_outlives_a_killed_envgen(made, alone, index):
    process = started(index)
    assert children_in(alone / "proj")
    process.send_signal(signal.SIGKILL)
    process.wait()
    deadline = time.monotonic() + 5
    while children_in(alone / "proj") and time.monotonic() < deadline:
        time.sleep(0.02)
    assert children_in(alone / "proj") == []


@pytest.mark.exhaustive
def test_packages_added_by_hand_are_named_before_they_go(made, alone, passing):
    install()
    (alone / "tqdm-4.0-py3-none-any.whl").write_bytes(
        wheel_bytes("tqdm", "4.0", files={"t.py": ""})
    )
    run(alone / "proj/bin/python", "-m", "pip", "install", "tqdm-4.0-py3-none-any.whl")
    for options, code in (((), 2), (("--force",), 1)):
        error = envgen(*INSTALL, *options, expect=code).err
        assert "will not have tqdm: to lock it, run `envgen add " in error
        assert f"{alone}/tqdm-4.0-py3-none-any.whl`" in error


@pytest.mark.exhaustive
def test_an_environment_that_lost_its_hook_or_never_had_it_is_still_envgens(made, alone, passing):
    install()
    for path in (alone / "proj" / SITE).glob("envgen_hook*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    api.uninstall(prefix="proj")
    assert not (alone / "proj").exists()


@pytest.fixture
def interrupted(index, bundle, monkeypatch):
    envgen("make", *LINUX)
    with monkeypatch.context() as patch:
        patch.setattr("envgen.bundle.write._make_way", lambda *_: sys.exit(9))
        with pytest.raises(SystemExit):
            api.make(api.Target(add="tqdm"))
    assert (bundle / ".envgen-pending").exists()
    return bundle


def test_an_edit_after_an_interrupted_write_wins(interrupted):
    edited = write(interrupted, {"envgen.yml": "gpu: T4\nos: linux\nadd: [pandas]\n"})
    write(interrupted, {"requirements.txt": "mine"})
    assert "The edit is kept" in envgen("make").err
    assert is_there(interrupted, {**edited, "requirements.txt.edited": "mine"})
    assert "pandas==" in (interrupted / "requirements.txt").read_text()


@pytest.mark.parametrize(
    "link",
    [
        ".envgen-pending",
        ".envgen-pending/files",
        ".envgen-pending/files/x",
        ".envgen-staging",
        "hook",
    ],
)
def test_no_link_is_followed_out_of_a_bundle(index, bundle, alone, link):
    envgen("make", *LINUX)
    mine = write(alone / "data", {"files/a.csv": "mine", "b.csv": "mine"})
    shutil.rmtree(bundle / link, ignore_errors=True)
    (bundle / link).parent.mkdir(parents=True, exist_ok=True)
    (bundle / link).symlink_to(alone / "data")
    envgen("make", "--keras", "2", expect=2)
    assert contents(alone / "data") == dict.fromkeys(sorted(mine), b"mine")


def test_a_planted_list_deletes_nothing(index, bundle):
    envgen("make", *LINUX)
    mine = write(bundle, {"notes.txt": "mine"})
    write(bundle, {".envgen-pending/obsolete.json": '["notes.txt"]'})
    envgen("make")
    assert is_there(bundle, mine)


PLACES = [
    *(
        "proj/thesis.txt",
        "proj/data/a.csv",
        "proj/bin/job.sh",
        "proj/lib/ours.py",
        "proj/.gitignore",
    ),
    *(f"proj/{SITE}/ours/a.py", f"proj/{SITE}/old/notes.txt", "proj/etc/conda/activate.d/ours.sh"),
    *("proj.txt", "proj-old/a", "outside/a", "gpu-env/notes.txt", "gpu-env/hook/notes.txt"),
    *("gpu-env/README.md.edited", "gpu-env/data/a.csv"),
]
CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "shutil.rmtree", "subprocess.Popen")


def stopped_at(step, how, action):
    """Whether the action had that many steps. It runs in a fork, which dies or fails there."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 9
    count, status = itertools.count(), [0]

    def stop(event, arguments):
        writes = event == "open" and isinstance(arguments[2], int) and arguments[2] & os.O_CREAT
        if (writes or event in CHANGES) and next(count) == step:
            status[0] = 9
            if how == "kill":
                os._exit(9)
            raise OSError(28, "No space left on device")

    sys.addaudithook(stop)
    try:
        action()
    finally:
        os._exit(status[0])


def pretend_environment(prefix, package):
    files = {f"{SITE}/{package}/__init__.py": "", f"bin/{package}": "", "pyvenv.cfg": package}
    info = f"{SITE}/{package}-1.dist-info"
    write(prefix, {**files, f"{SITE}/envgen_hook.pth": ""})
    rows = [f"{package}/__init__.py", f"../../../bin/{package}", "envgen_hook.pth"]
    write(prefix, {f"{info}/RECORD": "".join(f"{row},,\n" for row in rows)})


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("how", ["kill", pytest.param("fail", marks=pytest.mark.slow)])
@pytest.mark.parametrize("command", ["install", "failed install", "uninstall", "make"])
@pytest.mark.exhaustive
def test_users_files_outlast_a_stop_at_any_step(made, alone, monkeypatch, command, how):
    """Solvers and installers are stood in for, so that each of envgen's own steps is tried."""
    report = {"ok": command != "failed install", "stages": []}
    monkeypatch.setattr(testing, "run_smoke_test", lambda *_, **__: report)
    monkeypatch.setattr(building, "build_venv", lambda *a: pretend_environment(a[2], "new"))
    if command == "make":
        drafted = draft.draft_bundle(Request(api.Target(keras="2")), made, QUIET)
        found = Found([], [], Adoption(), [])
        monkeypatch.setattr(draft, "lock", lambda *_, **__: found)
        monkeypatch.setattr(draft, "render_bundle", lambda *_: (drafted.files, drafted.record))
        monkeypatch.setattr(draft, "_with_warnings", lambda made, _: made)
    action = {
        "uninstall": lambda: api.uninstall(prefix="proj"),
        "make": lambda: api.make(api.Target(keras="2")),
    }.get(command, lambda: install(force=True))
    chance, outcomes = random.Random(f"{command} {how}"), set()
    for step in itertools.count():
        root = alone / str(step)
        shutil.copytree(made, root / "gpu-env")
        pretend_environment(root / "proj", "old")
        mine = write(root, {name: f"mine {name}" for name in chance.sample(PLACES, 7)})
        (root / "proj/link").symlink_to(root / "outside")
        monkeypatch.chdir(root)
        was_stopped = stopped_at(step, how, action)
        assert is_there(root, mine), step
        mine |= write(root, {"proj/later.txt": "mine"})
        recover_bundle(root / "gpu-env", QUIET)
        recover_prefix(root / "proj", QUIET)
        assert is_there(root, mine), step
        assert {finding.code for finding in api.check()} == set()
        held = {name for name in contents(root / "proj") if f"proj/{name}" not in mine}
        held -= {"link/a", "etc/envgen/installed.json", ".gitignore"}
        outcome = {name for name in ("old", "new") if f"bin/{name}" in held}
        assert len(outcome) <= 1 and len(held) == 5 * len(outcome), (step, held)
        outcomes.add("".join(outcome))
        shutil.rmtree(root)
        if not was_stopped:
            break
    expected = {"install": {"old", "new"}, "uninstall": {"old", ""}}.get(command, {"old"})
    assert (outcomes, step > 10) == (expected, True)
