"""run, add, remove, sync and list, with real uv in a real venv. Its TensorFlow is empty, so the
smoke test is stood in for: tests/real/test_living.py has the real one."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import pytest

import envgen as api
from envgen.base.uv import UV
from tests.environment.test_nothing_lost import stopped_at
from tests.support.running import COMMAND, by_hand, contents, edit, envgen, pins, run

pytestmark = pytest.mark.exhaustive
SHOW = "import {0}; print({0}.V)"


class Told(api.Reporter):
    def __init__(self):
        self.lines = []
        self.notice = self.warning = self.lines.append

    def __contains__(self, text):
        return any(text in line for line in self.lines)


@pytest.fixture
def env(smoke, alone):
    api.install(prefix="env", venv=True, allow_cpu=True)
    return alone / "env"


def version(module, **options):
    done = run(*COMMAND, "run", "python", "-c", SHOW.format(module), expect=None, **options)
    return done.out.strip() or None


def state(folder):
    """Without a receipt's draft, and the marks by which a folder is told from its copy."""
    scratch = re.compile(r".*\.pyc|etc/envgen/installed\.\d+")
    files = ((path, text) for path, text in contents(folder).items() if not scratch.fullmatch(path))
    return {path: re.sub(rb'(_mark|marks|lock_time)": "[^"]*"', b"", text) for path, text in files}


def test_run_behaves_as_the_command_would_from_any_folder_below(env, alone):
    (deep := alone / "a/b").mkdir(parents=True)
    code = "import sys; print(sys.prefix, sys.argv[1:], input()); sys.exit(7)"
    words = ["--json", "a b", "--help", "*", "--", ""]
    done = envgen("run", "python", "-c", code, *words, cwd=deep, input="typed", expect=7)
    assert (done.out, done.err) == (f"{env} {words} typed\n", "")
    assert envgen("run", "--", "sh", "-c", "yes | head -1").err == ""
    missing = envgen("run", "no-such-program", "--json", expect=127)
    assert (missing.out, "no-such-program was not found" in missing.err) == ("", True)
    assert api.run(["python", "-c", "raise SystemExit(3)"]) == 3


def test_ctrl_c_is_the_commands_to_answer(env):
    code = (
        "import time\ntry:\n print(flush=True); time.sleep(30)\nexcept KeyboardInterrupt: exit(42)"
    )
    # A test run in the background has the signal ignored, and would pass that on.
    restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*COMMAND, "run", "python", "-c", code]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=restore) as child:
        child.stdout.readline()
        time.sleep(0.2)
        child.send_signal(signal.SIGINT)
        assert child.wait(10) == 42


def test_run_loads_no_solver_and_no_catalogue(env):
    loaded = run(sys.executable, "-X", "importtime", "-m", "envgen", "run", "true").err
    assert not [
        name for name in ("envgen.solve", "envgen.catalog.load", "ruamel") if name in loaded
    ]


def test_run_says_how_to_install_and_warns_when_behind(made, index, smoke):
    assert "envgen install" in envgen("run", "true", expect=2).err
    api.install(venv=True, allow_cpu=True)
    assert envgen("run", "true").err == ""
    assert "envgen sync" in envgen("add", "pen", "--no-sync").out
    assert "behind" in envgen("run", "true").err


def test_add_and_remove_keep_comments_and_move_only_their_own_pins(env, made, smoke):
    before = pins(made / "requirements.txt")
    api.add(["plot==1.0", "pen"])
    edit(made / "envgen.yml", "plot==1.0", "plot==1.0  # for figure 2\n  # Ann needs this")
    assert (version("plot"), smoke["options"][-1][-1].startswith("--only")) == ("1.0", True)
    changes = api.add(["plot>=2"]).made.changes
    assert ([(c.name, c.old, c.new) for c in changes], version("plot")) == (
        [("plot", "1.0", "2.0")],
        "2.0",
    )
    assert "plot>=2" in (text := (made / "envgen.yml").read_text()) and "1.0" not in text
    api.remove(["Plot"])
    assert (version("plot"), version("ink")) == (None, None)
    assert not list(env.rglob("plot*"))
    api.remove(["pen"])
    assert pins(made / "requirements.txt") == before
    assert all(
        c in (made / "envgen.yml").read_text() for c in ("# for figure 2", "# Ann needs this")
    )
    assert api.check(prefix=env) == []


