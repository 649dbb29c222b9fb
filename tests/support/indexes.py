"""A small pip index and conda channel on loopback, for the real solvers to read.

Their packages are empty: they test solving and writing, never TensorFlow.
"""

import base64
import hashlib
import io
import json
import re
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

OLD = "2020-01-01T00:00:00Z"
FUTURE = "2999-01-01T00:00:00Z"
LINUX, WINDOWS = "manylinux2014_x86_64", "win_amd64"


def wheel_bytes(name, version, requires=(), tag="py3-none-any", files=None):
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    headers = [r if r.startswith("Requires-") else f"Requires-Dist: {r}" for r in requires]
    contents = {
        **(files or {}),
        f"{info}/METADATA": metadata + "".join(f"{r}\n" for r in headers),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    contents[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*contents, f"{info}/RECORD"])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in contents.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return buffer.getvalue()


def conda_record(name, version, depends=(), build="0", timestamp=1_600_000_000_000, **more):
    digest = hashlib.sha256(f"{name}-{version}-{build}".encode()).hexdigest()
    return {
        "name": name,
        "version": version,
        "build": build,
        "build_number": 0,
        "depends": list(depends),
        "md5": digest[:32],
        "sha256": digest,
        "size": 1000,
        "timestamp": timestamp,
        **more,
    }


def repodata(subdir, records):
    packages = {
        f"{r['name']}-{r['version']}-{r['build']}.tar.bz2": {**r, "subdir": subdir} for r in records
    }
    return json.dumps({"info": {"subdir": subdir}, "packages": packages, "packages.conda": {}})


def write_channel(folder, records_by_subdir):
    """A channel that can be solved against. Returns the address for ENVGEN_CONDA_CHANNEL."""
    for subdir, records in {"noarch": [], **records_by_subdir}.items():
        (folder / subdir).mkdir(parents=True, exist_ok=True)
        (folder / subdir / "repodata.json").write_text(repodata(subdir, records))
    return folder.as_uri()


