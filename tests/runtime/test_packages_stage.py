"""The packages stage, by itself, on pretend packages."""

import pytest

from tests.runtime.sandbox import write


def packages_stage(sandbox, expected=None, **modules):
    for name, code in modules.items():
        file = sandbox.site / (f"{name}/__init__.py" if code is not None else f"{name}.txt")
        sandbox.record(name, "1.0", [write(file, code or "")])
    sandbox.record("keras", "3.12.0")
    report = sandbox.smoke("--only=packages", expected={"added": list(modules), **(expected or {})})
    return report["stages"][-1]


def test_an_import_is_not_called_a_use_and_a_program_or_a_display_is_no_failure(sandbox):
    no_display = "raise ImportError('libGL.so.1: cannot open shared object file')"
    stage = packages_stage(sandbox, plain="", viewer=no_display, program=None)
    assert stage["status"] == "passed"
    assert set(stage["detail"].split("; ")) == {
        "imported, not used: plain",
        "not imported, for lack of a display: viewer",
        "no module to import: program",
    }


@pytest.mark.parametrize(
    ("code", "cure"),
    [
        ("import sklearn", "envgen make --add scikit-learn"),
        ("import keras.engine", "envgen make --keras 2"),
        ("import os; os.abort()", "envgen make --as-of 2026-03-06"),
    ],
)
def test_a_failure_names_the_package_and_a_cure(sandbox, code, cure):
    stage = packages_stage(sandbox, broken=code, plain="")
    assert (stage["status"], stage["cause"].split()[0]) == ("failed", "broken")
    assert stage["fix"].startswith(cure)


def test_an_unknown_module_is_never_offered_as_a_package(sandbox):
    fix = packages_stage(sandbox, broken="import labtools")["fix"]
    assert fix.startswith("find which package has the module labtools")
    assert "--add labtools" not in fix


@pytest.mark.parametrize("kind", ["git", "file"])
def test_a_package_with_a_source_of_its_own_is_never_asked_of_an_index(sandbox, kind):
    expected = {"direct": {"fork": kind}, "era": None}
    stage = packages_stage(sandbox, expected, fork="raise TypeError")
    assert stage["status"] == "failed"
    assert "--add" not in stage["fix"]


def test_a_cure_names_a_bundle_that_envgen_would_not_find(sandbox, tmp_path_factory, monkeypatch):
    write(sandbox.folder / "envgen.yml")
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    fix, named = packages_stage(sandbox, broken="import sklearn")["fix"], f"'{sandbox.folder}'"
    assert fix == f"envgen make --add scikit-learn --out {named}, then envgen sync {named}"
    monkeypatch.chdir(sandbox.folder)
    fix = packages_stage(sandbox, broken="import sklearn")["fix"]
    assert fix == "envgen make --add scikit-learn, then envgen sync"


@pytest.mark.parametrize(
    ("changed", "detail"),
    [
        ("table", "imported, not used: table"),
        ("ink", "imported, not used: plot"),
        ("gone", "imported, not used: plot, table"),
        ("numpy", "the change affects no added package"),
    ],
)
def test_after_a_change_only_what_it_can_affect_is_imported(sandbox, changed, detail):
    sandbox.tensorflow("raise SystemExit('TensorFlow was imported')")
    for name in ("plot", "table", "ink"):
        sandbox.record(name, "1.0", [write(sandbox.site / f"{name}.py")])
    with (sandbox.site / "plot.dist-info/METADATA").open("a") as metadata:
        metadata.write("Requires-Dist: Ink>=1\nRequires-Dist: table; extra == 'all'\n")
    expected = {"added": ["plot", "table", "tensorboard"], "uses": []}
    report = sandbox.smoke(
        "--only=versions,packages", expected=expected, ENVGEN_SMOKE_CHANGED=changed
    )
    assert report["stages"][-1]["detail"] == detail
    assert report["summary"].startswith("PASSED")
