"""The one place that starts other programs."""

from __future__ import annotations

import errno
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from envgen.base.teeing import Tee
from envgen.base.wording import quoted
from envgen.errors import ToolError, redact

Command = Sequence[str | Path]
# A value of None removes the variable.
Variables = Mapping[str, str | None]


@dataclass(frozen=True)
class Result:
    """How a program ended. `code` is None when it ran out of time and was stopped."""

    code: int | None
    stdout: str
    stderr: str

    @property
    def ok(self) -> bool:
        return self.code == 0

    def tail(self, lines: int = 15) -> list[str]:
        """The last lines of what it printed, for an error message."""
        text = redact(self.stderr.strip() or self.stdout.strip())
        return [line.rstrip() for line in text.splitlines() if line.strip()][-lines:]


_locks: ContextVar[tuple[int, ...] | None] = ContextVar("locks", default=None)
_watchers: list[Callable[[str], None]] = []
_clearers: list[Callable[[], None]] = []


def watch(show: Callable[[str], None]) -> None:
    """From now on, show each command and then its output, without credentials."""
    _watchers[:] = [show]


def before_sharing_the_terminal(clear: Callable[[], None]) -> None:
    """From now on, call this before a program that draws on the terminal itself."""
    _clearers[:] = [clear]


def _free_the_terminal() -> None:
    for clear in _clearers:
        clear()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()


def is_watched() -> bool:
    return bool(_watchers)


def run(
    command: Command,
    *,
    timeout: float | None = None,
    env: Variables | None = None,
    cwd: Path | None = None,
    stdin: str = "",
    show_stderr: bool = False,
    private: bool = False,
    listen: Callable[[str], None] | None = None,
) -> Result:
    """Run a program without a shell. `env` is laid over this process's variables.

    A `private` program prints a secret, so its standard output is never shown.
    `listen` is given each line of its standard error as it comes, and there is then no timeout.
    """
    if show_stderr:
        _free_the_terminal()
    line = " ".join(map(quoted, command))
    _trace(f"$ {line}", ("<", stdin))
    if listen:
        result = _listened_to(command, env, cwd, listen)
    else:
        result = _run(command, timeout, env, cwd, stdin, show_stderr)
    ending = "ran out of time" if result.code is None else f"ended with status {result.code}"
    _traced(command, ending, replace(result, stdout="") if private else result)
    return result


class Conversation:
    """A program that stays, and answers each line of its input with a line that starts "= "."""

    def __init__(self, command: Command) -> None:
        self._command, self._stack = command, ExitStack()
        self._child = _start(self._stack, command, subprocess.STDOUT, env=None, cwd=None)

    def ask(self, question: str, *, unshown: str = "") -> Result:
        """The answer is the result's stdout. `unshown` is a first line that is never traced."""
        child, said = self._child, list[str]()
        assert child.stdin and child.stdout
        _trace("$ " + " ".join(map(quoted, self._command)), ("<", question))
        with suppress(OSError, ValueError):  # It has ended, and its output says why.
            child.stdin.write(f"{unshown}\n{question}\n".encode())
            child.stdin.flush()
        with suppress(ValueError):
            for line in map(_text, child.stdout):
                if line.startswith("= "):
                    result = Result(0, line[2:], "".join(said))
                    return _traced(self._command, "answered", result)
                said.append(line)
        result = Result(child.wait() or 1, "", "".join(said))
        return _traced(self._command, f"ended with status {child.returncode}", result)

    def close(self) -> None:
        with suppress(OSError):
            self._stack.close()


def attached(command: Sequence[str], env: Variables) -> int:
    """Run a program on this one's streams. Ctrl-C is the program's to answer."""
    return _attended(command, env, None, None)[0]


def overheard(command: Sequence[str], env: Variables) -> Result:
    """As `attached`, and the result has the end of each stream. Ctrl-C then stops envgen too."""
    out, err = Tee(1), Tee(2)
    try:
        # Python holds its output back when that goes to a pipe.
        unbuffered = {"PYTHONUNBUFFERED": "1", **env}
        code, was_interrupted = _attended(command, unbuffered, out.inlet, err.inlet)
    finally:
        said = _text(out.close()), _text(err.close())
    if was_interrupted:
        raise KeyboardInterrupt
    return Result(code, *said)