@pytest.mark.parametrize("fault", ["lock", "download", "test", "name"])
def test_a_failed_add_changes_nothing(env, made, index, smoke, fault):
    before = state(env), state(made)
    smoke["ok"] = fault != "test"
    if fault == "download":
        index.add_source("broken", "1.0", setup="raise SystemExit(1)")
    package = {"lock": "plot>9", "download": "broken", "name": "-e ."}.get(fault, "plot")
    if fault == "test":
        edited = api.add([package])
        assert (edited.ok, edited.synced.restored, edited.made.written) == (False, True, ())
    else:
        with pytest.raises(api.EnvgenError):
            api.add([package])
    assert (state(env), state(made)) == before


def test_removing_what_was_never_added_names_the_nearest(env):
    api.add(["plot"], sync=False)
    assert "did you mean plot?" in envgen("remove", "plott", expect=2).err
    assert "envgen list" in envgen("remove", "ink", expect=2).err


def test_sync_keeps_what_was_installed_by_hand_and_what_that_needs(env, index):
    api.add(["plot"])
    by_hand(index, env, "mine")
    api.remove(["plot"], sync=False)
    synced = api.sync(reporter=(told := Told()))
    assert (synced.kept, "mine" in told) == (("ink", "mine"), True)
    assert [version(name) for name in ("mine", "ink", "plot")] == ["mine", "1.0", None]
    assert api.sync().smoke_test is None
    assert [change.name for change in api.sync(exact=True).changes] == ["ink", "mine"]
    assert api.check(prefix=env) == []


@pytest.mark.parametrize("damage", ["version", "files", "gone"])
def test_sync_repairs_a_locked_package(env, index, damage):
    api.add(["plot"])
    if damage == "gone":
        next(env.rglob("plot/__init__.py")).unlink()
    else:
        by_hand(index, env, "plot==1.0" if damage == "version" else "clobber")
    assert version("plot") != "2.0"
    assert "plot" in [change.name for change in api.sync().changes]
    left = [finding.evidence for finding in api.check(prefix=env)]
    assert (version("plot"), left) == ("2.0", ["clobber 1.0"] if damage == "files" else [])


def test_a_users_file_where_a_new_package_goes_is_kept(env):
    site = next(env.glob("lib/*/site-packages"))
    (site / "plot").mkdir()
    (site / "plot/__init__.py").write_text("my own")
    (site / "plot/notes.txt").write_text("notes")
    api.add(["plot"])
    api.remove(["plot"])
    assert state(site / "plot") == {"__init__.py.yours": b"my own", "notes.txt": b"notes"}


def test_another_bundles_environment_is_refused_until_forced(env, made, alone):
    other = shutil.copytree(made, alone / "other")
    for act in (api.sync, api.install, lambda *a, **k: api.add(["pen"], *a, **k)):
        with pytest.raises(api.InputError, match=r"(?s)belongs to another bundle.*--force"):
            act(other, env, venv=True)
    api.sync(other, env, force=True, reporter=(told := Told()))
    assert "Taking over" in told
    envgen("run", "--bundle", other, "true")
    envgen("run", "true", expect=2)


def test_a_moved_project_keeps_its_environment(made, smoke, alone, monkeypatch):
    api.install(prefix=(env := alone.parent / "env"), venv=True, allow_cpu=True)
    monkeypatch.chdir(alone.rename(alone.with_name("moved")))
    assert envgen("run", "python", "-c", "import sys; print(sys.prefix)").out == f"{env}\n"
    assert api.add(["pen"]).synced.prefix == env
    (listed,) = envgen("list", "--environments", "--json").json["environments"]
    assert (listed["prefix"], listed["bundle"]) == (
        str(env),
        str(alone.with_name("moved") / "gpu-env"),
    )
    assert listed["bytes"] > 10_000


