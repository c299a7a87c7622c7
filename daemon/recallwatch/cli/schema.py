import json

import click


@click.command()
def schema() -> None:
    """Print the configuration's JSON Schema, for editors."""
    from recallwatch.config.json_schema import configuration_schema

    click.echo(json.dumps(configuration_schema(), indent=2))
