import gzip
import io
import random
import sys
from pathlib import Path

import pytest

from envgen.doctor import logfile
from envgen.doctor.diagnosis import diagnose_log, diagnose_text
from envgen.doctor.markdown import as_markdown
from envgen.errors import InputError
from tests.doctor import logs
from tests.support.running import envgen, run

MEASURE = """
import re, sys, time
from pathlib import Path
from envgen.doctor.diagnosis import diagnose_log
start = time.process_time()
code = diagnose_log(Path(sys.argv[1]))[0].code
peak = re.search(r"VmHWM:\\s+(\\d+)", Path("/proc/self/status").read_text())[1]
print(code, time.process_time() - start, int(peak) // 1024)
"""


def test_standard_input_json_and_the_exit_status():
    (found,) = envgen("doctor", "-", "--json", input=logs.CUSOLVER, expect=1).json["findings"]
    assert list(found) == ["code", "severity", "evidence", "cause", "fix", "cure"]
    assert "[harmless]" in envgen("doctor", "-", input=logs.T4).out


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_encodings(tmp_path, encoding):
    (tmp_path / "log").write_bytes(logs.SPYDER.encode(encoding))
    assert diagnose_log(tmp_path / "log")[0].code == "spyder-kernels"


@pytest.mark.parametrize(
    "data",
    [
        ("Chargé\n" + logs.CUSOLVER).encode("cp1252"),
        ("找不到\n" + logs.CUSOLVER).encode("gbk"),
        b"started\n" * 80 + logs.CUSOLVER.encode("utf-16-le"),
        b"5/9 [==>]\b\b\b\b\b\b\b\b\b\r" * 900 + logs.CUSOLVER.encode(),
    ],
    ids=["cp1252", "gbk", "appended by PowerShell", "progress bars"],
)
def test_logs_as_consoles_save_them(tmp_path, data):
    (tmp_path / "log").write_bytes(data)
    assert "cusolver64_10.dll" in diagnose_log(tmp_path / "log")[0].cause


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (random.Random(1).randbytes(5000), "is not a text log"),
        (gzip.compress(logs.T4.encode()), "is not a text log"),
        (bytes(5000), "is not a text log"),
        (b" \n", "is empty"),
    ],
    ids=["random", "gzip", "zeros", "blank"],
)
def test_what_is_no_log_is_refused(tmp_path, data, message):
    (tmp_path / "log").write_bytes(data)
    with pytest.raises(InputError, match=message):
        diagnose_log(tmp_path / "log")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "log").open("wb") as file:
        file.truncate(201 * 2**20)
    assert "limit of 200 MB" in envgen("doctor", tmp_path / "log", expect=2).err


def test_a_stream_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(logfile, "MAX_MEGABYTES", 1)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"word " * 2**18)))
    with pytest.raises(InputError, match="standard input is larger"):
        list(logfile.read_pieces(Path("-")))


@pytest.mark.parametrize(
    "arguments", [["absent.log"], ["."], ["-", "--python", "x"], ["-", "--json", "--report"]]
)
def test_bad_arguments(alone, arguments):
    assert "hint:" in envgen("doctor", *arguments, expect=2, input="").err


def test_a_report_names_no_user_and_no_credential():
    log = (
        "Looking in https://maria:hunter2@index.example/simple HF_TOKEN=abc123 "
        "No matching distribution found for tensorflow in C:\\Users\\Maria Lopez\\env ```\n"
        "maria@lab-pc:~$ /home/mlopez/lib.so: version `GLIBCXX_3.4.30' not found /data/mlopez/x\n"
    )
    findings = diagnose_text(log)
    assert not any(secret in repr(findings) for secret in ("hunter2", "abc123"))
    report = as_markdown(findings, {})
    assert not any(name in report.lower() for name in ("maria", "lopez", "lab-pc"))
    assert "### error: `no-wheel`" in report
    assert "````text" in report


def test_the_report_flag():
    report = envgen("doctor", "-", "--report", input=logs.CUSOLVER, expect=1).out
    assert "GPU: GeForce GTX 1650" in report
    assert '```text\nenvgen make --gpu "GeForce GTX 1650" --os windows\n```' in report


@pytest.mark.slow
@pytest.mark.parametrize("line_end", ["\n", " "], ids=["lines", "one line"])
def test_time_is_linear_and_memory_flat(tmp_path, line_end):
    filler = (logs.NOISE + logs.TRAINED + logs.opened("libcublas.so.11")).replace("\n", line_end)
    seconds = {}
    for megabytes in (10, 50):
        repeats = megabytes * 2**20 // len(filler)
        (tmp_path / "log").write_text(filler * repeats + "Could not locate zlibwapi.dll")
        code, taken, peak = run(sys.executable, "-c", MEASURE, tmp_path / "log").out.split()
        assert code == "zlibwapi"
        assert int(peak) < 200
        seconds[megabytes] = float(taken)
    (tmp_path / "log").unlink()
    assert seconds[50] < 8 * seconds[10]
