"""The compile check. Its real runs are in TestDefaultStack, which has the environment."""

import json
import shutil
import sys
from dataclasses import replace

import pytest

from envgen.base import process
from envgen.bundle.record import read_record
from envgen.catalog.evidence import Compilation
from envgen.catalog.load import load_catalog
from scripts import trial
from scripts.compiling import hiding
from scripts.compiling.check import check
from scripts.compiling.record import claimed, read_rows, save_rows
from scripts.compiling.verdict import Verdict, judge
from scripts.standin import idle

STACK = "2.22.0-linux-wheels-12.9-9.24"
DONE = "workload: done"
needs_gcc = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("gcc"), reason="needs Linux and gcc"
)


def compiled(bundle, prefix, *capabilities):
    """An installed bundle's stack and verdicts, or a skip that says why there can be none here."""
    try:
        hiding.without(hiding.toolkits())
    except idle.CannotTry as reason:
        pytest.skip(f"no compile check: {reason}")
    stack = load_catalog().stack(read_record(bundle).targets[0].summary.stack_id)
    return stack, check(stack, prefix, capabilities)


def log(capability="7.5", **changes):
    """The log of a sound run, with other text for some parts. None ends it there."""
    parts = {"device": DONE, "xla": f"stand-in was given: sass {capability}\n{DONE}"}
    parts |= {"elementwise": f"stand-in was given: fatbin\n{DONE}", "step": DONE, **changes}
    text = "TensorFlow's greetings\n"
    for part, said in parts.items():
        if said is None:
            break
        text += f"workload: start {capability} {part}\n{said}\n"
    return text


class TestVerdicts:
    def test_each_capability_is_judged_by_its_own_part_of_the_log(self):
        abort = "Reason: PTX version 8.5 does not support target 'sm_100a'. Minimum required"
        both = log("10.0", xla=abort, elementwise=None) + log("12.0")
        cause = "the XLA function: PTX version 8.5 does not support target 'sm_100a'"
        assert judge(both, "10.0") == Verdict("fails", cause)
        assert judge(both, "12.0") == Verdict("compiles")

    @pytest.mark.parametrize("part", ["xla", "elementwise", "step"])
    @pytest.mark.parametrize(
        ("said", "cause"),
        [
            ("InternalError: libdevice not found at /home/ann/libdevice.10.bc", "libdevice is not"),
            ("F nvptx_compiler.cc:453] 'INTERNAL: Failed to launch ptxas'", "ptxas is not found"),
            ("InternalError: No PTX compilation provider is available.", "ptxas is not found"),
            ("ptxas fatal   : Cannot read /home/ann/a.ptx", "ptxas fatal : Cannot read ..."),
            (f"stand-in was given: ptx\n{DONE}", "the driver was given PTX"),
        ],
    )
    def test_a_compilers_complaint_fails_the_stack(self, part, said, cause):
        verdict = judge(log(**{part: said}), "7.5")
        assert verdict.result == "fails"
        assert cause in verdict.note and "home" not in verdict.note

    def test_a_complaint_that_tensorflow_recovers_from_does_not(self):
        said = f"Can't find libdevice directory\nstand-in was given: sass 7.5\n{DONE}"
        assert judge(log(xla=said), "7.5") == Verdict("compiles")

    @pytest.mark.parametrize(
        ("code", "result"), [("8.0", "compiles"), ("8.9", "fails"), ("7.5", "fails")]
    )
    def test_the_machine_code_must_suit_the_card(self, code, result):
        text = log("8.6", xla=f"stand-in was given: sass {code}\n{DONE}")
        assert judge(text, "8.6").result == result

    @pytest.mark.parametrize(
        ("text", "why"),
        [
            ("ImportError: C:\\Users\\ann\\x.dll is bad", "ImportError: ... is bad"),
            (log(device="ValueError: no card"), "the device's start: ValueError: no card"),
            (log(xla="workload: ended by SIGSEGV", elementwise=None), "ended by SIGSEGV"),
            (log(elementwise="", step=None), "operations: it stopped with no message"),
            (log(xla=DONE), "saw no machine code"),
        ],
    )
    def test_any_other_trouble_may_be_the_stand_ins(self, text, why):
        verdict = judge(text, "7.5")
        assert (verdict.result, why in verdict.note) == ("not-tried", True)

    def test_a_step_that_cannot_be_driven_is_said_to_be_left_out(self):
        verdict = judge(log(step="InternalError: cuBLAS did not start"), "7.5")
        assert verdict == Verdict("compiles", "the Keras gradient step was left out")