def test_an_environment_that_moved_with_its_project_is_rebuilt(env, alone, monkeypatch):
    monkeypatch.chdir(alone.rename(alone.with_name("moved")))
    assert "was moved" in envgen("run", "true").err
    assert api.sync().rebuilt
    assert envgen("run", "pip", "--version").err == ""


def test_an_environment_of_the_first_release_is_found_and_kept_in_step(made, smoke, alone):
    api.add(["pen"], sync=False)
    prefix = api.install(venv=True, allow_cpu=True).prefix
    shutil.rmtree(prefix / "etc")
    shutil.rmtree(alone.parent / "home/.local")
    assert [each.prefix for each in api.list_environments()] == [prefix]
    assert [change.name for change in api.remove(["pen"]).synced.changes] == ["pen"]
    assert envgen("run", "true").err == ""


def test_install_on_an_existing_environment_points_to_sync(env):
    assert "envgen sync" in envgen("install", expect=2).err
    assert api.uninstall() == env


@pytest.mark.parametrize("installed", [True, False])
def test_list_says_who_asked(env, installed):
    api.add(["plot"], sync=installed)
    rows = {row["name"]: row for row in envgen("list", "--json").json["packages"]}
    asked = {name: rows[name]["asked_by"] for name in ("plot", "ink", "tensorflow")}
    assert asked == {"plot": ["you"], "ink": ["plot"], "tensorflow": ["envgen, for TensorFlow"]}
    assert (rows["plot"]["version"], rows["plot"]["from"], rows["python"]["from"]) == (
        "2.0",
        "pip",
        "conda",
    )


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("command", "how"),
    [
        ("add", "kill"),
        ("sync", "kill"),
        pytest.param("add", "fail", marks=pytest.mark.slow),
    ],
)
def test_a_stop_at_any_step_leaves_the_old_or_the_new(env, made, alone, replay, command, how):
    run(UV, "pip", "uninstall", "-p", env, "pip", "setuptools")
    api.add(["plot==1.0"])
    site = next(env.glob("lib/*/site-packages")).relative_to(alone)
    (alone / site / "plot/mine.txt").write_text("mine")
    saved = shutil.copytree(alone, alone.parent / "saved", symlinks=True)
    old = state(env)
    replay()
    api.add(["plot==2.0"])
    new, new_bundle, outcomes = state(env), state(made), set()
    for step in itertools.count():
        for name in ("env", "gpu-env"):
            shutil.rmtree(alone / name)
            shutil.copytree(saved / name, alone / name, symlinks=True)
        if command == "sync":
            api.add(["plot==2.0"], sync=False)
        action = api.sync if command == "sync" else lambda: api.add(["plot==2.0"])
        was_stopped = stopped_at(step, how, action)
        assert (alone / site / "plot/mine.txt").read_text() == "mine"
        api.run([shutil.which("true")])
        assert state(env) in (old, new), step
        if command == "add":
            assert state(made) == (new_bundle if state(env) == new else state(saved / "gpu-env")), (
                step
            )
        outcomes.add(state(env) == new)
        if not was_stopped:
            break
    assert (outcomes, step > 20) == ({True, False}, True)


def test_json_is_given_for_results_and_errors(env):
    assert envgen("sync", "--json").json["changes"] == []
    assert envgen("add", "pen", "--no-sync", "--json").json["changes"][0]["name"] == "pen"
    assert json.loads(envgen("remove", "x", "--json", expect=2).out)["error"]["exit_code"] == 2
    assert not [name for name in os.listdir(env) if name.startswith(".envgen")]  # noqa: PTH208
