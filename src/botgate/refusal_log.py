"""One structured record for each refusal."""

import logging

from botgate.bots.classify import MAX_USER_AGENT
from botgate.decision import Decision
from botgate.network.addresses import address_text
from botgate.network.proxies import Origin
from botgate.notices import logger
from botgate.request import Request, host_name

_MAX_PATH = 1024


def level_for(mode: str) -> int:
    # Python shows warnings without any set-up, and observing is pointless unseen.
    return logging.WARNING if mode == "observe" else logging.INFO


def log_refusal(decision: Decision, request: Request, origin: Origin, mode: str) -> None:
    fields = decision.as_dict()
    fields.update(
        mode=mode,
        method=request.method[:20],
        host=host_name(request),
        path=request.target.partition("?")[0][:_MAX_PATH],  # a query may hold a secret
        address=origin.packed and address_text(origin.packed),
        user_agent=request.user_agent[:MAX_USER_AGENT].decode("latin-1"),
    )
    # Not logger.log(), which walks the stack to find its caller on every call.
    record = logger.makeRecord(
        logger.name,
        level_for(mode),
        __file__,
        0,
        "botgate: %s %d %s: %a from %s, %a. %s",
        (
            "would answer" if mode == "observe" else "answered",
            decision.status,
            decision.reason,
            f"{fields['method']} {fields['path']}",
            fields["address"] or "an unknown address",
            fields["user_agent"],
            decision.detail,
        ),
        None,
        extra={"botgate": fields},
    )
    logger.handle(record)
