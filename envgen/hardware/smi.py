"""Read what nvidia-smi or deviceQuery printed, on this machine or another."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from functools import lru_cache

from envgen.base.versions import major
from envgen.errors import InputError
from envgen.hardware.catalog import capabilities
from envgen.hardware.gpu import Gpu, Machine
from envgen.hardware.names import find_in_text, identify_reported

_LONGEST_LINE = 1000
_MOST_CARDS = 256
_MOST_KINDS, _MOST_OTHERS = 32, 16
_BRAND = r"(?:NVIDIA|GeForce|Quadro|Tesla|GRID|TITAN|NVS)"
# Where a card starts in the middle of a line: chat and web forms lose line ends.
_NEXT_CARD = re.compile(
    r"(?=GPU \d+: [^:\n]{1,80}\((?:UUID|S/N):)|(?=Device \d+: [\"\u201c])|(?=CUDA Capability Major)"
    r"|(?=Product (?:Name|Brand) +:)|(?=Device Id +:)|(?=Bus Id +:)"
    r"|(?<=[|+]) *(?=\| *\d+\.? +[A-Za-z])"
)
_NEXT_NAME = re.compile(rf"(?<!NVIDIA)(?<!GeForce)(?<!GTX)(?<!,) (?=(?:\d\d?, )?{_BRAND} )")
# Colours, and the quoting that mail and chat put before each line.
_DECORATION = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|^[ >]+")
_DRIVER = re.compile(r"(?:(?<!CUDA )Driver|KMD) Version *: *(\d{3}\.[\d.]*\d)", re.IGNORECASE)
_TOOL = re.compile(r"NVIDIA-SMI(?: version *:)? +(\d{3}\.[\d.]*\d)")
_CEILING = re.compile(
    r"CUDA (?:UMD Version *:|Version *:|Driver Version (?:=|/ Runtime Version)) *(\d+\.\d+)"
)
_TABLE_ROW = re.compile(r"\| *(\d+) +(\S[^|]*?) +(?:On|Off|WDDM|TCC|MCDM|N/A)\*? *\|")
_OLD_TABLE_ROW = re.compile(r"\| *(\d+)\.? +([A-Za-z][^|]*?) *\| *[0-9A-Fa-f]{4,8}:")
_LIST_ROW = re.compile(r"GPU (\d+): (.+?)(?: \((?:UUID|S/N):.*|[,;])?$")
_DEVICE_ROW = re.compile(r"Device (\d+): [\"\u201c](.+?)[\"\u201d]")
_CAPABILITY_ROW = re.compile(r"CUDA Capability Major/Minor version number: *(\d+\.\d+)")
_SPREADSHEET = re.compile(r"\bname[\t;]|\w[\t;] ?name\b")
_PCI_FIELD = re.compile(r"0x[0-9A-F]{4}10DE", re.IGNORECASE)
_WINDOWS = re.compile(
    r"\b(?:WDDM|TCC|MCDM)\b|(?:nvidia-smi|deviceQuery)\.exe|^(?:PS )?[A-Z]:\\", re.MULTILINE
)
_LINUX = re.compile(
    r"Persistence-M|Persistence Mode *: *(?:En|Dis)abled|\./deviceQuery"
    r"|^\| \d+ [^|\n]* (?:On|Off) \|",
    re.MULTILINE,
)
_WSL = re.compile(r"/usr/lib/wsl|microsoft-standard|/mnt/c/| /Xwayland")

_REINSTALL = "install NVIDIA's driver and restart, or name the card with --gpu"
_FAILURES = (
    (
        r"Driver/library version mismatch",
        "the loaded NVIDIA driver and its libraries are different versions",
        "restart that machine, which loads the updated driver, or name the card with --gpu",
    ),
    (r"couldn.t communicate with the NVIDIA driver", "no NVIDIA driver is loaded", _REINSTALL),
    (r"couldn.t find (?:libnvidia-ml|nvml)", "the driver's NVML library is missing", _REINSTALL),
    (
        r"GPU access blocked by the operating system",
        "the operating system blocks access to the GPU",
        "on WSL2, update Windows and its NVIDIA driver; or name the card with --gpu",
    ),
    (
        r"Insufficient Permissions",
        "this user may not open the GPU",
        "ask for access to the GPU, or name the card with --gpu",
    ),
    (
        r"Failed to initialize NVML",
        "the driver's NVML library did not start",
        "on WSL2 the card must be in WDDM mode, and a container needs GPU access; "
        "or name the card with --gpu",
    ),
    (
        r"Unable to determine the device handle|GPU is lost|fallen off the bus",
        "the driver lost contact with a GPU",
        "restart that machine and check the card's power, or name the card with --gpu",
    ),
    (
        r"No devices (?:were )?found|no CUDA-capable device",
        "the driver found no GPU",
        "check that the driver supports the card, or name the card with --gpu",
    ),
    (
        r"driver version is insufficient",
        "the NVIDIA driver is missing or older than deviceQuery's CUDA",
        "use the output of nvidia-smi instead",
    ),
    (
        r"is not a valid field to query",
        "this nvidia-smi is too old for a field that was asked for",
        "use the output of `nvidia-smi -q` instead",
    ),
    (
        r"command not found|nvidia-smi.{0,3} (?:is not recognized|not found)",
        "nvidia-smi is not installed or not on PATH",
        _REINSTALL,
    ),
)


@dataclass(frozen=True)
class Reported:
    """A card as a report gives it."""

    name: str
    capability: str = ""
    pci_id: str = ""

    def identify(self) -> Gpu:
        return identify_reported(self.name, self.capability, self.pci_id)


def parse_report(text: str) -> Machine:
    """The cards, driver and system in the output of nvidia-smi or deviceQuery."""
    lines = _lines(text)
    text, rows = "\n".join(lines), _csv_rows(lines)
    # Where a paste holds several forms, the fullest one counts.
    forms = (_device_query(lines), _query(lines), _csv(lines, rows), _listing(lines), _table(lines))
    reported, *others = [form for form in forms if form] or [[]]
    failure = failure_in(text)
    if not reported:
        raise failure or InputError(
            "found no GPU in the text: it is not the output of nvidia-smi or deviceQuery",
            hint="save what `nvidia-smi -q` prints on that machine, or name the card with --gpu",
        )
    if len(reported) > _MOST_CARDS:  # --loop repeats each card.
        reported = _few(reported)
    known = {card: _identify(card) for card in dict.fromkeys(reported)}
    gpus = [known[card] for card in reported]
    # deviceQuery sees only the cards that the job was given, and nvidia-smi may see more.
    for card in list(dict.fromkeys(card for form in others for card in form))[:_MOST_OTHERS]:
        gpu = find_in_text(card.name)
        if gpu and all(gpu.compute_capability != each.compute_capability for each in gpus):
            gpus.append(gpu)
    driver = _driver(text, rows)
    return Machine(
        gpus=tuple(gpus),
        driver=driver,
        cuda_ceiling=cuda_ceiling(text),
        os=_system(text, driver),
        problem=failure.message if failure else None,
    )


def _few(reported: list[Reported]) -> list[Reported]:
    kinds = list(dict.fromkeys(reported))
    if len(kinds) > _MOST_KINDS:
        raise InputError("the report lists too many cards", hint="give one machine's report")
    return kinds


def failure_in(text: str) -> InputError | None:
    """The cause behind a failure message of nvidia-smi or deviceQuery."""
    for pattern, cause, hint in _FAILURES:
        if re.search(pattern, text, re.IGNORECASE):
            return InputError(f"the GPU query failed: {cause}", hint=hint)
    return None


def cuda_ceiling(text: str) -> str | None:
    found = _CEILING.search(text)
    return found[1] if found and found[1] != "0.0" else None


def _lines(text: str) -> list[str]:
    # A spreadsheet may have saved --format=csv with its own separator.
    text = re.sub(r"[\t;]", ", ", text) if _SPREADSHEET.search(text) else text
    spaced = (" ".join(_DECORATION.sub("", x.lstrip("\ufeff")).split()) for x in text.splitlines())
    parts = (part for line in spaced for part in _NEXT_CARD.split(line))
    # A listing that has lost its UUIDs too.
    rows = (re.split(r"(?= GPU \d+: )", x) if _LIST_ROW.match(x[:200]) else [x] for x in parts)
    return [row.strip()[:_LONGEST_LINE] for each in rows for row in each]


def _identify(card: Reported) -> Gpu:
    try:
        return card.identify()
    except InputError as error:
        if "..." not in card.name:
            raise
        raise InputError(
            error.message,
            details=error.details,
            hint="nvidia-smi's table cuts long names: use the output of `nvidia-smi -q` instead",
        ) from error


def _device_query(lines: list[str]) -> list[Reported]:
    found: dict[str, Reported] = {}
    index = ""
    for line in lines:
        if device := _DEVICE_ROW.search(line):
            index = device[1]
            found[index + device[2]] = Reported(device[2])
            index += device[2]
        elif index and (capability := _CAPABILITY_ROW.search(line)):
            found[index] = Reported(found[index].name, capability[1])
    return list(found.values())


def _query(lines: list[str]) -> list[Reported]:
    found: list[Reported] = []
    for line in lines:
        key, _, value = (part.strip() for part in line.partition(":"))
        if key == "Product Name" and value:
            found.append(Reported(value))
        elif key == "Device Id" and found and _PCI_FIELD.fullmatch(value):
            found[-1] = Reported(found[-1].name, pci_id=value)
    return found


def _csv_rows(lines: list[str]) -> list[dict[str, str]]:
    """The rows of --format=csv by field name. Without a header, a field's shape tells its name."""
    header: list[str] = []
    rows, follows_a_row = [], False
    for line in (row for joined in lines for row in _rows_in(joined)):
        if (
            not line.strip(", ")
            or line[0] in "|+"
            or "nvidia-smi" in line.lower()
            or _LIST_ROW.match(line)
        ):
            continue
        fields = [field.strip() for field in next(csv.reader([line], skipinitialspace=True))]
        names = [field.removeprefix("gpu_") for field in fields]
        shapes, found = [_shape(field) for field in fields], []
        if {"name", "compute_cap", "pci.device_id"} & set(names):
            header, follows_a_row = names, True
            continue
        if header and len(fields) == len(header) and shapes.count("name") < 2:
            # A remark after the output may have as many commas as a row.
            if any(shapes) or (follows_a_row and _names_a_card(line)):
                found = [dict(zip(header, fields, strict=True))]
        elif not header or shapes.count("name") > 1:
            found = _by_shape(fields, shapes)
            if found and len(fields) == 1 and not _names_a_card(line):
                found = []
        rows += found
        follows_a_row = bool(found)
    return rows


