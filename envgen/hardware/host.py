"""Asks this machine for its system, processor, cards and driver."""

from __future__ import annotations

import ctypes
import os
import platform
import re
import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

from envgen.base import process
from envgen.errors import EnvgenError, InputError, excerpt
from envgen.hardware import smi
from envgen.hardware.catalog import cards
from envgen.hardware.gpu import APPLE_SILICON, Gpu, Machine, apple_gpu
from envgen.hardware.names import identify

# Where /sys, /proc and /usr are; tests point it at a tree of their own.
ROOT = Path("/")
_UNIX_PLACES = ("usr/lib/wsl/lib", "usr/bin", "usr/local/nvidia/bin", "usr/sbin", "opt/bin")
_WINDOWS_PLACES = (
    ("SYSTEMROOT", "System32"),
    ("SYSTEMROOT", "Sysnative"),
    ("PROGRAMW6432", "NVIDIA Corporation/NVSMI"),
    ("PROGRAMFILES", "NVIDIA Corporation/NVSMI"),
    ("SYSTEMROOT", "System32/DriverStore/FileRepository/nv*"),
)
_OTHER_VENDORS = {"1002": "AMD", "8086": "Intel"}
_WINDOWS_DISPLAYS = "{4d36e968-e325-11ce-bfc1-08002be10318}"
_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"
WSL_1 = "WSL 1 has no GPU access"
WSL_1_HINT = "move to WSL2, with `wsl --set-version NAME 2` in Windows"
_FIELDS = "name,pci.device_id,driver_version"


def host_os() -> str:
    """linux, wsl, windows or macos."""
    system = platform.system()
    if system == "Windows":
        return "windows"
    if system == "Darwin":
        return "macos"
    kernel = _read(ROOT / "proc/sys/kernel/osrelease").lower()
    return "wsl" if "microsoft" in kernel or (ROOT / "usr/lib/wsl/lib").is_dir() else "linux"


def is_wsl_1() -> bool:
    """Its kernel's release reads 4.4.0-19041-Microsoft. WSL2's has "microsoft-standard"."""
    return _read(ROOT / "proc/sys/kernel/osrelease").endswith("-Microsoft")


def host_macos() -> str | None:
    """None also where macOS hides its version: it tells an old Python that it is 10.16."""
    version = platform.mac_ver()[0]
    return version if version not in ("", "10.16") else None


def host_glibc() -> str | None:
    """The C library's version, or None where it is not glibc."""
    if sys.platform == "win32":
        return None
    try:
        found = re.match(r"glibc (\d+\.\d+)", os.confstr("CS_GNU_LIBC_VERSION") or "")
    except (ValueError, OSError):
        return None
    return found[1] if found else None


def host_arch() -> str:
    """x86-64 or arm64: the processor's, even for an Intel Python under Rosetta."""
    rosetta = platform.system() == "Darwin" and "ARM64" in platform.version()
    return (
        "arm64" if rosetta or platform.machine().lower().startswith(("arm", "aarch")) else "x86-64"
    )


def detect(timeout: float = 10) -> Machine:
    """This machine's cards and driver. Whatever goes wrong ends up in `problem`."""
    system = host_os()
    if system == "macos":
        return Machine(gpus=_apple_silicon(timeout), os=system)
    if is_wsl_1():
        return Machine(os=system, problem=f"{WSL_1}: {WSL_1_HINT}")
    problem = None
    if program := _find_nvidia_smi(system):
        try:
            return replace(_ask(program, timeout), os=system)
        except EnvgenError as error:
            problem = error.message
    pci_ids = _windows_pci_ids() if system == "windows" else _sysfs_pci_ids()
    board = _read(ROOT / "proc/device-tree/model")
    names = [f"10de:{pci_id}" for pci_id in pci_ids]
    if "nvidia" in board.lower():
        names.append(board)
    gpus, unknown = _identify_each(names)
    if names and not problem:
        problem = "nvidia-smi was not found, so the NVIDIA driver is probably not installed"
    return Machine(gpus, os=system, problem="; ".join(filter(None, [problem, *unknown])) or None)


