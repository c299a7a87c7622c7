"""Commands that work on a daemon's state."""

from pathlib import Path

import click

from recallwatch.cli.options import config_option
from recallwatch.errors import UsageError


@click.command()
@click.argument("parts", metavar="ID...", nargs=-1, required=True)
@config_option
def explain(parts: tuple[str, ...], config: Path) -> None:
    """Show how the item with this ID was counted, and why.

    It reads the last checkpoint, so the daemon may be running or not. An id that is made of several fields
    takes an argument for each.
    """
    from recallwatch.runtime.explain import explain

    explain(config, parts)


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@config_option
def backup(folder: Path, config: Path) -> None:
    """Copy the daemon's state to a new FOLDER.

    The daemon may be running. To restore the copy, stop the daemon and put FOLDER in the place of state_dir.
    """
    from recallwatch.config.loading.file import load_settings
    from recallwatch.model.time import spell_time
    from recallwatch.runtime.single.copying import back_up

    settings = load_settings(config)
    if settings.cluster:
        raise UsageError(
            "there is nothing to back up: a cluster keeps its state in Kafka's replicated topics"
        )
    saved_at = back_up(settings.state_dir, folder)
    when = f", as it was at {spell_time(saved_at)}" if saved_at else ""
    click.echo(f"Copied {settings.state_dir} to {folder}{when}.")


@click.command()
@config_option
def seed(config: Path) -> None:
    """Start a new cluster from a single daemon's state.

    It copies the state in state_dir into the cluster's topics. Run it once, with `cluster` in the
    configuration, before the first replica starts.
    """
    from recallwatch.config.loading.file import load_settings, require_daemon_settings
    from recallwatch.runtime.cluster.seed import seed

    settings = load_settings(config)
    require_daemon_settings(settings)
    click.echo(f"Brought {seed(settings):,} records and all counts into the cluster. Start its replicas now.")
