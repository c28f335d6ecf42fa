"""Refusals as JSON lines on standard output. Warnings go to standard error, through logging."""

import asyncio
import sys
import time
from contextlib import suppress
from functools import lru_cache
from select import PIPE_BUF

from pydantic_core import to_json

from botgate.decision import Decision
from botgate.parts import Parts
from botgate.refusal_log import RefusalLog
from botgate.request import Request


@lru_cache(1)
def _timestamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


class JsonLines(RefusalLog):
    """The lines from one turn of the event loop are written together."""

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._pending = bytearray()

    def record(self, decision: Decision, request: Request) -> None:
        fields = self.fields(decision, request)
        fields["time"] = _timestamp(int(time.time()))
        line = to_json(fields, ensure_ascii=True) + b"\n"
        if not self._pending:
            asyncio.get_running_loop().call_soon(self._write)
        elif len(self._pending) + len(line) > PIPE_BUF:
            self._write()  # a larger write could mix with another worker's
        self._pending += line

    def _write(self) -> None:
        with suppress(OSError):  # nobody is reading; the site must go on
            sys.stdout.buffer.write(self._pending)
            sys.stdout.buffer.flush()
        self._pending.clear()
