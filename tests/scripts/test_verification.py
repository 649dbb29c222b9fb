import json
import os
from dataclasses import replace

import pytest

from envgen import InputError
from envgen.catalog.evidence import Compilation, Run
from scripts import verify_matrix
from scripts.compiling.record import claimed, read_rows
from scripts.trial import today, verify
from scripts.verify_matrix import gpu_run, read_runs, save

STACK = "2.22.0-linux-wheels-12.9-9.24"
TESTED = Run(STACK, "3.13", "keras", "gpu-registered", "2020-01-01")
STAGES = ("versions", "device", "matmul", "train", "save")
ON_A_GPU = {
    "ok": True,
    "stages": [{"name": name, "status": "passed"} for name in STAGES],
    "stack": STACK,
    "python": "3.12",
    "keras": "keras",
    "gpus": [{"name": "Tesla T4"}],
    "trained_on": "gpu",
    "standin": False,
}


def test_a_real_gpus_report_is_taken_in_beside_the_other_runs(tmp_path):
    record, report = tmp_path / "record.json", tmp_path / "report.json"
    record.write_text("[]")
    report.write_text(json.dumps(ON_A_GPU), "utf-16")
    save(Run(STACK, "3.13", "keras", "solved", "2026-01-01"), record)
    save(gpu_run(report, read_runs(record)), record)
    runs = [(run.python, run.level, run.note) for run in read_runs(record)]
    note = f"Tesla T4; imported on {today()}"
    assert runs == [("3.12", "run-on-gpu", note), ("3.13", "solved", "")]


@pytest.mark.parametrize(("python", "date"), [("3.12", "2020-02-02"), ("3.11", "2020-01-01")])
def test_a_report_keeps_the_day_that_its_set_was_solved_as_of(tmp_path, python, date):
    (tmp_path / "report.json").write_text(json.dumps({**ON_A_GPU, "python": python}))
    runs = [
        TESTED,
        Run(STACK, "3.12", "keras", "solved", "2020-02-02"),
        Run(STACK, "3.12", "tf_keras", "solved", "2020-03-03"),
    ]
    assert gpu_run(tmp_path / "report.json", runs).date == date


def test_a_report_for_a_stack_with_no_record_is_refused(tmp_path):
    (tmp_path / "report.json").write_text(json.dumps(ON_A_GPU))
    with pytest.raises(InputError, match="has no record"):
        gpu_run(tmp_path / "report.json", [replace(TESTED, stack="2.21.0-linux-wheels-12.9-9.24")])


@pytest.mark.parametrize(
    "change",
    [{"ok": False}, {"trained_on": "cpu"}, {"standin": True}, {"stack": "9.9"}, {"stages": []}],
)
def test_a_report_that_proves_less_is_refused(tmp_path, change):
    (tmp_path / "report.json").write_text(json.dumps({**ON_A_GPU, **change}))
    with pytest.raises(InputError):
        gpu_run(tmp_path / "report.json", [TESTED])


@pytest.fixture
def verifying(tmp_path, monkeypatch):
    """Runs the script with its installs and compilers replaced, and notes what it asked of them."""
    asked = []

    def verify(case, folder, **_):
        return Run(case.stack.id, case.python, case.keras.module, "gpu-registered", today())

    def try_compiling(case, folder):
        asked.append(case.keras.module)
        return [
            Compilation(STACK, level, "fails" if level == "10.0" else "compiles", today())
            for level in claimed(case.stack)
        ]

    def main(*arguments):
        record = ["--record", str(tmp_path / "record.json")]
        monkeypatch.setattr("sys.argv", ["verify_matrix", STACK, *record, *arguments])
        return verify_matrix.main()

    (tmp_path / "record.json").write_text("[]")
    monkeypatch.setattr("os.environ", dict(os.environ))
    monkeypatch.setattr(verify_matrix, "verify", verify)
    monkeypatch.setattr(verify_matrix, "try_compiling", try_compiling)
    monkeypatch.setattr(verify_matrix, "install_again", lambda _, __, day: asked.append(day))
    return main, asked


def test_a_new_stack_compiles_once_and_a_failing_pair_fails_the_run(verifying, tmp_path):
    main, asked = verifying
    assert (main(), asked) == (1, ["keras"])
    assert [run.failure for run in read_runs(tmp_path / "record.json")] == ["", ""]
    rows = read_rows(tmp_path / "compiles.json")
    assert [row.capability for row in rows if row.result == "fails"] == ["10.0"]


def test_compiling_alone_takes_the_tested_set_and_leaves_its_record(verifying, tmp_path):
    main, asked = verifying
    assert (main("--compile-only"), asked) == (0, [])
    save(TESTED, tmp_path / "record.json")
    assert (main("--compile-only"), asked) == (1, [TESTED.date, "keras"])
    assert read_runs(tmp_path / "record.json") == (TESTED,)
    assert (main("--compile-only"), len(asked)) == (0, 2)


@pytest.mark.exhaustive
@pytest.mark.network
@pytest.mark.parametrize("stack", [STACK, "2.22.0-linux-torch-2.9.1", "2.21.0-linux-cpu"])
def test_each_kind_of_stack_is_really_solved(tmp_path, stack):
    case = next(verify_matrix.cases([stack], False, ()))
    run = verify(case, tmp_path, install=False, wine=False)
    assert (run.level, run.failure) == ("solved", "")
