"""`botgate check`: one decision, step by step."""

import time
from collections.abc import Iterator

import click

from botgate.background import finish
from botgate.cli import options
from botgate.cli.output import print_json, say
from botgate.decision import Decision
from botgate.parts import Parts
from botgate.request import Request
from botgate.robots.edition import Edition
from botgate.robots.usage import wishes
from botgate.targets import readings


@click.command()
@click.argument("target")
@click.option("--user-agent", "-A", required=True, help="The client's User-Agent.")
@click.option("--address", metavar="IP", callback=options.valid_address, help="Its address.")
@click.option("--method", default="GET", show_default=True)
@click.option("--host", help="The Host, if TARGET is not a whole URL.")
@options.robots_option
@options.config_option
@options.offline_option
@options.json_option
def check(
    target: str,
    user_agent: str,
    address: str | None,
    method: str,
    host: str | None,
    as_json: bool,
    **settings: object,
) -> None:
    """Show the decision for TARGET, a path or a URL, and why. Nothing is charged.

    Exits with 0 for a pass, 1 for a refusal and 2 for misuse.
    """
    gate = options.trial_gate(**settings)
    parts = gate.parts
    request = options.CommandRequest(target, user_agent, address, method, host)
    bot = parts.classifier.classify(request.user_agent).bot
    if bot and address:
        parts.verifier.settle(bot, parts.origin(request), time.time())
    edition = options.site_edition(parts, request)
    decision, _ = finish(gate.handle(request))
    if as_json:
        print_json(decision.as_dict())
    else:
        for step, finding in _steps(parts, request, edition, decision):
            say(f"{step:<15}{finding}")
    raise SystemExit(0 if decision.status == 200 else 1)


def _steps(
    parts: Parts, request: Request, edition: Edition | None, decision: Decision
) -> Iterator[tuple[str, str]]:
    client = parts.classifier.classify(request.user_agent)
    targets = readings(request.target)
    yield "Target", ", also routed as ".join(targets)
    yield "Client", ", ".join(filter(None, (client.name, client.kind, client.purpose)))
    if decision.verification:
        hint = "" if request.peer()[0] else " (give --address to verify it)"
        yield "Identity", decision.verification + hint

    if edition is None:
        yield "robots.txt", "none could be read (give --robots FILE)"
    binding = (edition or parts.press.stand_in).binding(client)
    for section in binding.sections:
        lines = ", ".join(str(group.agents[0].number) for group in section.groups)
        yield "Group", f"at line {lines}"
    if edition and not binding.sections:
        yield "Group", "none binds this client"
    if decision.rule:
        yield "Rule", f"line {decision.rule.line}: {decision.rule.text}"
    if pace := binding.pace:
        burst = parts.settings.burst
        yield "Pace", f"line {pace.rule.line}: {pace.rule.text} (429 after a burst of {burst})"
    if binding.sections and decision.status == 200:
        for key, labels in wishes(binding.sections[0].statements, targets[0]).items():
            stated = ", ".join(f"{label}={value}" for label, value in labels.items())
            yield key, f"{stated} (a wish about use; never a 403)"
    yield "Decision", f"{decision.status} {decision.reason}. {decision.detail}"
