"""The live policy, run over a log on the log's clock and with counts of its own."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from botgate.bots.classify import BROWSER, Client
from botgate.bots.registry import Bot
from botgate.decision import Decision, Kind, Verification
from botgate.limits.gcra import MICROSECONDS
from botgate.limits.memory import MemoryStore
from botgate.parts import Parts
from botgate.replay.formats import Entry
from botgate.replay.reader import REORDER_SECONDS
from botgate.replay.scorecard import Scorecard
from botgate.replay.sightings import Sightings, closed_to_crawlers, proxy_address
from botgate.replay.tally import OTHERS, Names, Tally
from botgate.request import AUTHORIZATION, FORWARDED_FOR, HOST, UNIX_PEER, Header, Request
from botgate.robots.edition import Edition
from botgate.verify.freshness import HOUR

_CACHE_SIZE = 8192
_SPOOFED, _CRAWLER = Verification.SPOOFED, Kind.CRAWLER


class LoggedRequest(Request):
    __slots__ = ("_entry", "direct")

    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        _, _, self.method, self.target, _, _, user_agent, _, forwarded_for, _ = entry
        self.user_agent = user_agent.encode("latin-1")
        self.direct = forwarded_for is None

    def header(self, header: Header) -> str | None:
        if header is HOST:
            return self._entry.host
        if header is AUTHORIZATION:
            return "" if self._entry.authorized else None
        return self._entry.forwarded_for if header.name == FORWARDED_FOR.name else None

    def peer(self) -> tuple[str | None, object]:
        address = self._entry.address
        return address if address not in ("", "-", "unix:", "@") else UNIX_PEER, None


class Replay:
    def __init__(self, parts: Parts, edition_for: Callable[[str], Edition]) -> None:
        self.parts = parts
        self.names = Names(parts.classifier.known_names)
        self.tally = Tally(self.names)
        self.sightings = Sightings(self.names)
        self.scorecard = Scorecard(parts)
        self.first, self.last = float("inf"), 0.0
        self.has_rules = self.has_user_agents = self.site_caches = False
        self._edition_for = lru_cache(1024)(edition_for)
        self._prepared: set[Bot] = set()
        self._clock = 0.0
        self._start_counts()

    def _start_counts(self) -> None:
        self._store = MemoryStore(lambda: int(self._clock * MICROSECONDS))

    def run(self, entries: Iterable[Entry]) -> None:
        parts, sightings = self.parts, self.sightings
        classify, free_pass = (
            parts.classifier.classify,
            lru_cache(_CACHE_SIZE)(parts.policy.free_pass),
        )
        exempt_heads = parts.policy.exempt_heads
        pages: dict[object, str] = {}  # those with nothing more to note, and what closes them
        places: dict[object, tuple[str | None, str]] = {}
        # Decisions are few and shared, so they are summed by identity, an hour at a time.
        sums: dict[int, list[Any]] = {}
        hour, host_in_use, edition = 0, None, parts.press.stand_in
        for entry in entries:
            now, address, _, target, status, size, user_agent, host, forwarded_for, _ = entry
            if now > self._clock:
                self._clock = now
            elif now < self._clock - REORDER_SECONDS:
                self._rewind(now)
            if not hour <= now < hour + HOUR or len(sums) > _CACHE_SIZE:
                self._add_up(sums, hour)
                hour = int(now // HOUR * HOUR)
            if now < self.first:
                self.first = now
            if host != host_in_use:
                host_in_use, edition = host, self._edition_for(host)
                self.has_rules |= bool(edition.robots.groups)

            client = classify(user_agent.encode("latin-1"))
            decision = free_pass(client, edition)
            if decision is None or client.kind is _CRAWLER or target.startswith(exempt_heads):
                decision = self._judge(entry, client, edition)
            if (running := sums.get(id(decision))) is None:
                sums[id(decision)] = [decision, 1, size]
                self.has_user_agents |= bool(user_agent)
            else:
                running[1] += 1
                running[2] += size

            where = (address, forwarded_for) if forwarded_for else address
            if (place := places.get(where)) is None:
                if len(places) > _CACHE_SIZE:
                    places.clear()
                place = places[where] = self._place(entry)
            if place[0]:
                sightings.proxy_addresses.add(place[0])
            page = (host, target) if host else target
            if status >= 400 or (rule := pages.get(page)) is None:
                rule = closed_to_crawlers(edition, target)
                if not sightings.note_target(entry, decision):
                    if len(pages) > _CACHE_SIZE:
                        pages.clear()
                    pages[page] = rule
            if client is BROWSER:
                if place[1]:
                    sightings.from_ranges.add(place[1])
                if rule:
                    sightings.on_disallowed.add(rule)
            if status == 304:
                self.site_caches = True
        self._add_up(sums, hour)
        self.last = max(self.last, self._clock)

    def missing_lists(self) -> list[str]:
        """Those that would have told an impostor in this log from the real bot."""
        needed = {feed for bot in self._prepared if bot.convicts for feed in bot.feeds}
        return sorted(needed - self.parts.lists.ranges.standings.keys())

    def _rewind(self, now: float) -> None:
        """The log jumps back in time: what was counted since must not weigh on it."""
        self.last, self._clock = max(self.last, self._clock), now
        self._start_counts()

    def _add_up(self, sums: dict[int, list[Any]], hour: int) -> None:
        for decision, requests, size in sums.values():
            self.tally.add(decision, hour, requests, size)
        sums.clear()

    def _judge(self, entry: Entry, client: Client, edition: Edition) -> Decision:
        if client.bot is not None and client.bot not in self._prepared:
            self._prepared.add(client.bot)
            self.parts.lists.update(client.bot.feeds)
        request = LoggedRequest(entry)
        ruling = self.parts.policy.judge(request, client, edition, entry.time)
        assert ruling is not None
        decision = ruling.decision
        if ruling.charges and (overdraft := self._store.charge(ruling.charges)):
            decision = ruling.overdrawn(overdraft)
        if decision.verification is _SPOOFED:
            self.sightings.note_impostor(decision, self.parts.origin(request))
        elif client.kind is _CRAWLER and client.name:
            name = self.names.row_for(client.name)
            if name is not OTHERS:
                self.scorecard.note(name, client.bot, entry, decision)
        return decision

    def _place(self, entry: Entry) -> tuple[str | None, str]:
        """The address if it is a proxy's, and the crawlers' lists that hold it."""
        origin = self.parts.origin(LoggedRequest(entry))
        if not origin.cover and origin.packed:
            return None, ""
        standings = self.parts.lists.ranges.standings
        return proxy_address(origin), ", ".join(sorted(f for f in origin.cover if f in standings))
