"""`fleet worker`."""

from __future__ import annotations

from typing import Any

import click

from fleet.cli import options, output
from fleet.cli.cluster import cluster_settings, connection_options

GATE_KEY_VARIABLE = "FLEET_CLUSTER_GATE_KEY"


@click.command()
@click.option("--site", default="default", metavar="NAME", help="Serve the hosts with this `site`.")
@options.inventory_option
@click.option(
    "--secret",
    "secrets",
    multiple=True,
    metavar="SOURCE:NAME",
    help="A secret that playbooks may type, such as env:APP_PIN. May be repeated.",
)
@click.option(
    "--workdir",
    metavar="DIR",
    help="The one folder that playbooks may write to. Default: one a run, in the state folder.",
)
@connection_options
def worker(
    site: str,
    inventories: tuple[str, ...],
    secrets: tuple[str, ...],
    workdir: str | None,
    **given: Any,
) -> None:
    """Serve one site's hosts for runs on a cluster."""
    if given["cluster"] is None or (settings := cluster_settings(given)) is None:
        raise click.UsageError("Missing option '--cluster'.")
    import asyncio
    import logging
    import os
    import signal
    from pathlib import Path

    from fleet.api import Fleet
    from fleet.cluster.worker import serve_site
    from fleet.redact import Secret

    inventory = options.load(inventories)
    gate_key = os.environ.get(GATE_KEY_VARIABLE, "").strip()
    # The SDK logs a traceback for each shard that is given up, which the worker reports itself.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)

    async def serve() -> None:
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
        async with Fleet(inventory) as fleet:
            await serve_site(
                fleet,
                settings,
                site,
                stopping,
                secrets=secrets,
                workdir=Path(workdir).absolute() if workdir else None,
                shared_key=Secret(gate_key) if gate_key else None,
                say=lambda line: output.say(line, err=True),
            )

    asyncio.run(serve())
