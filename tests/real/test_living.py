"""Life after the first day, on real environments."""

import shutil
import sys

import pytest

from tests.support.running import COMMAND, LINUX, contents, envgen, pins, run

pytestmark = pytest.mark.slow

GIT = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid")
VERSION = "import {0}; print({0}.__version__)"
# No proxy answers here, so any request fails.
NO_NETWORK = dict.fromkeys(
    ("HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"), "http://127.0.0.1:9"
)


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    yield tmp_path
    from envgen.environment.location import listed_environments, set_listed

    for prefix in listed_environments():
        if prefix.is_relative_to(tmp_path):
            set_listed(prefix, listed=False)
    shutil.rmtree(tmp_path)


def stages(report, status="passed"):
    return {stage["name"] for stage in report["stages"] if stage["status"] == status}


def test_a_week_of_two_teammates(work):
    ann, bob = work / "ann", work / "bob"
    (ann / "analysis").mkdir(parents=True)

    def share(message):
        run(*GIT, "add", "-A", cwd=ann)
        run(*GIT, "commit", "-m", message, cwd=ann)
        run(*GIT, *(("-C", bob, "pull") if bob.exists() else ("clone", ann, bob)))

    def has(project, module):
        command = (*COMMAND, "run", "python", "-c", VERSION.format(module))
        return run(*command, cwd=project, expect=None).out.strip()

    run(*GIT, "init", cwd=ann)
    envgen("make", "--gpu", "none", "--os", "linux", cwd=ann)
    report = envgen("install", "--prefix", work / "ann env", "--json", cwd=ann).json
    assert (report["trained_on"], "target" in report["summary"]) == ("cpu", True)
    assert not [name for name in pins(ann / "gpu-env/requirements.txt") if "nvidia" in name]
    share("Monday")
    envgen("install", "--prefix", work / "bob env", cwd=bob)

    added = envgen(
        "add", "tabulate", "conda:jq", "conda:cowpy", "--json", cwd=ann / "analysis"
    ).json
    assert {change["old"] for change in added["changes"]} == {None}
    assert {"train", "packages"} <= stages(added["sync"]["smoke_test"])
    envgen("run", "jq", "--version", cwd=ann)
    envgen("run", "cowpy", "moo", cwd=ann)
    light = envgen("add", "tqdm", "--json", cwd=ann).json["sync"]["smoke_test"]
    # TensorFlow does not use tqdm, so it is not even imported.
    assert stages(light) == {"interpreter", "versions", "hook", "packages"}
    envgen("run", "tqdm", "--version", cwd=ann)
    share("Tuesday")

    envgen("run", "pip", "install", "toolz", "six==1.15.0", "wheel==0.40.0", cwd=bob)
    assert "behind" in envgen("run", "true", cwd=bob).err
    assert envgen("sync", "--json", cwd=bob).json["kept"] == ["toolz"]
    assert all(has(bob, name) == has(ann, name) != "" for name in ("tabulate", "six", "wheel"))

    before = contents(ann / "gpu-env")
    envgen("add", "tabulate==99", cwd=ann, expect=3)
    # It locks and installs, and cannot be imported: it needs a module that Python has dropped.
    assert "is back as it was" in envgen("add", "nose==1.3.7", cwd=ann, expect=1).out
    assert (contents(ann / "gpu-env"), envgen("sync", "--json", cwd=ann).json["changes"]) == (
        before,
        [],
    )

    envgen("remove", "tabulate", "jq", "cowpy", cwd=ann)
    share("Friday")
    envgen("sync", cwd=bob)
    assert (has(bob, "tabulate"), has(bob, "toolz") != "") == ("", True)
    assert not (work / "bob env/bin/jq").exists()
    envgen("sync", "--exact", cwd=bob)
    for project in (ann, bob):
        assert envgen("check", "--prefix", f"{project} env", "--json", cwd=project).json == {
            "findings": []
        }


def test_a_change_of_python_rebuilds(work):
    envgen("make", "--gpu", "none", "--os", "linux", "--python", "3.12", cwd=work)
    envgen("install", "--prefix", work / "env", cwd=work)
    (work / "env/notes.txt").write_text("mine")
    envgen("make", "--python", "3.13", cwd=work)
    assert envgen("sync", "--json", cwd=work).json["rebuilt"]
    assert "3.13" in envgen("run", "python", "--version", cwd=work).out
    assert (work / "env/notes.txt").read_text() == "mine"


def test_the_default_bundle_installs_from_a_pack_with_no_network(work):
    envgen("make", *LINUX, cwd=work)
    peak = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    peak += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    cache = {"ENVGEN_CACHE_DIR": work / "cache"}
    done = run(sys.executable, "-c", peak, *COMMAND, "pack", "--to", "p.pack", cwd=work, env=cache)
    assert int(done.out.split()[-1]) < 300_000
    shutil.rmtree(work / "cache")
    (cluster := work / "cluster").mkdir()
    cut_off = ("unshare", "--net")
    can_cut = shutil.which("unshare") and run(*cut_off, "true", expect=None).code == 0
    bare = {**NO_NETWORK, "HOME": cluster, "UV_CACHE_DIR": None, "XDG_CACHE_HOME": None}
    install = (*COMMAND, "install", work / "p.pack", "--allow-cpu", "--json")
    report = run(*(cut_off if can_cut else ()), *install, cwd=cluster, env=bare).json
    assert {"versions", "libraries", "train", "save"} <= stages(report)
