"""Run envgen as a user does, and look at what it left."""

import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass

from envgen.base.uv import UV
from tests.support.launcher import Launcher

T1000 = ("--gpu", "Quadro T1000")
LINUX = (*T1000, "--os", "linux")
WINDOWS = (*T1000, "--os", "windows")
COMMAND = (sys.executable, "-m", "envgen")
launcher = Launcher()


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*command, expect=0, env=None, **options):
    """`env` is laid over this process's variables; None removes one."""
    variables = {k: str(v) for k, v in {**os.environ, **(env or {})}.items() if v is not None}
    words, start = [str(part) for part in command], len(COMMAND)
    done = command[:start] == COMMAND and launcher.run(words[start:], variables, **options)
    done = done or subprocess.run(words, capture_output=True, text=True, env=variables, **options)
    assert expect in (None, done.returncode), f"{done.returncode}\n{done.stdout}\n{done.stderr}"
    return Outcome(done.returncode, done.stdout, done.stderr)


def envgen(*arguments, **options):
    outcome = run(*COMMAND, *arguments, **options)
    assert "Traceback" not in outcome.err, outcome.err
    return outcome


def contents(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def pins(requirements):
    lines = (line.rstrip(" \\") for line in requirements.read_text().splitlines())
    return dict(line.split("==") for line in lines if "==" in line and line[0].isalpha())


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def advised(outcome, command):
    """The words of the first `envgen COMMAND` in what was printed."""
    found = re.search(rf"(?m)(?:`|: |^ *)envgen ({command}\b[^`\n]*)", outcome.out + outcome.err)
    assert found, outcome
    return shlex.split(found[1])


def by_hand(index, env, *packages):
    run(
        UV,
        "pip",
        "install",
        "-p",
        env,
        "--no-deps",
        *packages,
        env={"UV_DEFAULT_INDEX": f"{index.url}/simple"},
    )
