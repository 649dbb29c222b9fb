"""Write a wheel, so that the installer puts its files and programs where they belong."""

from __future__ import annotations

import csv
import io
import zipfile
from collections.abc import Mapping
from pathlib import Path

from envgen.environment.pipinstall import record_digest


def write_wheel(
    folder: Path,
    stem: str,
    tag: str,
    files: Mapping[str, bytes],
    programs: frozenset[str] = frozenset(),
) -> Path:
    """`stem` is NAME-VERSION, and `files` hold its METADATA. `programs` may be run."""
    info, rows = f"{stem}.dist-info", io.StringIO()
    about = f"Wheel-Version: 1.0\nGenerator: envgen\nRoot-Is-Purelib: true\nTag: {tag}\n"
    files = {f"{info}/WHEEL": about.encode(), **files}
    listed = [(path, record_digest(content), len(content)) for path, content in files.items()]
    csv.writer(rows).writerows([*listed, (f"{info}/RECORD", "", "")])
    with zipfile.ZipFile(wheel := folder / f"{stem}-{tag}.whl", "w") as archive:
        for path, content in {**files, f"{info}/RECORD": rows.getvalue().encode()}.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100755 if path in programs else 0o100644) << 16
            archive.writestr(entry, content)
    return wheel
