"""Start envgen by forking a Python that has loaded it, since loading is most of a short run.

Each run still has its own process, variables, folder and streams, and starts the real solvers.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import envgen
from envgen.base.data import OVERLAY, TEMPLATES
from envgen.base.templating import _environment
from envgen.catalog.load import load_catalog
from envgen.hardware.names import identify

FROZEN = Path(__file__).parent.parent / "frozen"
STREAMS = ("stdin", "stdout", "stderr")
# These are read before the fork, which would not notice a change.
READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ", OVERLAY)


def _at_start(variables):
    return {name: value for name, value in variables.items() if name.startswith(READ_AT_START)}


class Launcher:
    def __init__(self):
        self._variables = {**os.environ, OVERLAY: str(FROZEN)}
        self._server = None
        self._turn = threading.Lock()

    def run(self, arguments, env, cwd=".", input="", **others):
        """As subprocess.run, or None for a run that needs a Python of its own."""
        differs = others or _at_start(env) != _at_start(self._variables)
        if differs or sys.platform != "linux" or not self._turn.acquire(blocking=False):
            return None
        try:
            with tempfile.TemporaryDirectory() as folder:
                stdin, *outputs = streams = [Path(folder, name) for name in STREAMS]
                stdin.write_text(input)
                code = self._ask([arguments, env, str(Path(cwd).absolute()), [*map(str, streams)]])
                return subprocess.CompletedProcess(arguments, code, *map(Path.read_text, outputs))
        finally:
            self._turn.release()

    def _ask(self, job):
        if not self._server:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            command = [sys.executable, "-P", __file__]
            self._server = subprocess.Popen(command, env=self._variables, cwd="/", **pipes)
            atexit.register(self._server.communicate)
        print(json.dumps(job), file=self._server.stdin, flush=True)
        return int(self._server.stdout.readline())


def _load():
    for module in pkgutil.walk_packages(envgen.__path__, "envgen."):
        if not module.name.endswith(("__main__", "rattler_worker")):
            importlib.import_module(module.name)
    load_catalog()
    identify("Quadro T1000")
    for template in TEMPLATES.rglob("*.j2"):
        _environment().get_template(str(template.relative_to(TEMPLATES)))
    gc.freeze()


def _serve():
    for job in sys.stdin:
        if not (child := os.fork()):
            return _become_envgen(*json.loads(job))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    return None


def _become_envgen(arguments, variables, folder, streams):
    for number, path in enumerate(streams):
        with Path(path).open("ab" if number else "rb") as stream:
            os.dup2(stream.fileno(), number)
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(folder)
    sys.argv[1:] = arguments
    runpy.run_module("envgen", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _load()
    _serve()
