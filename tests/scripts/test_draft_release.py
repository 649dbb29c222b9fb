"""The release reader, against wheels built here and a loopback index that honours Range."""

import base64
import hashlib
import io
import json
import random
import struct
import sys
import threading
import tomllib
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen.catalog import releases
from scripts.release.kernels import Code, fat_binaries, summarise
from tests.support.running import run

ROOT = Path(__file__).parents[2]
LINUX = "manylinux_2_27_x86_64"
PTX, SASS = 1, 2
CONFIG = "tensorflow/include/external/local_config_cuda/cuda/cuda/cuda_config.h"
CUDNN = "tensorflow/include/third_party/gpus/cudnn/include/cudnn_version.h"
INFO = "tensorflow/python/platform/build_info.py"
BALLAST = 3 * 2**20


def fat_binary(*entries, version="8.5"):
    """Each entry is a kind, an architecture and, for a target such as sm_90a, an "a"."""
    body = b""
    for kind, architecture, *letter in entries:
        text = f".version {version}\n.target sm_{architecture}{''.join(letter)}\n"
        payload = text.encode().ljust(40)
        fields = (kind, 0x101, 64, len(payload), 0, 0, 0, architecture, 0, 0, 0x2011, 0, 0)
        body += struct.pack("<HHIQIIIIIIQQQ", *fields) + payload
    return b"\x50\xed\x55\xba\x01\x00\x10\x00" + struct.pack("<Q", len(body)) + body


def defines(**values):
    return "".join(f"#define {name} {value}\n" for name, value in values.items())


