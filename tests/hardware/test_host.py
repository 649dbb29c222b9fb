"""Detection against fake programs and a fake /sys. No real driver, Windows or Mac takes part."""

import os
import platform
import sys
import time

import pytest

from envgen.hardware import host
from envgen.hardware.gpu import Machine

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the fakes are shell scripts")

BANNER = 'echo "| NVIDIA-SMI 550.78  Driver Version: 550.78  CUDA Version: 12.4 |"'
MODERN = f"""case "$1" in
--query*) echo "name, pci.device_id, driver_version, compute_cap"
  echo "NVIDIA GeForce RTX 3090, 0x220410DE, 550.78, 8.6";;
*) {BANNER};;
esac"""
NO_COMPUTE_CAP = """case "$1" in
*compute_cap*) echo 'Field "compute_cap" is not a valid field to query.'; exit 2;;
--query*) echo "name, pci.device_id, driver_version"; echo "GeForce GT 730, 0x0F0210DE, 390.157";;
esac"""
NO_QUERY = """[ "$1" = -q ] || exit 2
echo "Driver Version : 304.137"; echo "Product Name : Tesla C1060"
"""


@pytest.fixture
def put(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "ROOT", tmp_path)
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setenv("PATH", str(tmp_path / "on-path"))

    def write(name, text, program=False):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n" if program else f"{text}\n")
        path.chmod(0o755 if program else 0o644)

    return write


def plug(put, slot, vendor, device, kind="0x030000"):
    for name, value in {"vendor": vendor, "device": device, "class": kind}.items():
        put(f"sys/bus/pci/devices/{slot}/{name}", value)


def names(machine):
    return [gpu.name for gpu in machine.gpus]


@pytest.mark.parametrize("folder", ["on-path", "usr/bin", "usr/local/nvidia/bin"])
@pytest.mark.parametrize(
    ("script", "name", "driver", "ceiling"),
    [
        (MODERN, "GeForce RTX 3090", "550.78", "12.4"),
        (NO_COMPUTE_CAP, "GeForce GT 730 (GF108)", "390.157", None),
        (NO_QUERY, "Tesla C1060", "304.137", None),
    ],
)
def test_asks_each_generation(put, folder, script, name, driver, ceiling):
    put(f"{folder}/nvidia-smi", script, program=True)
    machine = host.detect()
    assert names(machine) == [name]
    assert machine == Machine(machine.gpus, driver, ceiling, "linux", None)


def test_wsl_1_is_not_sent_for_a_driver(put):
    put("proc/sys/kernel/osrelease", "4.4.0-19041-Microsoft\n")
    assert host.detect().problem.startswith("WSL 1 has no GPU access: move to WSL2")
    put("proc/sys/kernel/osrelease", "4.19.104-microsoft-standard\n")
    assert host.detect().problem is None


def test_wsl_prefers_the_windows_driver_s_program(put):
    put("proc/sys/kernel/osrelease", "5.15.153.1-microsoft-standard-WSL2")
    put("usr/lib/wsl/lib/nvidia-smi", MODERN, program=True)
    put("on-path/nvidia-smi", "exit 9", program=True)
    machine = host.detect()
    assert (names(machine), machine.os) == (["GeForce RTX 3090"], "wsl")


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        (None, "nvidia-smi was not found"),
        ('echo "it couldn\'t communicate with the NVIDIA driver"; exit 9', "no NVIDIA driver"),
        ("echo boom >&2; exit 255", "status 255: boom"),
        ("echo nonsense", "found no GPU"),
        ("exec /bin/sleep 30", "did not answer within 1 seconds"),
    ],
)
def test_falls_back_to_pci_ids(put, script, problem):
    if script:
        put("on-path/nvidia-smi", script, program=True)
    plug(put, "0000:00:02.0", "0x8086", "0x3e9b")
    plug(put, "0000:01:00.0", "0x10de", "0x1fb9", "0x030200")
    plug(put, "0000:01:00.1", "0x10de", "0x10fa", "0x040300")
    started = time.monotonic()
    machine = host.detect(timeout=1)
    assert time.monotonic() - started < 10
    assert (names(machine), machine.driver) == (["Quadro T1000"], None)
    assert problem in machine.problem


def test_an_unknown_device_is_named_in_the_problem(put):
    plug(put, "0000:01:00.0", "0x10de", "0xfffe")
    machine = host.detect()
    assert not machine.gpus
    assert "10de:fffe" in machine.problem


def test_a_machine_without_nvidia_hardware(put):
    plug(put, "0000:00:02.0", "0x8086", "0x3e9b")
    assert host.detect() == Machine(os="linux")


def test_a_jetson_without_nvidia_smi(put):
    put("proc/device-tree/model", "NVIDIA Jetson Nano Developer Kit\0")
    assert names(host.detect()) == ["Jetson Nano"]


def test_windows_looks_in_the_driver_s_folder_then_at_devices(put, monkeypatch, tmp_path):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path))
    devices = [
        r"PCI\VEN_10DE&DEV_1F82&REV_A1\4",
        r"PCI\VEN_10DE&DEV_10FA\4",
        r"PCI\VEN_8086&DEV_1FB9",
    ]
    monkeypatch.setattr(host, "_windows_pci_devices", lambda: devices)
    assert names(host.detect()) == ["GeForce GTX 1650"]
    put("NVIDIA Corporation/NVSMI/nvidia-smi.exe", MODERN, program=True)
    machine = host.detect()
    assert (names(machine), machine.os) == (["GeForce RTX 3090"], "windows")


@pytest.mark.parametrize(
    ("processor", "kernel", "expected"),
    [
        ("arm64", "RELEASE_ARM64_T6020", ["Apple M2 Pro"]),
        ("x86_64", "RELEASE_ARM64_T6020", ["Apple M2 Pro"]),
        ("x86_64", "RELEASE_X86_64", []),
    ],
)
def test_macs(put, monkeypatch, processor, kernel, expected):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: processor)
    monkeypatch.setattr(platform, "version", lambda: kernel)
    put("usr/sbin/sysctl", "echo Apple M2 Pro", program=True)
    machine = host.detect()
    assert (names(machine), machine.os) == (expected, "macos")


@pytest.mark.parametrize(("said", "version"), [("glibc 2.17", "2.17"), (None, None)])
def test_glibc(monkeypatch, said, version):
    monkeypatch.setattr(os, "confstr", lambda name: said)
    assert host.host_glibc() == version
