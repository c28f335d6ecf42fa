"""`botgate robots`: the file as it is served."""

import click

from botgate.cli import options


@click.command()
@click.option("--host", help="The site, where the robots setting is a table of hosts.")
@options.robots_option
@options.config_option
def robots(host: str | None, **settings: object) -> None:
    """Print robots.txt with the groups that the block setting adds."""
    parts = options.trial_gate(**settings).parts
    edition = options.site_edition(parts, options.CommandRequest("/robots.txt", host=host))
    if edition is None:
        if parts.settings.robots or options.host().robots_fetch or not parts.press.adds_groups:
            raise options.Misuse("no robots.txt could be read: check --robots and --host")
        click.echo("No robots setting: these are only the groups that block adds.", err=True)
    click.echo((edition or parts.press.stand_in).text, nl=False)
