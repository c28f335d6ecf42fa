"""The gate: the policy, joined to the things that wait, count and report."""

import os
from collections.abc import Callable, Iterable, Mapping
from time import time
from typing import Any

from botgate import background, responses, wording
from botgate.bots.classify import BROWSER, Client
from botgate.decision import Decision, Reason
from botgate.notices import logger
from botgate.parts import Parts
from botgate.refusal_log import RefusalLog
from botgate.request import SIGNATURE_INPUT, PlainRequest, Request
from botgate.response_headers import ResponseHeaders
from botgate.responses import Response
from botgate.screening import Screener
from botgate.settings import load_settings
from botgate.targets import readings
from botgate.verify.verdicts import NO_CLAIM

_EXEMPT = Reason.EXEMPT


class Gate:
    """Judges requests by a site's robots.txt. Keywords are the settings in docs/settings.md.

    One gate serves any number of threads, event loops and forked workers.
    Raises ConfigError for a bad setting.
    """

    def __init__(self, *, config: str | os.PathLike[str] | None = None, **settings: Any) -> None:
        self.settings = load_settings({"config": config, **settings})
        self.parts = parts = Parts(self.settings)
        tables = self.settings.response_headers
        self.response_headers = ResponseHeaders(tables) if tables else None
        self.refusal_log = RefusalLog(parts)

        jobs = [parts.lists.tick, parts.signers.tick, parts.store.tick]
        self._count = None
        if self.settings.metrics:
            from botgate.metrics import Metrics

            metrics = Metrics(parts.classifier.known_names, parts.lists, lambda: parts.store.errors)
            self._count = metrics.count
            jobs.append(metrics.tick)
        screener = Screener(parts, self._count)
        #: For adapters: a first look, after which only a request with no decision needs `handle`.
        self.screen = screener.screen
        self.ticker = background.Ticker(parts.robots.tick, screener.tick, *jobs)

        self._exempt = self.settings.exempt
        self._enforces = self.settings.mode == "enforce"

    def check(
        self,
        target: str,
        user_agent: str | None = None,
        address: str | None = None,
        *,
        method: str = "GET",
        host: str | None = None,
        headers: Mapping[str, str] | Iterable[tuple[str, str]] | None = None,
    ) -> Decision:
        """Judge a request, and charge it. `address` is the client's own: no proxy rules apply."""
        client = None
        if user_agent and not headers and target[:1] == "/":
            decision, client = self.screen(user_agent.encode("utf-8", "replace"), target)
            if decision is not None:
                return decision
        request = PlainRequest(target, user_agent, address, method, host, headers)
        return background.finish(self.handle(request, client))[0]

    async def handle(
        self, request: Request, client: Client | None = None
    ) -> tuple[Decision, Response | None]:
        """For adapters: the decision, and the response if the gate answers by itself.

        `client` is what `screen` found. It suspends only for a request that may not block.
        """
        parts = self.parts
        try:
            if not self.ticker.running:
                self.ticker.start()
            now, verdict = time(), None
            if client is None:
                client = parts.classifier.classify(request.user_agent)
                if request.header(SIGNATURE_INPUT) is not None:
                    client, verdict = parts.signers.identify(request, client, now)
            edition = parts.robots.current(request)
            while (ruling := parts.policy.judge(request, client, edition, now, verdict)) is None:
                edition = await parts.robots.load(request)

            decision = ruling.decision
            if ruling.charges:
                if parts.store.remote and not request.may_block:
                    overdraft = await background.in_thread(parts.store.charge, ruling.charges)
                else:
                    overdraft = parts.store.charge(ruling.charges)
                if overdraft is not None:
                    decision = ruling.overdrawn(overdraft)

            response = None
            if decision.status != 200:
                if self._exempt is not None and await _accepts(self._exempt, request):
                    decision = ruling.exempted()
                else:
                    self.refusal_log.record(decision, request)
                    if self._enforces:
                        response = responses.refusal(decision, request)
            elif decision.reason is _EXEMPT:
                response = await self._robots_file(request)
            if self._count is not None:
                self._count(decision)
        except Exception:
            logger.exception("botgate: an error inside the gate; the request passes")
            return wording.decision(wording.GATE_ERROR, client or BROWSER, NO_CLAIM), None
        return decision, response

    async def _robots_file(self, request: Request) -> Response | None:
        source = self.parts.robots
        if (
            readings(request.target)[0].partition("?")[0] != "/robots.txt"
            or request.method not in ("GET", "HEAD")
            or not source.may_serve(request)
        ):
            return None
        edition = source.current(request) or await source.load(request)
        return responses.plain(200, edition.text) if edition.serve else None


async def _accepts(exempt: Callable[[Any], Any], request: Request) -> bool:
    try:
        return bool(await request.ask(exempt))
    except Exception:
        logger.exception("botgate: the exempt callback raised; the refusal stands")
        return False
