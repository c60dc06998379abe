"""The report as one HTML file that loads nothing from the network."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from fleet.redact import printable
from fleet.report import findings
from fleet.report.account import BY_URGENCY, Account, Outcome, count_by_status
from fleet.report.causes import Cause, Failure, causes, examined, went_astray
from fleet.report.commands import advice, invocation_of
from fleet.report.details import details, excerpt, in_script
from fleet.report.differences import few_names, sentence
from fleet.report.elsewhere import Keeper
from fleet.report.film import Film
from fleet.report.folding import fold_names, ranges, shortened_names
from fleet.report.grid import duration, grid, timeline
from fleet.report.pictures import Gallery, Picture, SideBySide, data_uri, outlines
from fleet.report.ramp import loads
from fleet.report.script import asset, script, script_hash
from fleet.report.traces import Traces
from fleet.store.history import History
from fleet.store.journal import keeps_screens, screenshots
from fleet.vision.looks import needing_attention
from fleet.wording import counted

_PICTURES_PER_CAUSE = 4
_MOST_ITEMS_LISTED = 1000
_MOST_DIFFERENCES = 12


class Card(NamedTuple):
    """One cause, with its evidence."""

    cause: Cause
    hint: str
    astray: list[list[Failure]]
    side_by_side: SideBySide | None
    pictures: list[Picture]
    unseen: list[tuple[str, Keeper]]


def page(account: Account, history: History, workers: Sequence[History] = ()) -> bytes:
    shown = replace(
        account,
        hosts=[host.for_people() for host in account.hosts],
        other_hosts=[host.for_people() for host in account.other_hosts],
        items=[item.for_people() for item in account.items],
    )
    # On a thread of its own, as this one may be running an event loop already.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, _page(shown, history, workers)).result()


async def _page(account: Account, history: History, workers: Sequence[History]) -> bytes:
    hosts = sorted(account.hosts, key=lambda host: BY_URGENCY.index(host.status))
    started = sorted((host for host in account.hosts if host.started), key=lambda h: h.started or 0)
    items = sorted(account.items, key=lambda item: BY_URGENCY.index(item.status))
    gallery = Gallery(history, account.row.id, workers)
    invocation = invocation_of(history, account.row.id)

    def runnable(text: str, *names: str) -> str:
        return invocation.completed(text, account.row.id, names)

    with gallery.traces() as traces:
        failures = await examined(account, traces)
        found = causes(failures)
        film = _film(gallery, traces, hosts, found)
    cards = []
    for cause in found:
        names = dict.fromkeys(each.host.name for each in cause.failures)
        cards.append(_card(cause, runnable(cause.first.error.hint, *names), gallery))
    by_worker: dict[str, list[str]] = {}
    for host in account.hosts:
        if keeper := gallery.elsewhere.get(host.name):
            by_worker.setdefault(keeper.worker, []).append(host.name)
    looks = await gallery.looks([host.name for host in account.hosts])
    differences = needing_attention([look for look, _ in looks])
    values = {
        "account": account,
        "run": account.row,
        "verdict": findings.verdict(account),
        "counts": count_by_status(host.status for host in hosts),
        "cards": cards,
        "astray": went_astray(failures),
        "runnable": runnable,
        "invocation": invocation,
        "advice": advice(account.left, invocation.play) if account.left else "",
        "short": shortened_names([host.name for host in hosts]),
        "hosts": hosts,
        "number_of": {host.name: at for at, host in enumerate(hosts)},
        "status_of": {host.name: host.status for host in hosts},
        "grid": grid(hosts, playbook=account.row.kind in ("play", "shard")),
        "started": started,
        "timeline": timeline(account, started),
        "items": items[:_MOST_ITEMS_LISTED],
        "first_steps": {
            (host.name, step.item): number
            for host in (hosts if items else ())
            for number, step in reversed(list(enumerate(host.steps, 1)))
        },
        "measures": findings.measures(hosts),
        "loads": loads(account.hosts),
        "looks": looks,
        "differences": differences[:_MOST_DIFFERENCES],
        "more_differences": len(differences[_MOST_DIFFERENCES:]),
        "elsewhere": by_worker,
        "keeps_screens": keeps_screens(),
        "details": Markup(
            details(
                hosts,
                account.row.started,
                lambda host: runnable(host.error.hint if host.error else "", host.name),
            )
        ),
        "film": Markup(in_script(film)),
        "style": Markup(asset("page.css")),
        "script": Markup(script()),
        "script_hash": Markup(script_hash()),
    }
    return _environment().from_string(asset("page.html")).render(values).encode()


def _card(cause: Cause, hint: str, gallery: Gallery) -> Card:
    outcomes, astray = [each.outcome for each in cause.failures], went_astray(cause.failures)
    compared = astray[0][0].astray if astray else None
    side_by_side = gallery.side_by_side(compared) if compared else None
    pictures = gallery.at_failure(outcomes, _PICTURES_PER_CAUSE)
    unseen = gallery.failures_elsewhere(outcomes)[:_PICTURES_PER_CAUSE]
    return Card(cause, hint, astray, side_by_side, pictures, unseen)


def _film(gallery: Gallery, traces: Traces, hosts: list[Outcome], found: list[Cause]) -> object:
    """Room may run out, so one failure of each cause comes first, and the other failures next."""
    film = Film(traces, hosts)
    for failure in [cause.first for cause in found] + [f for c in found for f in c.failures[1:]]:
        if film.has_room:
            film.add_failure(failure)
    for host in hosts:
        if film.has_room and (host.error or screenshots() == "all"):
            film.add_host(host, gallery.last_screen)
    return film.document()


def _environment() -> Environment:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        duration=duration,
        counted=counted,
        folded=fold_names,
        ranges=ranges,
        spread=_spread,
        excerpt=excerpt,
        by_status=count_by_status,
        moment=_moment,
        prose=_prose,
        sentence=sentence,
        few_names=few_names,
        outlines=outlines,
        data_uri=data_uri,
    )
    return environment


def _as_text(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str) -> Markup:
    """Show text between backticks as code, because hints write commands that way."""
    parts = enumerate(re.split("`([^`]+)`", printable(text)))
    return Markup().join(Markup("<code>%s</code>") % part if at % 2 else part for at, part in parts)


def _spread(values: list[float]) -> list[int]:
    """The places of rising values on a scale of 300 pixels."""
    return sorted({round(300 * each / (values[-1] or 1)) for each in values})


def _moment(unix: float) -> str:
    return datetime.fromtimestamp(unix).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
