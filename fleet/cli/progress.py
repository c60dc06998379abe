"""A run's progress on stderr: a live display on a terminal, plain lines in a pipe."""

from __future__ import annotations

import math
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fleet import events
from fleet.cli.output import one_line, say, warn
from fleet.cli.summary import COLOURS
from fleet.redact import scrub
from fleet.report.folding import fold_names
from fleet.results import Status, StepResult
from fleet.wording import counted

if TYPE_CHECKING:
    from rich.console import RenderableType

_ROWS = 12
_BAR = 30
_ROWS_LINE_SECONDS = 10.0


@contextmanager
def progress(*, steps: bool, folded: bool = False) -> Iterator[events.Listener]:
    if not sys.stderr.isatty():
        yield _FoldedLines() if folded else _Lines(steps)
        return
    from rich.console import Console
    from rich.live import Live

    display = _Display()
    console = Console(stderr=True)
    with Live(display, console=console, transient=True, redirect_stdout=False):
        yield display


class _Rows:
    """How many rows are done, and how long the rest will take at this run's pace."""

    def __init__(self) -> None:
        self.text = ""
        self._first: tuple[float, int] | None = None

    def update(self, event: events.ItemsDone) -> None:
        now = time.monotonic()
        began, done_before = self._first = self._first or (now, event.done)
        self.text = f"{event.done:,} of {event.total:,} rows done"
        if done_before < event.done < event.total:
            seconds = (now - began) / (event.done - done_before) * (event.total - event.done)
            left = f"{seconds / 60:.0f} min" if seconds > 90 else f"{math.ceil(seconds)} s"
            self.text += f", about {left} left"


class _Lines:
    def __init__(self, steps: bool) -> None:
        self._steps = steps
        self._rows = _Rows()
        self._rows_said = time.monotonic()

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Notice):
            warn(event.message)
        elif not self._steps:
            return
        elif isinstance(event, events.RunStarted):
            hosts = counted(len(event.hosts), "host", commas=False)
            say(f"{event.name}: {hosts}, run {event.run}", err=True)
        elif isinstance(event, events.ItemsDone):
            self._rows.update(event)
            if time.monotonic() - self._rows_said >= _ROWS_LINE_SECONDS:
                self._rows_said = time.monotonic()
                say(self._rows.text, err=True)
        elif isinstance(event, events.StepEnded):
            step = event.result
            say(one_line(f"{event.host}  {step.name}  {_outcome(step)}  {step.ms} ms"), err=True)
        elif isinstance(event, events.HostEnded):
            say(one_line(f"{event.host}  ended {event.result.status}"), err=True)


class _FoldedLines:
    """One line for each outcome of a step, once no host can still come to that step."""

    def __init__(self) -> None:
        self._running: set[str] = set()
        self._steps: dict[str, dict[str, str]] = {}

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Notice):
            warn(event.message)
        elif isinstance(event, events.RunStarted):
            self._running = set(event.hosts)
        elif isinstance(event, events.StepEnded):
            self._steps.setdefault(event.result.name, {})[event.host] = _outcome(event.result)
        elif isinstance(event, events.HostEnded):
            self._running.discard(event.host)
        for name, outcomes in list(self._steps.items()):
            if self._running - outcomes.keys():
                break
            for outcome in dict.fromkeys(self._steps.pop(name).values()):
                hosts = sorted(host for host, own in outcomes.items() if own == outcome)
                say(one_line(f"{name}: {outcome} on {fold_names(hosts)}"), err=True)


def _outcome(step: StepResult) -> str:
    return step.error.code if step.error else "verified" if step.verified else step.status


class _Display:
    """Events arrive on the loop's thread, and rich draws from its own."""

    def __init__(self) -> None:
        self._name = ""
        self._total = 0
        self._rows = _Rows()
        self._ended: Counter[Status] = Counter()
        self._doing: dict[str, tuple[str, float]] = {}
        self._trouble: list[tuple[str, Status, str]] = []

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Notice):
            print(f"warning: {one_line(scrub(event.message))}", file=sys.stderr)
        elif isinstance(event, events.RunStarted):
            self._name, self._total = event.name, len(event.hosts)
        elif isinstance(event, events.ItemsDone):
            self._rows.update(event)
        elif isinstance(event, events.HostStarted):
            self._doing[event.host] = "starting", time.monotonic()
        elif isinstance(event, events.StepStarted):
            self._doing[event.host] = event.name, time.monotonic()
        elif isinstance(event, events.HostEnded):
            self._doing.pop(event.host, None)
            self._ended[event.result.status] += 1
            if event.result.error and event.result.status is not Status.SKIPPED:
                self._trouble.append((event.host, event.result.status, event.result.error.code))

    def __rich__(self) -> RenderableType:
        from rich.console import Group
        from rich.table import Table
        from rich.text import Text

        ended, now = self._ended.copy(), time.monotonic()
        filled = _BAR * ended.total() // max(self._total, 1)
        head = Text.assemble(
            (one_line(self._name)[:40], "bold"),
            "  ",
            ("━" * filled, "cyan"),
            ("━" * (_BAR - filled), "bright_black"),
            f"  {ended.total()}/{self._total}",
            *((f"  {count} {status}", COLOURS[status]) for status, count in ended.items()),
        )
        table = Table.grid(padding=(0, 2))
        for _ in range(3):
            table.add_column(no_wrap=True, max_width=50)
        for host, status, code in self._trouble[-3:]:
            table.add_row(Text(one_line(host)), Text(code, COLOURS[status]), "")
        slowest = sorted(self._doing.copy().items(), key=lambda each: each[1][1])
        for host, (step, since) in slowest[:_ROWS]:
            table.add_row(Text(one_line(host)), Text(one_line(step)), f"{now - since:.0f} s")
        more = [Text(f"and {len(slowest) - _ROWS} more")] if len(slowest) > _ROWS else []
        rows = [Text(self._rows.text)] if self._rows.text else []
        return Group(head, *rows, table, *more)
