"""The gate: the policy, joined to the things that wait, count and report."""

import os
from collections.abc import Iterable, Mapping
from time import time
from typing import Any

from botgate import background, refusal_log, responses, wording
from botgate.bots.classify import BROWSER
from botgate.decision import Decision, Reason
from botgate.notices import logger
from botgate.parts import Parts
from botgate.request import SIGNATURE_INPUT, PlainRequest, Request
from botgate.response_headers import ResponseHeaders
from botgate.responses import Response
from botgate.robots.targets import readings
from botgate.settings import load_settings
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

        jobs = [parts.robots.tick, parts.lists.tick, parts.signers.tick, parts.store.tick]
        self._count = None
        if self.settings.metrics:
            from botgate.metrics import Metrics

            metrics = Metrics(parts.classifier.known_names, parts.lists, lambda: parts.store.errors)
            self._count = metrics.count
            jobs.append(metrics.tick)
        self.ticker = background.Ticker(*jobs)

        self._classify = parts.classifier.classify
        self._free_passes = parts.policy.free_passes
        self._exempt_heads = parts.policy.exempt_heads
        self._enforces = self.settings.mode == "enforce"
        self._log_level = refusal_log.level_for(self.settings.mode)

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
        if user_agent and not headers and user_agent.isascii() and target[:1] == "/":  # noqa: SIM102
            if decision := self.free_pass(user_agent, target):
                return decision
        request = PlainRequest(target, user_agent, address, method, host, headers)
        return background.finish(self.handle(request))[0]

    def free_pass(self, user_agent: str, path: str) -> Decision | None:
        """For adapters: the answer for an unsigned request that needs no closer look."""
        try:
            decision = self._free_passes.get(self._classify(user_agent))
            if decision is None or path.startswith(self._exempt_heads):
                return None
            if self._count is not None:
                self._count(decision)
        except Exception:
            return None  # `handle` meets the same error, and logs it
        return decision

    async def handle(self, request: Request) -> tuple[Decision, Response | None]:
        """For adapters: the decision, and the response if the gate answers by itself.

        It suspends only for a request that may not block.
        """
        parts, client = self.parts, BROWSER
        try:
            if not self.ticker.running:
                self.ticker.start()
            now, verdict = time(), None
            client = self._classify(request.user_agent)
            if request.header(SIGNATURE_INPUT) is not None:
                client, verdict = parts.signers.identify(request, client, now)
            edition = parts.robots.current(request)
            while (ruling := parts.policy.judge(request, client, edition, now, verdict)) is None:
                edition = await parts.robots.load(request)

            decision = ruling.decision
            if ruling.charges:
                if parts.store.remote and not request.may_block:
                    from anyio.to_thread import run_sync

                    overdraft = await run_sync(parts.store.charge, ruling.charges)
                else:
                    overdraft = parts.store.charge(ruling.charges)
                if overdraft is not None:
                    decision = ruling.overdrawn(overdraft)

            response = None
            if decision.status != 200:
                if self.settings.exempt is not None and await self._is_exempt(request):
                    decision = ruling.exempted()
                else:
                    response = self._refuse(request, decision)
            elif decision.reason is _EXEMPT:
                response = await self._robots_file(request)
            if self._count is not None:
                self._count(decision)
        except Exception:
            logger.exception("botgate: an error inside the gate; the request passes")
            return wording.decision(wording.GATE_ERROR, client.kind, None, None, NO_CLAIM), None
        return decision, response

    async def _is_exempt(self, request: Request) -> bool:
        assert self.settings.exempt
        try:
            return bool(await request.ask(self.settings.exempt))
        except Exception:
            logger.exception("botgate: the exempt callback raised; the refusal stands")
            return False

    def _refuse(self, request: Request, decision: Decision) -> Response | None:
        if logger.isEnabledFor(self._log_level):
            origin = self.parts.origin(request)
            refusal_log.log_refusal(decision, request, origin, self.settings.mode)
        return responses.refusal(decision, request) if self._enforces else None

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
