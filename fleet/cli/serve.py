"""`fleet serve`, `mcp`, `open`, `close` and `limbs`."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fleet.cli import options, output
from fleet.store.home import state_folder

# `fleet --help` loads this module, so each command imports what is slow to load.
if TYPE_CHECKING:
    from fleet.api import Fleet
    from fleet.serve.web.site import Recording, Role, Site


_IDLE_SECONDS = 10.0
_HTTP_ONLY = ("host", "names", "token_files", "metrics_token_files", "as_json")
_POLICY = ("allow", "allow_actions", "limit", "workdir", "replies", "confirm_above")


def _token_option(flag: str, name: str, text: str) -> Callable[[Any], Any]:
    return click.option(flag, name, multiple=True, metavar="[NAME=]FILE", help=text)


# What agents may reach and do.
policy_options = options.together(
    options.inventory_option,
    click.option("-l", "--limit", metavar="PATTERN", help="Offer only the hosts that match."),
    click.option(
        "--allow",
        multiple=True,
        metavar="CAPS",
        help="What agents may do. Default: look,logon,input,ui,clipboard.write.",
    ),
    click.option(
        "--allow-action",
        "allow_actions",
        multiple=True,
        metavar="VERBS",
        help="The plugins' actions that agents may use in a plan. Default: none.",
    ),
    click.option(
        "--workdir",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="The only folder whose files agents may use. Default: this one.",
    ),
    click.option(
        "--replies",
        type=click.Choice(["text", "structured"]),
        help="Whether results carry structuredContent. Default: not for Codex or Claude Code.",
    ),
    click.option(
        "--confirm-above",
        type=click.IntRange(0),
        metavar="N",
        help="Ask the person before an agent's call changes more than N machines.",
    ),
)


_serving_options = options.together(
    policy_options,
    click.option(
        "--port",
        type=click.IntRange(0, 65535),
        metavar="N",
        help="0 is any free port. Default: 8765 if that is free.",
    ),
    click.option("--host", metavar="ADDRESS", help="Where to listen. Default: 127.0.0.1."),
    click.option(
        "--allow-host",
        "names",
        multiple=True,
        metavar="NAME",
        help="A name by which clients know this machine.",
    ),
    _token_option(
        "--token-file",
        "token_files",
        "An agent's token; one for each agent. Default: FLEET_TOKEN, or a generated one.",
    ),
    _token_option("--metrics-token-file", "metrics_token_files", "A token for /metrics alone."),
    click.option("--json", "as_json", is_flag=True, help="Print the URLs as one JSON line."),
)


@click.command()
@_serving_options
@_token_option(
    "--wall-token-file",
    "wall_token_files",
    "A person's token. Default: FLEET_WALL_TOKEN, or a generated one.",
)
@click.option("--stop", is_flag=True, help="End the running server, and close its limbs.")
@click.option("--background", is_flag=True, hidden=True)
def serve(stop: bool, background: bool, **given: Any) -> None:
    """Hold limbs open, and serve the wall, MCP and /metrics.

    While it runs, other commands hand their work to it, and so share its connections.
    """
    if stop:
        _stop(as_json=given["as_json"])
    elif background:
        _serve_in_background()
    else:
        serve_http(**given)


@click.command()
@click.option("--http", is_flag=True, help="Serve Streamable HTTP at /mcp, instead of stdio.")
@_serving_options
def mcp(http: bool, **given: Any) -> None:
    """Serve the tools for agents, on stdio or over HTTP."""
    if http:
        serve_http(wall_token_files=None, **given)
        return
    if any(given[name] for name in _HTTP_ONLY) or given["port"] is not None:
        raise click.UsageError("Ports, hosts, tokens and --json go with --http.")
    from fleet.cli.session import run_until_signal
    from fleet.serve.daemon.foreground import serve_stdio
    from fleet.serve.mcp.policy import policy_from_options
    from fleet.serve.mcp.stdio import Stdio

    stdio, sources = Stdio(), given["inventories"]
    inventory = options.load(sources)
    policy = policy_from_options(inventory, sources, **{name: given[name] for name in _POLICY})
    run_until_signal(inventory, lambda fleet: serve_stdio(fleet, policy, stdio))


@click.command("open")
@click.argument("pattern")
@options.inventory_option
@options.json_option
@options.concurrency_option
@options.timeout_option
@click.option("--perceive", is_flag=True, hidden=True, expose_value=False)  # As dvv takes these.
@click.option("--slot", type=click.IntRange(0, 0), hidden=True, expose_value=False)
def open_hosts(
    pattern: str, inventories: tuple[str, ...], as_json: bool, concurrency: int, timeout: float
) -> None:
    """Connect, and stay connected for the commands that follow.

    Starts `fleet serve` in the background if need be. That one ends when nothing is open.
    """
    from fleet.actions import Open
    from fleet.cli import session

    ended = session.call_in_server(
        inventories,
        pattern,
        lambda fleet: fleet.do(pattern, Open(), concurrency=concurrency, connect_within=timeout),
    )
    if not as_json:
        for host in ended.value.hosts.values():
            for step in host.steps:  # Drop each host's details, so that lines can fold.
                step.data = {"warnings": step.data["warnings"]} if "warnings" in step.data else {}
    session.print_and_exit(ended, as_json=as_json)


@click.command()
@click.argument("pattern")
@options.inventory_option
@options.json_option
def close(pattern: str, inventories: tuple[str, ...], as_json: bool) -> None:
    """Let go of hosts that `open` holds. RDP sessions stay logged on."""
    from fleet.cli import session
    from fleet.serve.daemon.closing import Close

    session.print_and_exit(
        session.call(inventories, lambda f: f.do(pattern, Close())), as_json=as_json
    )


@click.command()
@click.option("-i", "--inventory", multiple=True, hidden=True, expose_value=False)
@options.json_option
def limbs(as_json: bool) -> None:
    """List the connections that the running server has."""
    import asyncio

    from fleet.serve.daemon.client import list_limbs

    rows = asyncio.run(list_limbs(state_folder()))
    if as_json:
        output.print_json({"limbs": rows})
    elif not rows:
        output.say("Nothing is open.", err=True)
    else:
        output.print_table(
            ("HOST", "PROTOCOL", "ADDRESS", "STATE", "SIZE", "HELD", "LEASE", "RUN"),
            (
                (
                    *(row[name] for name in ("name", "protocol", "address", "state")),
                    "x".join(map(str, row["size"] or ())),
                    "yes" if row["held"] else "no",
                    row["lease"]["holder"],
                    row["run"],
                )
                for row in rows
            ),
        )


def serve_http(
    inventories: Sequence[str],
    *,
    port: int | None = None,
    host: str | None = None,
    names: Sequence[str] = (),
    token_files: Sequence[str] = (),
    metrics_token_files: Sequence[str] = (),
    wall_token_files: Sequence[str] | None = (),
    as_json: bool = False,
    recording: Recording | None = None,
    on_ready: Callable[[Site, int], None] = lambda site, port: None,
    **policy_given: Any,
) -> None:
    """Serve until Ctrl-C. If `wall_token_files` is None, there is no wall.

    `policy_given` has the values of `policy_options`.
    """
    from fleet.cli.session import run_until_signal
    from fleet.serve.daemon.foreground import serve_site
    from fleet.serve.daemon.tokens import load_tokens
    from fleet.serve.mcp.policy import policy_from_options
    from fleet.serve.web.site import Site
    from fleet.telemetry import prometheus

    inventory = options.load(inventories)
    files: dict[Role, Sequence[str]] = {"agent": token_files, "scraper": metrics_token_files}
    if wall_token_files is not None:
        files["person"] = wall_token_files
    tokens = load_tokens(state_folder(), files)
    kept_in = [token.source for token in tokens]
    policy = policy_from_options(inventory, inventories, token_files=kept_in, **policy_given)
    site = Site((host or "127.0.0.1").strip("[]"), port, tuple(names), tokens, policy, recording)

    def ready(at: int) -> None:
        _announce(site, at, as_json)
        on_ready(site, at)

    prometheus.enable()
    run_until_signal(inventory, lambda fleet: serve_site(fleet, site, ready))


def _announce(site: Site, port: int, as_json: bool) -> None:
    url = site.url(port)
    urls = {"url": url, "mcp": f"{url}/mcp", "metrics": f"{url}/metrics"}
    urls |= {"wall": f"{url}/"} if site.has_wall else {}
    for title, role in (("MCP", "agent"), ("Metrics", "scraper"), ("Wall", "person")):
        if title.lower() in urls and (role == "person" or not site.recording):
            sources = [token.source for token in site.tokens if token.role == role]
            where = f"token in {', '.join(sources)}" if sources else "any of these tokens"
            output.say(f"{title:8} {urls[title.lower()]}  ({where})", err=True)
    if sys.stderr.isatty():  # Print a token only to a terminal, and only if we generated it.
        for token in site.tokens:
            if token.role == "person" and token.generated:
                click.echo(f"Open     {url}/#token={token.value}", err=True)
    if not site.is_local:
        output.warn("this is plain HTTP. Put TLS in front of it, or tokens and screens show.")
    if as_json:
        tokens = [{"name": t.name, "role": t.role, "source": t.source} for t in site.tokens]
        click.echo(json.dumps({**urls, "port": port, "tokens": tokens}))


def _serve_in_background() -> None:
    from fleet.cli.session import run_until_signal
    from fleet.inventory.inventory import Inventory
    from fleet.serve.daemon.server import serving
    from fleet.telemetry import prometheus

    async def until_idle(fleet: Fleet) -> None:
        async with serving(fleet, _IDLE_SECONDS) as server:
            if server:
                await server.ending.wait()

    prometheus.enable()  # A later `fleet serve` may ask this process to serve /metrics.
    run_until_signal(Inventory({}), until_idle)


def _stop(*, as_json: bool) -> None:
    import asyncio

    from fleet.serve.daemon.background import end_server

    stopped = asyncio.run(end_server(state_folder()))
    said = "The server has ended." if stopped else "No server was running."
    output.show({"stopped": stopped}, said, as_json=as_json)
