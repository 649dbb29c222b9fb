"""Runs tasks in a second process, so that an abort or a hang there is only a failed stage."""

import collections
import contextlib
import faulthandler
import json
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import traceback

from .causes import explain
from .core import REINSTALL, TASKS, Failed

WORKER_FLAG = "--worker"
_SWITCHES = (("-E", "ignore_environment"), ("-s", "no_user_site"))
_REPLY = b"smoke-test-reply "
_FATAL_LINE = re.compile(r"(?m)(?:^F\d{4}|: F) .*?:\d+\] (.{1,300})")


class Worker:
    def __init__(self, variables):
        # The worker must import the packages whose versions this process checked.
        switches = [switch for switch, flag in _SWITCHES if getattr(sys.flags, flag)]
        self._process = subprocess.Popen(
            [sys.executable, *switches, os.path.abspath(__file__), WORKER_FLAG],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=dict(os.environ, **variables),
        )
        self._replies = queue.Queue()
        self._output = collections.deque(maxlen=200)
        self._logger = threading.Thread(target=self._read_output, daemon=True)
        self._logger.start()
        threading.Thread(target=self._read_replies, daemon=True).start()

    def call(self, function, arguments, timeout, who, fix=REINSTALL):
        """The task's result. Raises Failed, with `fix` unless the cause has a better one."""
        with contextlib.suppress(OSError):  # A dead worker shows as the lack of a reply.
            self._process.stdin.write(json.dumps([function.__name__, arguments]).encode() + b"\n")
            self._process.stdin.flush()
        try:
            reply = self._replies.get(timeout=timeout)
        except queue.Empty:
            self.stop()
            raise Failed(
                "{} hung: no answer in {:g} seconds".format(who, timeout),
                "on a slow or busy machine, raise --timeout; otherwise check that nvidia-smi"
                " answers, and restart the machine if it does not",
            ) from None
        if reply is not None and "result" in reply:
            return reply["result"]
        self.stop(patience=5)  # Also collects the last of its output.
        if reply is None:
            fatal = _FATAL_LINE.findall(self.log())[-1:]
            ending = ": ".join([who + " crashed", self._ending(), *fatal])
            raise explain(ending, self.log(), fix)
        if "fix" in reply:
            raise Failed(reply["cause"], reply["fix"])
        raise explain(reply["cause"], self.log(), fix)

    def log(self, lines=200):
        return "\n".join(list(self._output)[-lines:])

    def stop(self, patience=0):
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(patience)
        except subprocess.TimeoutExpired:
            self._process.kill()
            # A process that is stuck inside the driver cannot even be killed.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
        self._logger.join(2)

    def _ending(self):
        code = self._process.returncode or 0
        if code < 0:
            names = [name for name, number in signal.Signals.__members__.items() if number == -code]
            return "killed by {}".format(min(names, default=-code))
        return ("exit status 0x{:X}" if code > 255 else "exit status {}").format(code)

    # These read unbuffered: a daemon thread that holds a buffer's lock can abort Python's exit.
    def _read_replies(self):
        for line in self._process.stdout.raw:
            if line.startswith(_REPLY):
                self._replies.put(json.loads(line[len(_REPLY) :].decode()))
        self._process.stdout.close()
        self._replies.put(None)

    def _read_output(self):
        for line in self._process.stderr.raw:
            if line.strip():
                self._output.append(line.decode("utf-8", "replace").rstrip()[:1000])
        self._process.stderr.close()


def serve():
    """The worker's side: answer requests until the other side hangs up."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # Left on, Windows would report C++ exceptions that TensorFlow handles itself.
    if os.name != "nt":
        import resource

        faulthandler.enable(all_threads=False)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for line in sys.stdin.buffer:
        name, arguments = json.loads(line.decode())
        try:
            reply = {"result": TASKS[name](*arguments)}
        except Failed as failure:
            reply = {"cause": failure.cause, "fix": failure.fix}
        except Exception as error:
            traceback.print_exc()
            reply = {"cause": _one_line(error)}
        sys.stdout.flush()
        sys.stderr.flush()
        replies.write(b"\n" + _REPLY + json.dumps(reply).encode() + b"\n")
        replies.flush()
    os._exit(0)  # TensorFlow can hang or crash while Python shuts down.


def _one_line(error):
    # TensorFlow wraps a failed import in a page of advice.
    while isinstance(error, ImportError) and isinstance(error.__context__, ImportError):
        error = error.__context__
    text = " ".join(str(error).split())
    if len(text) > 400:
        text = text[:150] + " ... " + text[-250:]
    return "{}: {}".format(type(error).__name__, text)
