"""One structured record for each refusal."""

import logging
from typing import Any

from botgate.bots.classify import MAX_USER_AGENT
from botgate.decision import Decision
from botgate.network.addresses import address_text
from botgate.notices import logger
from botgate.parts import Parts
from botgate.request import Request, host_name

_MAX_PATH = 1024


class RefusalLog:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._mode = parts.settings.mode
        # Python shows warnings without any set-up, and observing is pointless unseen.
        self._level = logging.WARNING if self._mode == "observe" else logging.INFO

    def fields(self, decision: Decision, request: Request) -> dict[str, Any]:
        packed = self._parts.origin(request).packed
        fields = decision.as_dict()
        fields["mode"] = self._mode
        fields["method"] = request.method[:20]
        fields["host"] = host_name(request)
        fields["path"] = request.target.partition("?")[0][:_MAX_PATH]  # a query may hold a secret
        fields["address"] = packed and address_text(packed)
        fields["user_agent"] = request.user_agent[:MAX_USER_AGENT].decode("latin-1")
        return fields

    def record(self, decision: Decision, request: Request) -> None:
        if logger.isEnabledFor(self._level):
            fields = self.fields(decision, request)
            logger.log(
                self._level,
                "botgate: %s %d %s: %a from %s, %a. %s",
                "would answer" if self._mode == "observe" else "answered",
                decision.status,
                decision.reason,
                f"{fields['method']} {fields['path']}",
                fields["address"] or "an unknown address",
                fields["user_agent"],
                decision.detail,
                extra={"botgate": fields},
            )