class Index:
    """Serves /simple and /conda-forge. Set `fault` to misbehave on paths under `faulty`."""

    def __init__(self, tls=None):
        self.wheels = {}
        self.conda = {"linux-64": [], "win-64": [], "osx-arm64": [], "noarch": []}
        self.conda_files = {}
        self.requests = []
        self.dated = True
        self.login = None
        # A start of every path, as private conda channels have.
        self.token = ""
        # Pages in HTML, with relative links and with no sizes or upload times.
        self.html = False
        # The status for a path that it does not have.
        self.absent = 404
        # Whether it serves a range of a file when asked to.
        self.ranges = False
        self.bytes_sent = 0
        self.fault = None
        self.faulty = "/"
        # Seconds between the pieces of a reply that trickles.
        self.pause = 3
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.request_queue_size = 128
        self._server.server_bind()
        self._server.server_activate()
        self._server.index = self
        self._server.handle_error = lambda *_: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def add(self, name, version, requires=(), platforms=("any",), uploaded=OLD, files=None):
        for platform in platforms:
            tag = f"py3-none-{platform}"
            file = f"{name.replace('-', '_')}-{version}-{tag}.whl"
            content = wheel_bytes(name, version, requires, tag, files)
            self.wheels[file] = (canonicalize_name(name), content, uploaded)

    def add_source(self, name, version, setup="", requires=(), metadata="2.2", uploaded=OLD):
        """A package with no wheel. `setup` runs when it is built."""
        about = f"Metadata-Version: {metadata}\nName: {name}\nVersion: {version}\n"
        backend = '[build-system]\nrequires = []\nbuild-backend = "build"\nbackend-path = ["."]\n'
        about += "".join(f"Requires-Dist: {each}\n" for each in requires)
        texts = {"PKG-INFO": about, "pyproject.toml": backend, "build.py": setup}
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for file, text in texts.items():
                entry = tarfile.TarInfo(f"{name}-{version}/{file}")
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
        self.wheels[f"{name}-{version}.tar.gz"] = (name, buffer.getvalue(), uploaded)

    def add_conda(self, subdir, name, version, depends=(), **more):
        self.conda[subdir].append(conda_record(name, version, depends, **more))

    def add_conda_files(self, name, version, files):
        """A linux-64 package that can be installed."""
        texts = {path: text.encode() for path, text in files.items()}
        paths = [
            {
                "_path": path,
                "path_type": "hardlink",
                "sha256": hashlib.sha256(data).hexdigest(),
                "size_in_bytes": len(data),
            }
            for path, data in texts.items()
        ]
        about = {"name": name, "version": version, "build": "0", "build_number": 0}
        texts["info/index.json"] = json.dumps(about).encode()
        texts["info/paths.json"] = json.dumps({"paths": paths, "paths_version": 1}).encode()
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
            for path, data in texts.items():
                entry = tarfile.TarInfo(path)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
        content = self.conda_files[f"{name}-{version}-0.tar.bz2"] = buffer.getvalue()
        digests = {kind: hashlib.new(kind, content).hexdigest() for kind in ("md5", "sha256")}
        self.add_conda("linux-64", name, version, size=len(content), **digests)

    def reply(self, path):
        parts = path.strip("/").split("/")
        if parts[0] == "files" and parts[1] in self.wheels:
            return "application/octet-stream", self.wheels[parts[1]][1]
        if parts[0] == "conda-forge" and parts[2:] == ["repodata.json"]:
            return "application/json", repodata(parts[1], self.conda[parts[1]]).encode()
        if parts[0] == "conda-forge" and parts[-1] in self.conda_files:
            return "application/octet-stream", self.conda_files[parts[-1]]
        files = [
            {
                "filename": file,
                "url": f"{self.token}/files/{file}",
                "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
                "size": len(content),
                **({"upload-time": uploaded} if self.dated else {}),
            }
            for file, (name, content, uploaded) in self.wheels.items()
            if parts == ["simple", name]
        ]
        if not files:
            return None
        if self.html:
            links = (
                f'<a href="../../files/{f["filename"]}#sha256={f["hashes"]["sha256"]}"></a>'
                for f in files
            )
            return "text/html", "".join(links).encode()
        page = {"meta": {"api-version": "1.1"}, "name": parts[1], "files": files}
        return "application/vnd.pypi.simple.v1+json", json.dumps(page).encode()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _empty(self, status, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": "0"}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_HEAD(self):
        self.do_GET(body=False)

    def do_GET(self, body=True):
        index, path = (
            self.server.index,
            urlsplit(self.path).path.removeprefix(self.server.index.token),
        )
        index.requests.append(self.path)
        fault = index.fault if path.startswith(index.faulty) else None
        expected = index.login and "Basic " + base64.b64encode(index.login.encode()).decode()
        reply = index.reply(path.removeprefix("/moved"))
        if fault == "redirect" and not path.startswith("/moved"):
            self._empty(302, {"Location": f"/moved{path}"})
        elif fault == "busy" and index.requests.count(self.path) % 2:
            self._empty(429, {"Retry-After": "0"})
        elif fault == "stall":
            index.closing.wait(60)
        elif fault == "error":
            self.send_error(503)
        elif fault == "login":
            page = b"<html><form><input type=password></form></html>"
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            self.wfile.write(page if body else b"")
        elif expected and self.headers["Authorization"] != expected:
            self.send_error(401)
        elif reply is None:
            self.send_error(index.absent)
        else:
            self._send(index, reply, fault, body)

    def _send(self, index, reply, fault, body):
        wanted = index.ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        if wanted:
            reply = (reply[0], reply[1][int(wanted[1]) : int(wanted[2]) + 1])
        index.bytes_sent += len(reply[1])
        self.send_response(206 if wanted else 200)
        self.send_header("Content-Type", reply[0])
        self.send_header("Content-Length", str(len(reply[1])))
        self.end_headers()
        content = reply[1] if body else b""
        pieces = 8 if fault == "trickle" and body else 1
        step = len(content) // pieces + 1
        for start in range(0, len(content) // 2 if fault == "cut" else len(content), step):
            self.wfile.write(content[start : start + (step // 2 if fault == "cut" else step)])
            index.closing.wait(index.pause if pieces > 1 else 0)


_CUDA_12 = {
    "cuda-runtime": "12.9.79",
    "cublas": "12.9.1.4",
    "cufft": "11.4.1.4",
    "curand": "10.3.10.19",
    "cusolver": "11.7.5.82",
    "cusparse": "12.5.10.65",
    "cuda-nvcc": "12.9.86",
    "cuda-nvrtc": "12.9.86",
    "nvjitlink": "12.9.86",
    "cuda-cupti": "12.9.79",
    "nccl": "2.27.7 2.30.7",
    "nvshmem": "3.2.5",
    "cudnn": "9.24.0.43 9.10.2.21",
}
_CUDA_11 = {
    "cuda-runtime": "11.8.89",
    "cublas": "11.11.3.6",
    "cufft": "10.9.0.58",
    "curand": "10.3.0.86",
    "cusolver": "11.4.1.48",
    "cusparse": "11.7.5.86",
    "cuda-nvcc": "11.8.89",
    "cuda-nvrtc": "11.8.89",
    "cuda-cupti": "11.8.87",
    "cudnn": "8.9.5.29 8.6.0.163",
}


def stock(index):
    """Enough for TensorFlow 2.10.1, 2.21 and 2.22, with a few packages to add."""
    both = (LINUX, WINDOWS)
    for suffix, parts in (("cu12", _CUDA_12), ("cu11", _CUDA_11)):
        for part, versions in parts.items():
            for version in versions.split():
                index.add(f"nvidia-{part}-{suffix}", version, platforms=both)
    for version in ("2.22.0", "2.21.0"):
        index.add("tensorflow", version, ["keras>=3.12", "numpy", "six", "setuptools"], [LINUX])
        index.add("tf-keras", version, [f"tensorflow=={version}"])
    index.add("tensorflow", "2.10.1", ["keras<2.11", "numpy", "six", "setuptools"], both)
    index.add("tensorflow-cpu", "2.22.0")
    index.add("nvidia-cudnn-cu13", "9.20.0.48")
    index.add("torch", "2.14.0", ["nvidia-cudnn-cu13==9.20.0.48"])
    index.add("pandas", "2.2.0", ["numpy"])
    for name, versions in {
        "keras": "2.10.0 3.12.0",
        "numpy": "1.26.4 2.2.0",
        "protobuf": "3.19.6",
        "setuptools": "70.0.0 75.0.0",
        "six": "1.16.0",
        "tensorboard": "2.20.0",
        "tqdm": "4.66.0",
    }.items():
        for version in versions.split():
            index.add(name, version)
    for subdir in ("linux-64", "win-64"):
        for version in ("3.10.14", "3.11.9", "3.12.4", "3.13.1"):
            index.add_conda(subdir, "python", version)
    index.add_conda("noarch", "pip", "24.0", ["python", "setuptools"], noarch="python")
    index.add_conda("noarch", "setuptools", "70.0.0", ["python"], noarch="python")
    return index
