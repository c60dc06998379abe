"""`play_on_cluster`, in a module that can be imported without the extra `cluster`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from fleet.api import Fleet, PathLike
from fleet.cluster.settings import ClusterSettings, require_temporal
from fleet.playbook.request import PlayRequest
from fleet.results import RunResult
from fleet.scheduler.fanout import DEFAULT_CONCURRENCY


async def play_on_cluster(
    fleet: Fleet,
    playbook: PathLike,
    settings: ClusterSettings,
    *,
    limit: str | None = None,
    vars: Mapping[str, Any] | None = None,
    check: bool = False,
    concurrency: int = DEFAULT_CONCURRENCY,
    deadline: float | str | None = None,
    timeout: float | str | None = None,
    resume: str | None = None,
    failed: str | None = None,
) -> RunResult:
    """Like `Fleet.play`, but a cluster's workers do the steps."""
    require_temporal("play_on_cluster")
    from fleet.cluster.submit import cluster_executor  # It loads Temporal.

    request = PlayRequest(
        playbook, limit, vars or {}, check, concurrency, deadline, timeout, resume, failed
    )
    return await fleet.submit(request, partial(cluster_executor, settings))
