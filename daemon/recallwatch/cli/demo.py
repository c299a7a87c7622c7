import click


@click.command()
@click.option("--listen", metavar="HOST:PORT", help="Where to serve. The default is 127.0.0.1:10465.")
@click.option(
    "--kafka",
    metavar="ADDRESS",
    help="Write the stream to this broker's demo.* topics instead, for a daemon with config/demo.yml.",
)
def demo(listen: str | None, kafka: str | None) -> None:
    """Watch a simulated fraud model get worse. It needs no broker."""
    if listen and kafka:
        raise click.UsageError("--kafka serves nothing, so it takes no --listen")
    if kafka:
        from recallwatch.runtime.demo.write import write_demo

        write_demo(kafka)
    else:
        from recallwatch.runtime.demo.serve import run_demo

        run_demo(listen)
