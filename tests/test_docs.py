import re
import shlex
from pathlib import Path

import pytest

from envgen.target.options import FIELDS
from tests.support.running import COMMAND as ENVGEN
from tests.support.running import run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These install, ask, probe this machine or need a file of the reader's.
NOT_RUN = re.compile(
    r"envgen (install|uninstall|init|doctor|run|sync|pack|gpu$)"
    r"|--prefix|--from|\.\./|[A-Z]{4,}|\.\.\."
)
COMMAND = re.compile(r"(?m)^ *(\$ )?(envgen [^#\n]*).*\n(?(1)((?:(?!\$ ).*\n)*))")


def commands(page):
    """Each command, and the output that the page shows for it after a $."""
    blocks = re.findall(r"(?ms)^ *```\w*\n(.*?)^ *```", page.read_text(encoding="utf-8"))
    found = [
        (line.strip(), shown if prompt else "")
        for block in blocks
        for prompt, line, shown in COMMAND.findall(block.replace("\\\n", ""))
    ]
    return [(line, shown) for line, shown in found if not NOT_RUN.search(line)]


@pytest.mark.network
@pytest.mark.exhaustive
@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda page: page.name)
def test_the_documented_commands_run_and_print_what_is_shown(page, tmp_path, windows_channel):
    """A command that names a GPU starts a new project; the others carry on in it."""
    folder = tmp_path
    for number, (command, shown) in enumerate(commands(page)):
        if command.startswith("envgen make --gpu") and "--target" not in command:
            folder = tmp_path / str(number)
            folder.mkdir()
        # The conda channel that tests can reach has no CUDA for Windows.
        channel = windows_channel if "windows" in command and "--cuda" in command else {}
        variables = {"UV_HTTP_TIMEOUT": "180", "PYTHONUNBUFFERED": "1", **channel}
        words = shlex.split(command)[1:]
        printed = run("sh", "-c", '"$@" 2>&1', "sh", *ENVGEN, *words, cwd=folder, env=variables).out
        assert not shown or printed.split() == shown.split()


def test_the_readme_shows_output_that_is_compared():
    assert any("Tested" in shown for _, shown in commands(PAGES[0]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, part in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / (file or page.name)).read_text("utf-8")
        titles = re.findall(r"(?m)^#+ (.*)", text)
        anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
        assert not part or part in anchors, (file, part)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_reference_has_every_key():
    reference = (ROOT / "docs/targets.md").read_text(encoding="utf-8")
    assert [key for key in FIELDS if f"`{key}`" not in reference] == []


def test_the_python_example_runs(index):
    text = (ROOT / "docs/python-api.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", text)[1], names)
    assert names["findings"] == []