def _rows_in(line: str) -> list[str]:
    """Rows that were joined with spaces. Prose that names two cards starts with neither."""
    is_csv = re.match(rf"(?:\d+, )?{_BRAND} |(?:index, )?(?:gpu_)?name\b", line)
    return _NEXT_NAME.split(line) if is_csv else [line]


def _by_shape(fields: list[str], shapes: list[str]) -> list[dict[str, str]]:
    """A second name starts another card."""
    rows: list[dict[str, str]] = [{}]
    for field, shape in zip(fields, shapes, strict=True):
        if shape == "name" and shape in rows[-1]:
            rows.append({})
        rows[-1].setdefault(shape, field)
    return [row for row in rows if "name" in row or "pci.device_id" in row]


@lru_cache(maxsize=1024)
def _names_a_card(text: str) -> bool:
    return find_in_text(text) is not None


def _shape(field: str) -> str:
    if _PCI_FIELD.fullmatch(field):
        return "pci.device_id"
    if field in capabilities():
        return "compute_cap"
    if re.fullmatch(r"\d{3}\.\d{2,3}(?:\.\d+)?", field):
        return "driver_version"
    is_name = re.fullmatch(r"(?:NVIDIA|GeForce|Quadro|Tesla|GRID|TITAN|NVS|RTX) [\w ()/-]+", field)
    return "name" if is_name or re.fullmatch(r"[A-Z]\d+(?:-\w+)+|\w+ \(nvgpu\)", field) else ""


