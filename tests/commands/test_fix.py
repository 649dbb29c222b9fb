"""`run --fix` on venvs of stand-in packages. tests/real/test_installed_envgen.py has real ones."""

import itertools
import shutil
from pathlib import Path

import pytest

import envgen as api
from envgen.base.uv import UV
from envgen.commands.fix import run_and_fix
from envgen.environment.options import EnvironmentOptions
from envgen.report import QUIET
from tests.commands.test_living import state
from tests.environment.test_nothing_lost import stopped_at
from tests.support.running import pins, run

pytestmark = pytest.mark.exhaustive


@pytest.fixture
def env(smoke, index, alone):
    index.add("tabulate", "0.9.0", files={"tabulate.py": ""})
    index.add("pyyaml", "6.0", files={"yaml.py": ""})
    index.add("seaborn", "0.13", files={"seaborn.py": "raise ImportError('broken')"})
    index.add("utils", "1.0", files={"utils.py": "def load(): ..."})
    api.install(prefix="env", venv=True, allow_cpu=True)
    return alone / "env"


def fix(code):
    Path("train.py").write_text(code)
    return run_and_fix(["python", "train.py"], Path("gpu-env"), EnvironmentOptions(), QUIET)


def test_each_missing_package_is_added(env, made):
    assert fix("import tabulate\nimport yaml\n").status == 0
    assert {"tabulate", "pyyaml"} <= pins(made / "requirements.txt").keys()
    assert api.check(prefix=env) == []


def test_a_cure_is_kept_though_the_users_own_fault_comes_next(env, made):
    fixed = fix("import tabulate\nraise SystemExit(7)\n")
    assert (fixed.status, [cure.options for cure in fixed.kept]) == (7, [["--add", "tabulate"]])


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("[][1]", 1),
        ("open('data.csv')", 1),
        ("raise SystemExit(5)", 5),
        ("import utils\nutils.load()", 1),
        ("import seaborn", 1),
    ],
)
def test_what_gets_no_further_changes_nothing(env, made, code, status):
    before = state(made), state(env)
    fixed = fix(code)
    assert (fixed.status, fixed.kept) == (status, ())
    assert (state(made), state(env)) == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_step_leaves_the_last_good_bundle_and_environment(env, made, alone, replay):
    run(UV, "pip", "uninstall", "-p", env, "pip", "setuptools")
    api.sync()
    saved = shutil.copytree(alone, alone.parent / "saved", symlinks=True)
    old = state(made), state(env)
    replay()
    fix("import tabulate")
    new, outcomes = (state(made), state(env)), set()
    for step in itertools.count():
        for name in ("env", "gpu-env"):
            shutil.rmtree(alone / name)
            shutil.copytree(saved / name, alone / name, symlinks=True)
        was_stopped = stopped_at(step, "kill", lambda: fix("import tabulate"))
        api.run([shutil.which("true")])
        assert (state(made), state(env)) in (old, new), step
        outcomes.add(state(made) == new[0])
        if not was_stopped:
            break
    assert (outcomes, step > 20) == ({True, False}, True)
