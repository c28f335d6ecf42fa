"""Counts in this process alone."""

import threading
import time
from collections.abc import Callable, Sequence

from botgate import background
from botgate.limits.gcra import Charge, Overdraft, Store, admit

GENERATION = 32768


def monotonic_microseconds() -> int:
    return time.monotonic_ns() // 1000


class MemoryStore(Store):
    """Bounded by generations: a bucket that two whole generations did not use is forgotten."""

    def __init__(self, clock: Callable[[], int] = monotonic_microseconds) -> None:
        self._clock = clock
        # Each is indexed by Charge.crowded.
        self._young: list[dict[str, int]] = [{}, {}]
        self._old: list[dict[str, int]] = [{}, {}]
        background.afresh_now_and_after_fork(self)

    def start_afresh(self) -> None:
        self._lock = threading.Lock()

    def charge(self, charges: Sequence[Charge]) -> Overdraft | None:
        young = self._young
        with self._lock:
            empty_at = []
            for key, _, _, crowded in charges:
                empty_at.append(young[crowded].get(key) or self._revive(key, crowded))
            overdraft = admit(charges, empty_at, self._clock())
            if overdraft is None:
                for key, _, _, crowded in reversed(charges):
                    young[crowded][key] = empty_at.pop()
            return overdraft

    def _revive(self, key: str, crowded: bool) -> int:
        if len(self._young[crowded]) >= GENERATION:
            self._old[crowded], self._young[crowded] = self._young[crowded], {}
        empty_at = self._old[crowded].get(key, 0)
        if empty_at:
            self._young[crowded][key] = empty_at
        return empty_at
