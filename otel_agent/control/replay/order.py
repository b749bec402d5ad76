"""Calls that ran side by side end in the order in which they did, since agents act on what comes first."""

import asyncio
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future, wait
from itertools import pairwise

from otel_agent.control.replay.recording import Call
from otel_agent.spans import names

_PATIENCE_SECONDS = 1.0  # with no call ending for this long, the program has taken another path
_LONGEST_GAP_SECONDS = 0.005  # for the caller to act on one result before the next comes


class EndingOrder:
    def __init__(self, calls: Iterable[Call]) -> None:
        whole = [call for call in calls if {names.OUTPUT_FORM, names.ENDING}.isdisjoint(call.span.attributes)]
        whole.sort(key=_end)
        self._lock = threading.Lock()
        self._ended: dict[Call, Future[None]] = {call: Future() for call in whole}
        self._before = {
            call: before for before, call in pairwise(whole) if _end(before) > call.span.start_time_unix_nano
        }
        self._count = 0

    def wait_for_its_turn(self, call: Call) -> None:
        if (before := self._before.get(call)) is not None:
            while not self._ended[before].done():
                count = self._count
                if not wait([self._ended[before]], _PATIENCE_SECONDS).done and count == self._count:
                    self._give_up()
            time.sleep(_gap(before, call))

    async def await_its_turn(self, call: Call) -> None:
        if (before := self._before.get(call)) is not None:
            turn = asyncio.wrap_future(self._ended[before])
            while not self._ended[before].done():
                count = self._count
                done, _ = await asyncio.wait([turn], timeout=_PATIENCE_SECONDS)
                if not done and count == self._count:
                    self._give_up()
            await asyncio.sleep(_gap(before, call))

    def note_ended(self, call: Call) -> None:
        with self._lock:
            self._count += 1
            if (ended := self._ended.get(call)) is not None and not ended.done():
                ended.set_result(None)

    def _give_up(self) -> None:
        self._before = {}
        for call in self._ended:
            self.note_ended(call)


def _end(call: Call) -> int:
    return call.span.end_time_unix_nano or call.span.start_time_unix_nano


def _gap(before: Call, call: Call) -> float:
    return min((_end(call) - _end(before)) / 1e9, _LONGEST_GAP_SECONDS)
