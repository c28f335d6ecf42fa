"""The order of checks. It never waits or counts: it reads snapshots and says what to charge."""

from collections.abc import Sequence
from functools import lru_cache

from botgate import wording
from botgate.bots.classify import BROWSER, CACHE_SIZE, NAMELESS_TOOL, Client
from botgate.decision import Decision, Verification
from botgate.limits.gcra import MICROSECONDS, Charge, Overdraft, capacity
from botgate.limits.rules import Limit, bucket_name
from botgate.network.proxies import UNKNOWN, Proxies
from botgate.network.tree import Cover
from botgate.request import AUTHORIZATION, Request, host_name
from botgate.robots.binding import UNBOUND
from botgate.robots.edition import Edition
from botgate.robots.pace import Pace
from botgate.robots.patterns import Pattern, PatternSet
from botgate.settings import Settings
from botgate.targets import readings
from botgate.verify.lists import Lists
from botgate.verify.verdicts import NO_CLAIM, UNCHECKABLE, Verdict, Verifier

ALLOW_IPS = "@allow"
DENY_IPS = "@deny"

_OPEN_FILES = ("/robots.txt", "/ai.txt", "/.well-known/tdmrep.json")
_ALWAYS_EXEMPT = (
    *(file + end for file in _OPEN_FILES for end in "$?"),
    "/.well-known/acme-challenge/",
)
_SPOOFED = Verification.SPOOFED
_VERIFIED = Verification.VERIFIED


class Ruling:
    """A decision, which stands if the charges can be paid."""

    __slots__ = ("_client", "_pace", "_verdict", "charges", "decision")

    def __init__(
        self,
        decision: Decision,
        client: Client,
        verdict: Verdict,
        charges: Sequence[Charge] = (),
        pace: Pace | None = None,  # what the first charge is for, if not a limit
    ) -> None:
        self.decision = decision
        self.charges = charges
        self._client = client
        self._verdict = verdict
        self._pace = pace

    def overdrawn(self, overdraft: Overdraft) -> Decision:
        pace = None if overdraft.charge else self._pace
        ground = wording.CRAWL_DELAY if pace else wording.RATE_LIMIT
        seconds = -(-overdraft.wait // MICROSECONDS)
        return wording.decision(ground, self._client, self._verdict, pace, seconds)

    def exempted(self) -> Decision:
        return wording.decision(wording.EXEMPT_CALLBACK, self._client, self._verdict)


@lru_cache(8192)
def _uncharged(
    ground: wording.Ground, client: Client, verdict: Verdict, pattern: Pattern | None
) -> Ruling:
    return Ruling(wording.decision.__wrapped__(ground, client, verdict, pattern), client, verdict)


class Policy:
    def __init__(
        self, settings: Settings, proxies: Proxies, lists: Lists, verifier: Verifier
    ) -> None:
        self._proxies = proxies
        self._lists = lists
        self._verifier = verifier
        self._burst = settings.burst
        self._exempt = PatternSet.from_settings((*_ALWAYS_EXEMPT, *settings.exempt_paths))
        self._has_ip_rules = bool(settings.allow_ips or settings.deny_ips)
        limits = [Limit(table) for table in settings.limits]
        self._reads_address = self._has_ip_rules or any(limit.by_address for limit in limits)
        self._limits_on = lru_cache(CACHE_SIZE)(
            lambda client: tuple(limit for limit in limits if limit.covers(client))
        )
        self._has_limits = bool(limits)
        # A client with no name is bound by robots.txt only through `*`.
        self._unbound = {BROWSER}
        if NAMELESS_TOOL.kind not in settings.wildcard_kinds:
            self._unbound.add(NAMELESS_TOOL)

        #: Every exempt target begins with one of these.
        self.exempt_heads = tuple({p.head.rstrip("?") for p in self._exempt.patterns})

    def free_pass(self, client: Client, edition: Edition | None) -> Decision | None:
        """The answer on all other targets, for a client with nothing to refuse or verify."""
        if self._has_ip_rules or self._limits_on(client):
            return None
        if client in self._unbound:
            return wording.decision(wording.NOT_A_BOT, client, NO_CLAIM)
        if edition is None or client.checkable or edition.binding(client) is not UNBOUND:
            return None
        return wording.decision(_no_group(edition), client, _unchecked(client))

    def judge(
        self,
        request: Request,
        client: Client,
        edition: Edition | None,
        now: float,
        verdict: Verdict | None = None,
    ) -> Ruling | None:
        """None if the answer depends on an edition and none was given."""
        bot, origin = client.bot, UNKNOWN
        ranges = self._lists.ranges
        if verdict is None and bot is not None and client.checkable:
            origin = self._proxies.locate(request, ranges.tree)
            verdict = self._verifier.verify(bot, request, origin, ranges, now)
        else:
            if self._reads_address:
                origin = self._proxies.locate(request, ranges.tree)
            if verdict is None:
                verdict = _unchecked(client)

        targets = readings(request.target)
        pattern = pace = None
        limited = False
        if targets[0].startswith(self.exempt_heads) and all(map(self._exempt.match, targets)):
            ground = wording.EXEMPT_PATH
        elif self._has_ip_rules and (by_address := _ip_rule(origin.cover)):
            ground = by_address
        elif verdict.verification is _SPOOFED:
            ground = wording.SPOOFED
        else:
            limited = self._has_limits
            if client in self._unbound:
                ground = wording.NOT_A_BOT
            elif edition is None:
                if bot is not None or _is_crawling(request):
                    return None
                ground = wording.NOT_CRAWLING
            elif (binding := edition.binding(client)) is UNBOUND:
                ground = _no_group(edition)
            else:
                pattern, pace = binding.match(targets), binding.pace
                disallowed = pattern is not None and not pattern.allows
                if bot is None and (disallowed or pace) and not _is_crawling(request):
                    ground, pattern, pace = wording.NOT_CRAWLING, None, None
                elif disallowed:
                    ground, pace, limited = wording.DISALLOWED, None, False
                else:
                    ground = wording.ALLOWED

        ruling = _uncharged(ground, client, verdict, pattern)
        if pace is None and not limited:
            return ruling
        charges = []
        verified = verdict.verification is _VERIFIED
        if pace is not None:
            charges.append(_paced(client, verified, host_name(request), pace.seconds, self._burst))
        if limited:
            for limit in self._limits_on(client):
                if charge := limit.charge(client, verified, origin, targets):
                    charges.append(charge)
        return Ruling(ruling.decision, client, verdict, charges, pace)


def _unchecked(client: Client) -> Verdict:
    return NO_CLAIM if client.name is None else UNCHECKABLE


def _no_group(edition: Edition) -> wording.Ground:
    return wording.NOT_BOUND if edition.robots.groups else wording.NO_RULES


def _is_crawling(request: Request) -> bool:
    """Outside the registry, any other request is a webhook or an API call."""
    return request.method in ("GET", "HEAD") and request.header(AUTHORIZATION) is None


def _ip_rule(cover: Cover) -> wording.Ground | None:
    allow, deny = cover.get(ALLOW_IPS), cover.get(DENY_IPS)
    if deny and not (allow and allow.length >= deny.length):
        return wording.DENIED_IP
    return wording.ALLOWED_IP if allow else None


@lru_cache(CACHE_SIZE)
def _paced(client: Client, verified: bool, host: str, seconds: float, burst: int) -> Charge:
    interval = min(max(round(seconds * MICROSECONDS), 1), 2**46)
    key = f"pace {interval} {bucket_name(client, verified)} {host}"
    return Charge(key, interval, capacity(interval, burst), not verified)