class TestRecord:
    def test_a_stack_claims_what_all_its_libraries_serve_and_no_arm_card(self):
        stack = load_catalog().stack(STACK)
        assert claimed(stack) == "7.5 8.0 8.6 8.9 9.0 10.0 10.3 12.0".split()

    def test_rows_are_sorted_and_a_result_outlasts_a_machine_that_cannot_try(self, tmp_path):
        record = tmp_path / "compiles.json"
        fails = Compilation(STACK, "10.0", "fails", "2026-01-01", "why")
        untried = Compilation(STACK, "7.5", "not-tried", "2026-01-01", "why not")
        save_rows([fails, untried], record)
        compiles = Compilation(STACK, "7.5", "compiles", "2026-02-02")
        save_rows([compiles, replace(untried, capability="10.0")], record)
        assert read_rows(record) == (compiles, fails)
        first = json.loads(record.read_text().splitlines()[1].rstrip(","))
        assert list(first) == ["stack", "capability", "result", "date"]

    def test_a_stack_with_no_ptxas_is_not_tried(self, tmp_path):
        stack = load_catalog().stack("2.10.1-linux-conda-11.2-8.1")
        rows = trial.try_compiling(trial.Case(stack, "3.10", stack.keras[0]), tmp_path)
        assert {(row.result, row.note) for row in rows} == {
            ("not-tried", "it has no ptxas by design")
        }


class TestHiding:
    def test_a_toolkit_is_found_once_under_its_real_name(self, tmp_path):
        real = tmp_path.resolve() / "usr/local/cuda-12.4"
        real.mkdir(parents=True)
        real.with_name("cuda").symlink_to(real)
        assert hiding.toolkits(tmp_path) == [real]

    def test_it_is_hidden_from_the_one_command(self, tmp_path):
        ptxas = tmp_path / "a toolkit" / "ptxas"
        ptxas.parent.mkdir()
        ptxas.touch()
        try:
            wrapper = hiding.without([ptxas.parent])
        except idle.CannotTry as reason:
            pytest.skip(str(reason))
        assert process.run([*wrapper, "test", "!", "-e", ptxas]).ok
        assert ptxas.exists()

    def test_where_it_cannot_be_hidden_nothing_is_tried(self, tmp_path, monkeypatch):
        monkeypatch.setattr(hiding, "toolkits", lambda: [tmp_path])
        monkeypatch.setenv("PATH", str(tmp_path))
        stack = load_catalog().stack(STACK)
        rows = trial.try_compiling(trial.Case(stack, "3.13", stack.keras[0]), tmp_path)
        assert {row.result for row in rows} == {"not-tried"}
        assert "has a CUDA toolkit" in rows[0].note


@needs_gcc
def test_the_idle_gpu_takes_work_and_reports_the_code_that_it_is_given(tmp_path):
    (tmp_path / "libcudart.so.12").write_bytes(b"\0cudaFree\0cuLaunchKernel\0cuMemAlloc\0")
    (tmp_path / "libcudnn.so.9").write_bytes(b"\0cudnnCreate\0cudnnDestroy\0")
    libraries = idle.build(tmp_path / "idle", load_catalog().stack(STACK), tmp_path)
    # Another process, as this one would answer to their names ever after.
    program = """if True:
        import ctypes, sys
        driver, runtime, cudnn = map(ctypes.CDLL, sys.argv[1:])
        handle, number = ctypes.c_void_p(), ctypes.c_int()
        cubin = b"\\x7fELF".ljust(48, b"\\0") + bytes([86, 0])
        for image in (cubin, b".version 8.5"):
            driver.cuModuleLoadData(ctypes.byref(handle), image)
        runtime.cudaRuntimeGetVersion(ctypes.byref(number))
        print(driver.cuLaunchKernel(), runtime.cudaFree(), number.value, cudnn.cudnnGetVersion())
    """
    result = process.run([sys.executable, "-c", program, *libraries])
    assert result.stdout.split() == ["0", "0", "12090", "92400"]
    assert result.tail() == ["stand-in was given: sass 8.6", "stand-in was given: ptx"]
