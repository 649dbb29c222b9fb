"""The processes that run rattler."""

from __future__ import annotations

import json
import sys
import threading
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from envgen.base import process

_COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("rattler_worker.py"))]


def run_once(
    job: Mapping[str, Any], variables: process.Variables, progress: bool
) -> process.Result:
    stdin = f"\n{json.dumps(job)}\n"
    return process.run(_COMMAND, stdin=stdin, env=variables, show_stderr=progress)


class Workers:
    """One for each platform, until `close`. Each reads its index once, for all its jobs."""

    def __init__(self) -> None:
        self._running: dict[str, process.Conversation] = {}
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._guard = threading.Lock()
        # Those still waiting need not each sit out a dead channel.
        self._ends: dict[str, process.Result] = {}
        self._is_closed = False

    def ask(self, job: Mapping[str, Any], variables: Mapping[str, str]) -> process.Result:
        platform = job["subdir"]
        with self._guard:
            if self._is_closed:
                return process.Result(1, "", "")
            if platform not in self._running:
                self._running[platform] = process.Conversation(_COMMAND)
            worker, turn = self._running[platform], self._turns[platform]
        with turn:
            if platform in self._ends:
                return self._ends[platform]
            result = worker.ask(json.dumps(job), unshown=json.dumps(variables))
            if not result.ok or "failed" in reply_in(result):
                self._ends[platform] = result
            return result

    def close(self) -> None:
        with self._guard:
            self._is_closed = True
        for worker in self._running.values():
            worker.close()


def reply_in(result: process.Result) -> dict[str, Any]:
    return dict(json.loads(result.stdout.splitlines()[-1].removeprefix("= "))) if result.ok else {}
