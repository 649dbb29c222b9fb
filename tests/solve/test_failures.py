"""A disk's fault is told from the index's, in whatever language Windows words it."""

import platform

import pytest

from envgen.base.network import Network
from envgen.base.process import Result
from envgen.solve.uvtext import install_failure

UNPACKING = """\
error: Failed to download `six==1.17.0`
  Caused by: Failed to extract archive: six-1.17.0-py3-none-any.whl
  Caused by: failed to write to file `six.py`: {}
"""


@pytest.mark.parametrize(
    ("system", "said", "cause"),
    [
        ("Windows", "There is not enough space on the disk. (os error 112)", "no space"),
        ("Windows", "Espace insuffisant sur le disque. (os error 112)", "no space"),
        ("Windows", "[WinError 112] Espacio en disco insuficiente", "no space"),
        ("Windows", "[Errno 28] No space left on device", "no space"),
        ("Windows", "Das Kontingent wurde überschritten. (os error 1295)", "no space"),
        ("Windows", "Access is denied. (os error 5)", "may not write"),
        ("Windows", "Zugriff verweigert (os error 5)", "may not write"),
        ("Linux", "No space left on device (os error 28)", "no space"),
        ("Linux", "Permission denied (os error 13)", "may not write"),
    ],
)
def test_a_disk_that_cannot_be_written_is_named(monkeypatch, system, said, cause):
    assert cause in message(monkeypatch, system, said)


@pytest.mark.parametrize(
    ("system", "said"),
    [
        ("Linux", "Host is down (os error 112)"),
        ("Linux", "Directory not empty (os error 39)"),
        ("Windows", "The network path was not found. (os error 53)"),
        ("Windows", "The file contains a virus. (os error 225)"),
    ],
)
def test_any_other_fault_in_writing_is_not_blamed_on_the_index(monkeypatch, system, said):
    assert "could not store the files of six" in message(monkeypatch, system, said)


def message(monkeypatch, system, said):
    monkeypatch.setattr(platform, "system", lambda: system)
    result = Result(code=2, stdout="", stderr=UNPACKING.format(said))
    return str(install_failure(result, Network(), own_words=True))
