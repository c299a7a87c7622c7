import click


@click.command()
@click.option(
    "--listen", metavar="HOST:PORT", help="Where to serve the status page. The default is 127.0.0.1:10465."
)
@click.option(
    "--kafka",
    metavar="ADDRESS",
    help="Write the simulated events to this broker's demo.* topics instead, for a daemon of your own.",
)
def demo(listen: str | None, kafka: str | None) -> None:
    """Watch a simulated fraud model get worse.

    It needs no broker and no configuration, and prints the address of its status page.
    """
    if listen and kafka:
        raise click.UsageError("with --kafka the demo serves no page, so leave out --listen")
    if kafka:
        from recallwatch.runtime.demo.write import write_demo

        write_demo(kafka)
    else:
        from recallwatch.runtime.demo.serve import run_demo

        run_demo(listen)
