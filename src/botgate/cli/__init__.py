"""The `botgate` command."""

from typing import Any

import click

from botgate.cli.bots import bots
from botgate.cli.check import check
from botgate.cli.lint import lint
from botgate.cli.options import Misuse
from botgate.cli.ranges import ranges
from botgate.cli.replay import replay
from botgate.cli.robots import robots
from botgate.cli.serve import serve
from botgate.errors import ConfigError
from botgate.version import __version__


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ConfigError as error:
            raise Misuse(str(error)) from None


@click.group(
    cls=_Commands,
    commands=[bots, check, lint, ranges, replay, robots, serve],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def main() -> None:
    """Make robots.txt binding."""
