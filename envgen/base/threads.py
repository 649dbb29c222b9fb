"""Work that several threads share."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


class Memo:
    """Works out each answer once, however many threads ask. A failure is an answer too."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, Future[Any]] = {}
        self._guard = threading.Lock()

    def once(self, question: Hashable, work: Callable[[], _Value]) -> _Value:
        mine: Future[_Value] = Future()
        with self._guard:
            answer: Future[_Value] = self._answers.setdefault(question, mine)
        if answer is mine:
            try:
                mine.set_result(work())
            except BaseException as error:
                mine.set_exception(error)
        return answer.result()


def in_parallel(work: Callable[[_Item], _Value], items: Iterable[_Item]) -> list[_Value]:
    """The first failure drops what has not started, so that a dead server is waited for once."""
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, items))
