"""Start TensorBoard. It is as slow to import as TensorFlow, so the two load side by side."""

import subprocess
import sys

from .changes import is_affected
from .core import numbers, use_of
from .expected import EXPECTED

# Starts its server as `tensorboard --logdir` does, and asks for the page of plug-ins.
_TENSORBOARD = """
import errno, json, os, sys, urllib.request
from tensorboard import default, main, program
board = program.TensorBoard(default.get_plugins())
board.configure(argv=["tensorboard", "--logdir", ".", "--host", "localhost", "--port", "0"])
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
address = board.launch().rstrip("/")
try:
    page = direct.open(address + "/data/plugins_listing", timeout=120)
    assert "scalars" in json.loads(page.read().decode())
except urllib.error.URLError as error:
    # It has started, in a sandbox where no program can reach another.
    if getattr(error.reason, "errno", 0) != errno.ENETUNREACH:
        raise
os._exit(0)
"""


def _tensorboard_command(version):
    # Its oldest releases have no way to start from a program.
    code = _TENSORBOARD if numbers(version) >= (1, 13) else "import tensorboard.main"
    return [sys.executable, "-c", code]


def start_tensorboard_early(run):
    """Only a success counts. After a failure, the stage tries again and reads the cause."""
    options = run.options
    is_left_out = (
        options.list_only or options.until or "packages" not in (options.only or ["packages"])
    )
    if is_left_out or "tensorboard" not in EXPECTED["added"]:
        return None
    if not is_affected("tensorboard", run.packages):
        return None
    command = _tensorboard_command(EXPECTED["packages"].get("tensorboard", "2"))
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, cwd=run.scratch, stdin=quiet, stdout=quiet, stderr=quiet)


def tensorboard_has_started(run):
    try:
        return run.tensorboard is not None and run.tensorboard.wait(run.patience) == 0
    except subprocess.TimeoutExpired:
        return False


@use_of("tensorboard")
def use_tensorboard():
    import tensorboard.version

    command = _tensorboard_command(tensorboard.version.VERSION)
    process = subprocess.Popen(command, stderr=subprocess.PIPE)
    said = process.communicate()[1].decode("utf-8", "replace").strip()
    if process.returncode:
        sys.stderr.write(said + "\n")
        raise RuntimeError("it does not start: " + said.rpartition("\n")[2])
