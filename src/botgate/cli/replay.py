"""`botgate replay`: what the gate would have done."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any

import click

from botgate.background import collect_garbage_rarely
from botgate.cli import options
from botgate.cli.output import print_json, print_table, say
from botgate.parts import Parts
from botgate.replay import story
from botgate.replay.reader import Unreadable, read_logs
from botgate.replay.run import Replay
from botgate.replay.summary import Summary, summarise
from botgate.robots.edition import Edition

_NO_USER_AGENT = (
    "this log has no User-Agent field, so no bot can be told from a person. Use the combined "
    "format, or in Traefik keep the header: accessLog.fields.headers.names.User-Agent=keep"
)


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=click.Path(allow_dash=True))
@options.robots_option
@options.config_option
@options.offline_option
@options.json_option
@click.option("--html", metavar="FILE", type=click.Path(dir_okay=False), help="Also write a page.")
def replay(logs: tuple[str, ...], as_json: bool, html: str | None, **settings: object) -> None:
    """Run the policy over access logs: combined, Caddy or Traefik; plain or gzip; - for stdin."""
    if html and Path(html).resolve() in (Path(log).resolve() for log in logs):
        raise options.Misuse("--html names one of the logs, which it would overwrite")
    apart = {"reverse_dns": False, "client_ip_header": "X-Forwarded-For"}  # all that a log has
    parts = options.trial_gate(**settings, **apart).parts
    try:
        summary = _replayed(parts, logs)
        if html:
            from botgate.replay.page import render

            Path(html).write_text(render(summary), "utf-8")
    except OSError as error:
        raise options.Misuse(f"{error.filename or 'log'}: {error.strerror}") from None
    if as_json:
        print_json(summary)
        return
    say(story.verdict(summary))
    for caution in story.cautions(summary):
        say(caution)
    for table in story.tables(summary):
        click.secho(f"\n{table.title}", bold=True)
        print_table(table.headings, table.rows)
        if table.note:
            say(table.note)


def _replayed(parts: Parts, logs: tuple[str, ...]) -> Summary:
    def edition_for(host: str) -> Edition:
        request = options.CommandRequest("/", host=host)
        return options.site_edition(parts, request) or parts.press.stand_in

    unreadable, run = Unreadable(), Replay(parts, edition_for)
    collect_garbage_rarely()
    with ExitStack() as stack:
        files = [(log, _opened(log, stack)) for log in logs]
        with _progress(logs) as advance:
            run.run(read_logs(files, unreadable, advance))
    summary = summarise(run, unreadable)
    if not run.has_user_agents and (summary["requests"] or unreadable.without_user_agent):
        raise options.Misuse(_NO_USER_AGENT)
    if unreadable.count and not summary["requests"]:
        file, line, text = unreadable.examples[0]
        raise options.Misuse(
            "no line is in the combined format, or Caddy's or Traefik's JSON; "
            f"{file} line {line} is {text!a}"
        )
    return summary


def _opened(log: str, stack: ExitStack) -> BufferedReader:
    stdin: Any = sys.stdin.buffer
    return BufferedReader(stdin) if log == "-" else stack.enter_context(Path(log).open("rb"))


@contextmanager
def _progress(logs: tuple[str, ...]) -> Iterator[Callable[[int], object]]:
    from rich.console import Console
    from rich.progress import Progress

    total = None if "-" in logs else sum(Path(log).stat().st_size for log in logs) or None
    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("Replaying", total=total)
        yield lambda size: bar.advance(task, size)