def _attended(
    command: Sequence[str], env: Variables, stdout: int | None, stderr: int | None
) -> tuple[int, bool]:
    """The program's exit status, and whether Ctrl-C was pressed while it ran."""
    _free_the_terminal()
    _trace("$ " + " ".join(map(quoted, command)))
    was_interrupted = False
    with subprocess.Popen(command, env=_variables(env), stdout=stdout, stderr=stderr) as child:
        while True:
            try:
                return child.wait(), was_interrupted
            except KeyboardInterrupt:
                was_interrupted = True


def hand_over(command: Sequence[str], env: Variables) -> NoReturn:
    """Become that program. Windows cannot, so there it waits and takes the program's status."""
    _free_the_terminal()
    if sys.platform == "win32":
        status = attached(command, env)
        os._exit(status - 2**32 if status >= 2**31 else status)
    _trace("$ " + " ".join(map(quoted, command)))
    # Python ignores these, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(command[0], [*command], _variables(env))
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    # A shell takes a script with no #! line for one of its own.
    os.execve("/bin/sh", ["sh", *command], _variables(env))


def _variables(env: Variables | None) -> dict[str, str]:
    return {k: v for k, v in {**os.environ, **(env or {})}.items() if v is not None}


def _trace(heading: str, *streams: tuple[str, str]) -> None:
    for show in _watchers:
        lines = (f"  {mark} {line}" for mark, text in streams for line in redact(text).splitlines())
        show("\n".join([redact(heading), *lines]))


def _traced(command: Command, ending: str, result: Result) -> Result:
    _trace(f"{Path(command[0]).name} {ending}", ("|", result.stdout), ("|", result.stderr))
    return result


def _start(
    stack: ExitStack,
    command: Command,
    stderr: int | None,
    env: Variables | None,
    cwd: Path | None,
    stdout: int = subprocess.PIPE,
) -> subprocess.Popen[bytes]:
    pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr}
    try:
        return stack.enter_context(
            _started([str(part) for part in command], env=_variables(env), cwd=cwd, **pipes)
        )
    except OSError as error:
        raise ToolError(
            f"cannot start {command[0]}: {error.strerror}",
            hint="check that the program exists and that you may run it",
        ) from error


def _run(
    command: Command,
    timeout: float | None,
    env: Variables | None,
    cwd: Path | None,
    stdin: str,
    show_stderr: bool,
) -> Result:
    sys.stderr.flush()
    with ExitStack() as stack:
        child = _start(stack, command, None if show_stderr else subprocess.PIPE, env, cwd)
        try:
            stdout, stderr = child.communicate(stdin.encode(), timeout)
        except subprocess.TimeoutExpired as expired:
            output: tuple[bytes | None, ...] = expired.stdout, expired.stderr
            if sys.platform == "win32":  # Only there does the exception lack the output.
                child.kill()
                output = child.communicate()
            return Result(None, *map(_text, output))
    return Result(child.returncode, _text(stdout), _text(stderr))


def _listened_to(
    command: Command, env: Variables | None, cwd: Path | None, listen: Callable[[str], None]
) -> Result:
    # Standard output goes to a file, since a pipe would fill up while the other one is read.
    with tempfile.TemporaryFile() as stdout, ExitStack() as stack:
        child, said = _start(stack, command, subprocess.PIPE, env, cwd, stdout.fileno()), []
        assert child.stdin and child.stderr
        child.stdin.close()
        for line in map(_text, child.stderr):
            said.append(line)
            listen(line.rstrip())
        code = child.wait()
        stdout.seek(0)
        return Result(code, _text(stdout.read()), "".join(said))


@contextmanager
def bound_to_this_run(locks: tuple[int, ...]) -> Iterator[None]:
    """Inside, no program or program of a program outlives envgen, and each holds these locks."""
    before = _locks.set((*(_locks.get() or ()), *locks))
    try:
        yield
    finally:
        _locks.reset(before)


@contextmanager
def _started(command: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    locks = _locks.get()
    with ExitStack() as stack:
        if locks is not None and sys.platform != "win32":
            # The guard leads the child's process group. Its input closes when envgen ends,
            # however that happens, and it then kills the group.
            guard = subprocess.Popen(
                ["/bin/sh", "-c", "read line; kill -s KILL 0"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
                pass_fds=locks,
            )
            options |= {"process_group": stack.enter_context(guard).pid, "pass_fds": locks}
        child = stack.enter_context(subprocess.Popen(command, **options))
        if locks is not None and sys.platform == "win32":
            from envgen.base.windowsjob import killed_on_exit

            stack.enter_context(killed_on_exit(child.pid))
        stack.callback(child.kill)
        yield child


def _text(output: bytes | None) -> str:
    return (output or b"").decode("utf-8", errors="replace").replace("\r\n", "\n")
