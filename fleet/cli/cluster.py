"""The options that say how to reach a cluster."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from fleet.cli import options
from fleet.cluster.settings import ClusterSettings, require_temporal
from fleet.documents.text import read_text
from fleet.errors import bad_request
from fleet.redact import Secret

API_KEY_VARIABLE = "FLEET_CLUSTER_API_KEY"

connection_options = options.together(
    click.option("--cluster", metavar="ADDRESS", help="The Temporal server, as HOST:PORT."),
    click.option("--namespace", metavar="NAME", help="Its namespace. Default: default."),
    click.option("--tls", is_flag=True, help="Reach it over TLS, trusting the system's CAs."),
    click.option("--tls-ca", metavar="FILE", help="Trust this CA instead."),
    click.option("--tls-cert", metavar="FILE", help="A client certificate."),
    click.option("--tls-key", metavar="FILE", help="The client certificate's key."),
    click.option("--tls-server-name", metavar="NAME", help="The name in the server's certificate."),
    click.option("--api-key-file", metavar="FILE", help=f"An API key. Or set {API_KEY_VARIABLE}."),
)
# A command takes these as `**given`, and hands that to `cluster_settings`.
cluster_options = options.together(
    connection_options,
    click.option(
        "--site-wait", metavar="DURATION", help="How long a site may have no worker. Default: 60s."
    ),
    click.option(
        "--worker-timeout",
        metavar="DURATION",
        help="The silence after which a worker is lost. Default: 30s.",
    ),
)


def cluster_settings(given: Mapping[str, Any]) -> ClusterSettings | None:
    """Return None without `--cluster`. `given` must hold only the values of `cluster_options`."""
    if given.get("cluster") is None:
        if stray := [name.replace("_", "-") for name, value in given.items() if value]:
            raise bad_request(f"--{stray[0]} needs --cluster.", "Add --cluster HOST:PORT.")
        return None
    require_temporal("--cluster")
    key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if (file := given.get("api_key_file")) and not (key := read_text(file).strip()):
        raise bad_request(f"{file}: it is empty.", "Put the API key there.")
    chosen: dict[str, Any] = {
        name: Path(path) for name in ("ca", "cert", "key") if (path := given.get(f"tls_{name}"))
    }
    for name in ("site_wait", "worker_timeout"):
        if given.get(name) is not None:
            chosen[name] = options.seconds(given[name])
    return ClusterSettings(
        given["cluster"],
        given.get("namespace") or "default",
        tls=bool(given.get("tls")),
        server_name=given.get("tls_server_name"),
        api_key=Secret(key) if key else None,
        **chosen,
    )