def _csv(lines: list[str], rows: list[dict[str, str]]) -> list[Reported]:
    # Without a header, a number such as 7.5 may be any measurement, and a line any remark.
    trusted = any("compute_cap" in line for line in lines)
    found = []
    for row in rows:
        name = row.get("name", "")
        capability = row.get("compute_cap", "")
        if (
            not trusted
            and capability
            and not _names_a_card(f"{name}, compute capability {capability}")
        ):
            capability = ""
        found.append(Reported(name, capability, row.get("pci.device_id", "")))
    has_header = any(re.search(r"(?:^|, ?)(?:gpu_)?name(?:,|$)", line) for line in lines)
    return found if has_header or trusted or not (_listing(lines) or _table(lines)) else []


def _listing(lines: list[str]) -> list[Reported]:
    rows = dict.fromkeys(row.groups() for line in lines if (row := _LIST_ROW.match(line)))
    return [Reported(name) for _, name in rows]


def _table(lines: list[str]) -> list[Reported]:
    matches = (_TABLE_ROW.search(line) or _OLD_TABLE_ROW.search(line) for line in lines)
    rows = dict.fromkeys(row.groups() for row in matches if row)
    # Rows of the MIG and process tables start with numbers alone.
    return [Reported(name) for _, name in rows if name[0].isalpha() and name[:3] != "N/A"]


def _driver(text: str, rows: list[dict[str, str]]) -> str | None:
    drivers = _DRIVER.findall(text) or [row.get("driver_version", "") for row in rows]
    found = {driver for driver in drivers if re.fullmatch(r"\d+(?:\.\d+)+", driver)}
    if len(found) > 1:
        raise InputError(
            f"the text holds reports with different drivers: {', '.join(sorted(found)[:4])}",
            hint="give one machine's report",
        )
    return found.pop() if found else None


def _system(text: str, driver: str | None) -> str | None:
    if _WSL.search(text):
        return "wsl"
    if _LINUX.search(text):
        return "wsl" if _windows_driver_under_linux(text, driver) else "linux"
    if _WINDOWS.search(text):
        return "windows"
    # Windows drivers never have a third number.
    return "linux" if driver and driver.count(".") == 2 else None


def _windows_driver_under_linux(text: str, driver: str | None) -> bool:
    """WSL's nvidia-smi is a Linux build from the same branch as the Windows driver."""
    tool = _TOOL.search(text)
    if not tool or not driver or not re.fullmatch(r"\d+\.\d\d", driver):
        return False
    branch_width = 10
    return tool[1] != driver and 0 <= int(major(driver)) - int(major(tool[1])) < branch_width
