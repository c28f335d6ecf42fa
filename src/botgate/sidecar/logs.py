"""Refusals as JSON lines on standard output; everything else on standard error."""

import json
import logging
import sys
import time
from functools import lru_cache

from botgate.notices import logger


@lru_cache(1)
def _timestamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


class _Lines(logging.StreamHandler):  # type: ignore[type-arg]
    def emit(self, record: logging.LogRecord) -> None:
        fields = getattr(record, "botgate", None)
        if fields is None:
            return super().emit(record)
        try:
            # One write, so that workers' lines do not mix.
            sys.stdout.write(json.dumps({"time": _timestamp(int(record.created)), **fields}) + "\n")
            sys.stdout.flush()
        except OSError:
            pass  # nobody is reading; the site must go on
        return None


def log_to_standard_streams() -> None:
    logger.handlers = [_Lines()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # The process is ours, and no line shows these.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
