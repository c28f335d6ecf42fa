"""llms.txt: links that crawlers cut in the wrong place."""

import re
from collections.abc import Iterator

from botgate.lint.findings import Finding, Level
from botgate.targets import STUCK_PUNCTUATION

# A crawler that looks for URLs in plain text reads up to the next space.
_URL = re.compile(r"(?:https?://|(?<=\]\()/)\S+")
_WIDE_MARK = re.compile(f"[{''.join(mark for mark in STUCK_PUNCTUATION if not mark.isascii())}]")


def check_links(text: str) -> Iterator[Finding]:
    for number, line in enumerate(text.splitlines(), 1):
        for found in _URL.findall(line):
            # Japanese and Chinese go on without a space, so a wide mark ends the URL.
            wide = _WIDE_MARK.search(found)
            read = found[: wide.end()] if wide else found
            url = read.rstrip(STUCK_PUNCTUATION)
            stuck = read[len(url) :]
            unclosed = url.count("(") - url.count(")")
            if stuck.startswith(")" * unclosed) and unclosed > 0:
                url, stuck = url + ")" * unclosed, stuck[unclosed:]
            if stuck not in ("", ")", ">"):  # the end of a Markdown link, alone, is understood
                yield Finding(
                    number,
                    Level.WARNING,
                    "stuck-punctuation",
                    f'"{stuck[:10]}" directly follows {url[:200]}, and crawlers take it for part '
                    "of the address.",
                    "Put a space after the link, or end the line with it.",
                )