def modern(ptx=(PTX, 90)):
    """Its build info has no CUDA keys, and it declares a capability that it lacks."""
    ours = fat_binary((SASS, 70), (SASS, 89), (SASS, 90), ptx)
    bundled = fat_binary((SASS, 50), (SASS, 120))
    suffixes = {"CUDART": 12, "CUBLAS": 12, "CUFFT": 11, "CURAND": 10, "CUSOLVER": 11}
    suffixes |= {"CUSPARSE": 12, "CUDNN": 9, "CUDA": "12.5.1"}
    return {
        INFO: "build_info = collections.OrderedDict([('is_cuda_build', True)])",
        CONFIG: defines(
            **{f"TF_{name}_VERSION": f'"{end}"' for name, end in suffixes.items()},
            TF_CUDA_COMPUTE_CAPABILITIES="60, 70, 89, 90",
        ),
        CUDNN: defines(CUDNN_MAJOR=9, CUDNN_MINOR=10, CUDNN_PATCHLEVEL=0),
        "tensorflow/libtensorflow_cc.so.2": ours * 3
        + bundled
        + random.Random(0).randbytes(BALLAST),
    }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, name = self.server, self.path.strip("/").split("/")[-1]
        if server.login and self.headers["Authorization"] != server.login:
            return self.send_error(401)
        if self.path.startswith("/simple/"):
            ours = (f for f in server.wheels if f.split("-")[0] == name.replace("-", "_"))
            floor = 'data-requires-python="&gt;=3.6" data-core-metadata="true"'
            links = "".join(f'<a href="{server.address(f)}" {floor}>{f}</a>' for f in ours)
            return self.reply(200, links.encode(), {"Content-Type": "text/html"})
        if name.endswith(".metadata"):
            return self.reply(200, server.wheels[name.removesuffix(".metadata")][1].encode(), {})
        content = server.wheels[name][0]
        if not server.ranges:
            return self.reply(200, content, {})
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        server.sent += last + 1 - first
        span = {"Content-Range": f"bytes {first}-{last}/{len(content)}"}
        return self.reply(206, content[first : last + 1], span)

    def reply(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    sent, ranges, login = 0, True, None

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.wheels = {}

    def handle_error(self, *_):
        """A client may hang up on a reply that it does not want."""

    def address(self, file):
        return f"/files/{file}#sha256={hashlib.sha256(self.wheels[file][0]).hexdigest()}"

    def add(self, files, platform=LINUX, pythons=(11, 12), name="tensorflow", keras=">=3.12.0"):
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 2.90.0\n"
        metadata += f"Requires-Dist: keras{keras}\n" if keras else ""
        metadata += 'Requires-Dist: numpy<3\nRequires-Dist: h5py; extra == "io"\n'
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, content in {**files, f"{name}-2.90.0.dist-info/METADATA": metadata}.items():
                archive.writestr(path, content)
        for python in pythons:
            file = f"{name}-2.90.0-cp3{python}-cp3{python}-{platform}.whl"
            self.wheels[file] = (buffer.getvalue(), metadata)


@pytest.fixture
def server(alone, monkeypatch):
    served = Server()
    threading.Thread(target=served.serve_forever, args=(0.02,), daemon=True).start()
    monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{served.server_port}/simple")
    yield served
    served.shutdown()
    served.server_close()


def script(*arguments, **options):
    command = [sys.executable, "-m", "scripts.draft_release", *arguments]
    outcome = run(*command, env={"PYTHONPATH": ROOT}, **options)
    assert "Traceback" not in outcome.err, outcome.err
    return outcome


def check(*arguments, expect=0, patches="3.11-3.12", glibc="2.27", **changes):
    row = {"minor": "2.90", "distribution": "tensorflow", "cuda": "12.5", "cudnn": "9.10"}
    row |= {"sass": ["7.0", "8.9", "9.0"], "ptx": ["9.0"], **changes}
    Path("rows.toml").write_text(
        "[[release]]\n"
        + "".join(f"{key} = {json.dumps(value)}\n" for key, value in row.items())
        + 'keras = [{ package = "keras", version = "3", accepts = ">=3.12,<4" }]\n'
        + f'[release.linux]\nglibc = "{glibc}"\npatches."{patches}" = ["2.90.0"]\n'
    )
    return script("--check", "--matrix", "rows.toml", *arguments, expect=expect).out


def test_a_draft_is_a_row_that_the_catalogue_loads(server):
    server.add(modern(ptx=(PTX, 90, "a")))
    server.add({INFO: "is_cuda_build = False"}, "win_amd64")
    server.add({}, "manylinux_2_27_aarch64", pythons=[10])
    text = script("2.90.0").out
    (row,) = tomllib.loads(text)["release"]
    stack = next(releases._release(row, {}))
    assert (stack.version, stack.built_cuda, stack.built_cudnn) == ("2.90.0", "12.5", "9.10")
    assert (stack.sass, stack.ptx, stack.ptx_newest) == (("7.0", "8.9", "9.0"), ("9.0",), "9.0")
    assert (stack.pythons, row["linux"]["glibc"]) == (("3.11", "3.12"), "2.27")
    assert [keras.accepts for keras in stack.keras] == [">=3.12,<4", "==2.90.*"]
    assert "windows" not in row
    for remark in ("for them: 5.0 12.0", "declares 6.0 7.0", "numpy<3; no protobuf; no h5py"):
        assert remark in text


def test_what_a_windows_wheel_does_not_say_stays_out_of_the_draft(server):
    config = defines(TF_CUDA_VERSION='"64_101"', TF_CUDNN_VERSION='"64_7"').replace("\n", "\r\n")
    server.add({CONFIG: config}, "win_amd64", keras="")
    text = script("2.90.0").out
    (row,) = tomllib.loads(text)["release"]
    assert (row["cuda"], {"cudnn", "sass", "ptx", "keras"} & row.keys()) == ("10.1", set())
    assert text.count("could not be read") == 3
    assert "cudart64_101.dll" in text


def test_a_wheel_with_no_settings_is_read_from_the_names_that_it_links(server):
    library = b"libcublas.so.8.0\0libcudnn.so.6\0" + fat_binary((SASS, 30), (PTX, 30))
    server.add({"tensorflow/python/_pywrap_tensorflow_internal.so": b"for the CPU"})
    server.add({"tensorflow/python/_pywrap_tensorflow_internal.so": library}, name="tensorflow_gpu")
    text = script("2.90.0").out
    (row,) = tomllib.loads(text)["release"]
    assert (row["distribution"], row["cuda"], row["sass"]) == ("tensorflow-gpu", "8.0", ["3.0"])
    assert '# cudnn = "6.?"' in text


def test_a_true_row_agrees(server):
    server.add(modern())
    assert check("2.90").startswith("2.90.0 linux: agrees\n")


def test_ptx_in_an_unknown_compression_is_not_taken_for_portable(server):
    server.add(modern(ptx=(PTX, 90, "\0")))
    assert "agrees (not read: ptx_newest)" in check("2.90.0")
    assert "# ptx_newest: could not be read" in script("2.90.0").out


def with_a_gap(version="8.3"):
    """Some kernels reach 9.0 only as PTX. The others hold newer PTX, which 9.0 never needs."""
    gap = fat_binary((SASS, 70), (SASS, 89), (PTX, 90), version=version)
    return {**modern(), "tensorflow/libtensorflow_framework.so.2": gap}


def test_a_capability_that_some_kernels_reach_as_ptx_is_drafted_and_checked(server):
    server.add(with_a_gap())
    server.add(modern(), "win_amd64")
    (row,) = tomllib.loads(script("2.90.0").out)["release"]
    assert (row["partial_sass"], row["ptx_version"]) == (["9.0"], "8.3")
    assert row["windows"]["partial_sass"] == []
    assert "linux: agrees\n" in check("2.90", partial_sass=["9.0"], ptx_version="8.3")
    said = check("2.90", expect=1)
    assert "partial_sass: the row has none, the wheels 9.0" in said
    assert "ptx_version: the row has none, the wheels 8.3" in said


def test_a_ptx_version_that_cannot_be_read_is_not_guessed(server):
    server.add(with_a_gap(version="\0"))
    assert "agrees (not read: ptx_version)" in check("2.90", partial_sass=["9.0"])
    assert "# ptx_version: could not be read" in script("2.90.0").out


@pytest.mark.parametrize(
    ("other", "partial"),
    [
        ([(SASS, 80), (PTX, 80)], ()),
        ([(SASS, 89), (PTX, 80)], ("8.0",)),
        ([(SASS, 75), (PTX, 80)], ("8.0", "8.9")),
        ([(SASS, 90), (PTX, 90)], ()),
    ],
)
def test_machine_code_serves_its_own_generation_from_its_own_minor_up(other, partial):
    library = fat_binary((SASS, 80), (SASS, 89)) * 3 + fat_binary(*other)
    assert summarise(list(fat_binaries(library))).partial_sass == partial


def test_objects_that_only_the_linker_reads_are_left_out():
    linked, unlinked = fat_binary((SASS, 80)), fat_binary((PTX, 80))
    parts = [(0, b"\0.nv_fatbin\0__nv_relfatbin\0"), (12, unlinked * 2), (1, linked)]
    body, table = b"", b""
    for name, content in parts:
        table += struct.pack("<I20xQQ24x", name, 64 + len(body), len(content))
        body += content
    header = b"\x7fELF\x02\x01".ljust(40) + struct.pack("<Q10xHHH", 64 + len(body), 64, 3, 0)
    assert list(fat_binaries(header + body + table)) == [{Code("sass", "8.0", False)}]
    with pytest.raises(ValueError, match="damaged"):
        list(fat_binaries(header + body))


def test_each_wrong_field_is_named(server):
    server.add(modern(ptx=(PTX, 90, "a")), keras=">=3.14.1")
    wrong = {"cuda": "11.8", "cudnn": "9.3", "sass": ["6.0"], "ptx": ["8.0"], "glibc": "2.17"}
    lines = check("2.90.0", patches="3.10-3.12", expect=1, **wrong).splitlines()
    assert {line.split(":")[0].strip().split()[0] for line in lines[1:-1]} == {
        *("pythons", "oldest", "ptx_newest", "cudart", "cublas", "cufft", "cusparse", *wrong)
    }
    assert "  cudnn: the row has 9.3, the wheels 9.10" in lines


def test_checking_every_row_downloads_little_and_says_what_it_left(server):
    server.add(modern())
    said = check(sass=["6.0", "7.0", "8.9", "9.0"])
    assert "agrees (not read: sass, ptx, ptx_newest, partial_sass, ptx_version)" in said
    assert 0 < server.sent < BALLAST / 10


def test_a_row_with_no_wheel_disagrees(server):
    server.add(modern(), "win_amd64")
    assert "pythons: the row has 3.11 3.12, the wheels none" in check(expect=1)


def test_an_index_that_ignores_ranges_is_not_a_pass(server):
    server.add(modern())
    server.ranges = False
    assert "NOT CHECKED: the index does not serve parts" in check(expect=4)


def test_a_damaged_wheel_is_not_a_pass(server):
    server.add(modern())
    server.wheels = {name: (data[:-99], text) for name, (data, text) in server.wheels.items()}
    assert "NOT CHECKED: cannot read tensorflow-2.90.0" in check(expect=4)


def test_the_index_s_login_is_used_and_not_shown(server, monkeypatch):
    server.add(modern())
    server.login = "Basic " + base64.b64encode(b"ann:se@cret").decode()
    address = f"http://ann:se%40cret@127.0.0.1:{server.server_port}/simple"
    monkeypatch.setenv("PIP_INDEX_URL", address)
    assert "cret" not in check("2.90.0")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["2.91.0"], "found no wheel"),
        (["--check", "2.91"], "no row has 2.91"),
        (["newest"], "is not a version"),
        ([], "give a version"),
    ],
)
def test_bad_input_is_explained(server, arguments, said):
    server.add(modern())
    assert said in script(*arguments, expect=2).err


@given(
    st.lists(st.tuples(st.binary(max_size=60), st.sampled_from([35, 89, 120])), max_size=5),
    st.integers(0, 119),
)
def test_fat_binaries_are_found_among_noise_and_false_starts(parts, cut):
    false_start = fat_binary((SASS, 50))[:8] + b"\xff" * 8
    library = b"".join(noise + false_start + fat_binary((SASS, sm)) for noise, sm in parts)
    names = {35: "3.5", 89: "8.9", 120: "12.0"}
    found = list(fat_binaries(library + fat_binary((SASS, 50))[:cut]))
    assert found == [{Code("sass", names[sm], False)} for _, sm in parts]
