"""An environment runs its locked packages, and `check` sees when it does not."""

import shutil
import sys
import zipfile
from pathlib import Path

import pytest

import envgen as api
from envgen.bundle.record import read_record
from envgen.environment.pinned import write_pinned
from tests.runtime.sandbox import write
from tests.support.indexes import conda_record, write_channel
from tests.support.running import edit, envgen, run

pytestmark = pytest.mark.exhaustive

SITE = "lib/python{}.{}/site-packages".format(*sys.version_info)
INSTALL = ("install", "--venv", "--allow-cpu", "--prefix", "env", "--json")


@pytest.fixture
def env(made, alone):
    envgen(*INSTALL, expect=1)
    return alone / "env"


def test_the_user_site_and_what_its_pth_files_add_are_left_out(made, alone):
    """PYTHONHOME makes a folder the Python's own, as conda's is: a venv has no user site."""
    home, user = alone / "prefix", alone.parent / "home/.local" / SITE
    (home / SITE).mkdir(parents=True)
    for entry in (Path(sys.base_prefix) / SITE).parent.iterdir():
        if entry.name != "site-packages":
            (home / SITE).with_name(entry.name).symlink_to(entry)
    write(home / SITE / "six.py", "where = 'locked'")
    write(home / SITE / "space/part.py", "where = 'locked'")
    for folder in (user, alone / "editable"):
        write(folder / "six.py", "where = 'stray'")
    write(user / "space/__init__.py")
    write(user / "a.pth", f"{alone / 'editable'}\nimport space\n")
    code = "import six; print(six.where); import space.part"
    python = (Path(sys.executable).resolve(), "-c", code)
    assert run(*python, env={"PYTHONHOME": home}, expect=1).out == "stray\n"
    zipfile.ZipFile(next((made / "hook").iterdir())).extractall(home / SITE)
    assert run(*python, env={"PYTHONHOME": home}).out == "locked\n"


@pytest.mark.parametrize("with_record", [True, False])
def test_a_pythonpath_that_shadows_a_package_is_named(made, alone, with_record):
    write(alone / "stray/six.py")
    if with_record:
        (alone / "stray/six-1.10.0.dist-info").mkdir()
    stray = {"PYTHONPATH": alone / "stray"}
    outcome = envgen(*INSTALL, env=stray, expect=1)
    assert ("PYTHONPATH puts the six in" in outcome.err) == with_record
    (failed,) = (stage for stage in outcome.json["stages"] if stage["status"] == "failed")
    assert f"PYTHONPATH puts other copies before the environment's: six ({alone}" in failed["cause"]
    (finding,) = envgen("check", "--prefix", "env", "--json", env=stray, expect=1).json["findings"]
    assert (finding["code"], finding["evidence"]) == (
        "package-shadowed",
        f"six: {alone}/stray/six.py",
    )
    envgen("check", "--prefix", "env", env={"PYTHONPATH": alone})


@pytest.mark.parametrize(
    ("path", "evidence"),
    [
        ("more", "six has lost {}/more/six.py"),
        ("envgen_hook.pth", "envgen-hook has lost {}/envgen_hook.pth"),
    ],
)
def test_missing_files_are_noticed(env, path, evidence):
    shutil.rmtree(env / SITE / path) if path == "more" else (env / SITE / path).unlink()
    found = [(finding.code, finding.evidence) for finding in api.check(prefix=env)]
    assert found == [("package-damaged", evidence.format(SITE))]
    api.uninstall(prefix=env)
    assert not env.exists()


EDITS = [('"min_driver": "', '"min_driver": "1'), ('.whl", "sha256": "', '.whl", "sha256": "0')]


@pytest.mark.parametrize(("old", "new"), [*EDITS, ('"size": ', '"size": 1')])
def test_an_edited_record_is_noticed_and_make_mends_it(made, old, new):
    before = (made / "envgen-lock.json").read_text()
    edit(made / "envgen-lock.json", old, new)
    assert [(f.code, f.evidence) for f in api.check()] == [("file-edited", "envgen-lock.json")]
    api.make()
    assert (made / "envgen-lock.json").read_text() == before


@pytest.mark.parametrize(("old", "new"), EDITS)
def test_so_is_one_of_the_first_release(alone, old, new):
    zipfile.ZipFile(Path(__file__).parents[1] / "formats/1.zip").extractall(alone)
    edit(alone / "single/envgen-lock.json", old, new)
    assert "envgen-lock.json" in envgen("check", "single", expect=1).out


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_conda_is_held_to_the_stacks_limits(index, bundle, alone):
    api.make(api.Target(gpu="T4", os="linux", tensorflow="2.10"))
    write(alone / "env/conda-meta/history")
    declared = "Name: tensorflow\nVersion: 2.10.1\nRequires-Dist: six (<1.17.0dev,>=1.12)\n"
    write(alone / "env/lib/python3.10/site-packages/tensorflow-2.10.1.dist-info/METADATA", declared)
    records = [conda_record("numpy", version) for version in ("1.26.4", "2.2.6")]
    records += [conda_record("six", version) for version in ("1.16.0", "1.17.0")]
    records.append(conda_record("pandas", "2.2.0", ["numpy", "six"]))
    channel = write_channel(alone / "channel", {"linux-64": records})

    def planned():
        options = ("--dry-run", "--json", "--override-channels", "-c", channel, "-p", alone / "env")
        linked = run("micromamba", "install", *options, "pandas").json["actions"]["LINK"]
        return {package["name"]: package["version"] for package in linked}

    assert planned() == {"numpy": "2.2.6", "pandas": "2.2.0", "six": "1.17.0"}
    write_pinned(read_record(bundle).targets[0], alone / "env")
    assert planned() == {"numpy": "1.26.4", "pandas": "2.2.0", "six": "1.16.0"}


def test_memory_growth_is_on_for_the_users_code_unless_they_say_otherwise(env):
    code = "import envgen_hook, os; envgen_hook.activate(); print(os.environ[{!r}])"
    name = "TF_FORCE_GPU_ALLOW_GROWTH"
    said = [
        run(env / "bin/python", "-c", code.format(name), env={name: v}).out for v in (None, "no")
    ]
    assert said == ["true\n", "no\n"]
