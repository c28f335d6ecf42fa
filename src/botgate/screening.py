"""A first look at a request, which settles most of them from the User-Agent alone."""

from collections.abc import Callable

from botgate import background
from botgate.bots.classify import CACHE_SIZE, ZEROED, Client
from botgate.decision import Decision
from botgate.parts import Parts
from botgate.robots.edition import Edition

#: The decision if a first look settled it, and the client if it was made out.
Screening = tuple[Decision | None, Client | None]
UNSCREENED: Screening = None, None


class Screener:
    def __init__(self, parts: Parts, count: Callable[[Decision], None] | None) -> None:
        self._parts = parts
        self._count = count
        self._classify = parts.classifier.classify
        self._by_shape = parts.classifier.by_shape.get  # saves most requests a call
        self._exempt_heads = parts.policy.exempt_heads
        background.afresh_now_and_after_fork(self)

    def start_afresh(self) -> None:
        # Until a tick shows that robots.txt is being watched, nothing may rest on it.
        self._edition: Edition | None = None
        self._known: dict[Client, Screening] = {}

    def tick(self) -> None:
        edition = self._parts.robots.for_every_host()
        if edition is not self._edition:
            self._edition = edition
            self._known = {}

    def screen(self, user_agent: bytes, path: str) -> Screening:
        """For a request with no signature."""
        try:
            client = self._by_shape(user_agent.translate(ZEROED)) or self._classify(user_agent)
            screening = self._known.get(client) or self._learn(client)
            if screening[0] is not None:
                if path.startswith(self._exempt_heads):
                    return None, client
                if self._count is not None:
                    self._count(screening[0])
        except Exception:
            return UNSCREENED  # the closer look meets the same error, and logs it
        return screening

    def _learn(self, client: Client) -> Screening:
        known = self._known  # before the edition, so that an old answer goes to an old table
        if len(known) >= CACHE_SIZE:
            known.clear()
        screening = known[client] = self._parts.policy.free_pass(client, self._edition), client
        return screening