def driver_loads() -> bool:
    """Containers often have the driver's library and no nvidia-smi."""
    try:
        ctypes.CDLL("nvcuda.dll" if host_os() == "windows" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _identify_each(names: list[str]) -> tuple[tuple[Gpu, ...], list[str]]:
    """The cards among these, and the reasons why the others are unknown."""
    gpus, unknown = [], []
    for name in names:
        try:
            gpus.append(identify(name))
        except InputError as error:
            unknown.append(error.message)
    return tuple(gpus), unknown


def _ask(program: Path, timeout: float) -> Machine:
    """Query nvidia-smi, from its newest form to its oldest, within one time limit."""
    deadline = time.monotonic() + timeout

    def run(*arguments: str) -> process.Result:
        return process.run([program, *arguments], timeout=max(deadline - time.monotonic(), 0.01))

    for fields in (f"{_FIELDS},compute_cap", _FIELDS, ""):
        result = run(f"--query-gpu={fields}", "--format=csv") if fields else run("-q")
        said = f"{result.stdout}\n{result.stderr}"
        if result.code is None:
            raise InputError(f"nvidia-smi did not answer within {timeout:g} seconds")
        # Status 2 is an argument that this generation does not have.
        if result.code != 2 and "not a valid field" not in said:
            break
    try:
        machine = smi.parse_report(said)
    except InputError:
        if result.ok or smi.failure_in(said):
            raise
        last_words = "".join(f": {excerpt(line, 200)}" for line in result.tail(1))
        raise InputError(f"nvidia-smi ended with status {result.code}{last_words}") from None
    # No query field gives the ceiling, but the table's banner does.
    return replace(machine, cuda_ceiling=machine.cuda_ceiling or smi.cuda_ceiling(run().stdout))


def _find_nvidia_smi(system: str) -> Path | None:
    if system == "windows":
        places = [
            program
            for variable, folder in _WINDOWS_PLACES
            if variable in os.environ
            for program in Path(os.environ[variable]).glob(f"{folder}/nvidia-smi.exe")
        ]
    else:
        places = [ROOT / folder / "nvidia-smi" for folder in _UNIX_PLACES]
    on_path = [Path(found)] if (found := shutil.which("nvidia-smi")) else []
    # Inside WSL, a copy on PATH may belong to a Linux driver, which cannot reach the card.
    ordered = [*places[:1], *on_path, *places] if system == "wsl" else [*on_path, *places]
    return next((program for program in ordered if os.access(program, os.X_OK)), None)


def other_makers() -> list[str]:
    """Those whose graphics this machine has."""
    vendors = {_read(device / "vendor").removeprefix("0x") for device in _sysfs_displays()}
    for name in _windows_pci_devices(only_displays=True):
        vendors.update(re.findall(r"VEN_(\w{4})", name))
    return [maker for vendor, maker in _OTHER_VENDORS.items() if vendor in vendors]


def _sysfs_displays() -> list[Path]:
    devices = sorted((ROOT / "sys/bus/pci/devices").glob("*"))
    return [device for device in devices if _read(device / "class").startswith(_DISPLAY_CLASS)]


def _sysfs_pci_ids() -> list[str]:
    ours = (device for device in _sysfs_displays() if _read(device / "vendor") == _NVIDIA_VENDOR)
    return [_read(device / "device").removeprefix("0x") for device in ours]


def _windows_pci_ids() -> list[str]:
    """NVIDIA display devices that are plugged in, with or without a driver."""
    devices = (re.match(r"PCI\\VEN_10DE&DEV_(\w{4})", device) for device in _windows_pci_devices())
    pci_ids = [device[1] for device in devices if device]
    if not pci_ids:
        return []
    # Without a driver a card has no device class, so the catalogue tells it from its audio and USB.
    known = {card.pci_id for card in cards()}
    return [pci_id for pci_id in pci_ids if pci_id in known] or pci_ids[:1]


def _windows_pci_devices(*, only_displays: bool = False) -> list[str]:
    """Ask the configuration manager, which needs no rights. The registry also has removed cards."""
    if sys.platform != "win32":
        return []

    # CM_GETIDLIST_FILTER_PRESENT, with _CLASS or with _ENUMERATOR.
    wanted, flags = (_WINDOWS_DISPLAYS, 0x300) if only_displays else ("PCI", 0x101)
    size = ctypes.c_ulong()
    try:
        manager = ctypes.WinDLL("cfgmgr32")
        if manager.CM_Get_Device_ID_List_SizeW(ctypes.byref(size), wanted, flags):
            return []
        ids = ctypes.create_unicode_buffer(size.value + 1)
        if manager.CM_Get_Device_ID_ListW(wanted, ids, len(ids), flags):
            return []
    except (OSError, AttributeError):
        return []
    return ctypes.wstring_at(ids, len(ids)).upper().split("\0")


def _apple_silicon(timeout: float) -> tuple[Gpu, ...]:
    if host_arch() != "arm64":
        return ()
    command: process.Command = [ROOT / "usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
    try:
        brand = process.run(command, timeout=timeout).stdout
    except EnvgenError:
        brand = ""
    chip = re.match(r"Apple M\d(?: Pro| Max| Ultra)?\b", brand)
    return (apple_gpu(chip[0] if chip else APPLE_SILICON),)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip("\0\n ")
    except OSError:
        return ""
