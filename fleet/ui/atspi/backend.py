"""The AT-SPI back end."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from hashlib import sha256
from importlib.resources import files
from typing import Any, Self

from fleet.errors import Code, FleetError
from fleet.transport.base import Shell
from fleet.ui.atspi import objects, requests, scratch, session, walk
from fleet.ui.atspi.bus import SILENCE, Bus, Call, Failure, ask_daemon
from fleet.ui.atspi.objects import ask, get, method, refs, typed
from fleet.ui.atspi.session import Process, Session, display_number
from fleet.ui.atspi.windows import windows_of
from fleet.ui.backend import Answer, Change
from fleet.ui.tree import FIELDS, Listing, Node, Window

# These errors mean that the call reached no element.
_UNDELIVERED = ("UnknownObject", "ServiceUnknown", "NameHasNoOwner")
_LONGEST_MASK = 100_000
_NUMERIC = ("spin button", "slider", "progress bar")


class Atspi:
    name = "atspi"
    needs_proof = frozenset({"scroll", "scroll_into_view"})
    content_hash = sha256(files(__package__).joinpath("requests.py").read_bytes()).hexdigest()
    """Any edit to that file makes users prove their machines again."""

    def __init__(self, shell: Shell, bus: Bus, found: Session, display: str | None) -> None:
        # This back end is kept while the shell lives, so it must not keep the shell alive.
        self._shell: Shell = weakref.proxy(shell)
        self._bus = bus
        self._session = found
        self._display = display
        self._programs: dict[str, tuple[int, Process]] = {}

    @classmethod
    async def start(cls, shell: Shell, display: str | None) -> Self:
        return cls(shell, *await session.connect(shell, display), display)

    @property
    def closed(self) -> bool:
        return self._bus.closed

    async def windows(self) -> Listing:
        listed = await self._bus.call(method(objects.REGISTRY, "Accessible.GetChildren"))
        if isinstance(listed, Failure):
            self._bus.close()
            raise FleetError(Code.NOT_FOUND, f"the accessibility registry fails: {listed.name}")
        programs = await self._identify([each for each in refs(listed) if each])
        answers = await self._bus.call_all(
            [
                *(method(root, "Accessible.GetChildren") for root in programs),
                *(get(root, "Accessible.Name") for root in programs),
                *(get(root, "Application.ToolkitName") for root in programs),
            ]
        )
        listing = Listing([])
        for at, (root, (pid, process)) in enumerate(programs.items()):
            children, own_name, toolkit = answers[at :: len(programs)]
            names = tuple(filter(None, (*process.names, typed(own_name, "")))) or (f"pid {pid}",)
            windows = await windows_of(self._bus, root, children, typed(toolkit, ""), names, pid)
            if windows is None:
                listing.silent[root] = names[0]
            listing.windows.extend(windows or ())
        return listing

    async def walk(self, window: Window) -> Node | None:
        return await walk.walk(self._bus, window)

    async def values(self, nodes: Sequence[Node]) -> list[str | None]:
        asked = [node for node in nodes if node.role in FIELDS or node.role in _NUMERIC]
        questions = [[_value_call(node)] for node in asked]
        answers = await ask(self._bus, asked[0].window, questions) if asked else []
        held = {node: _as_text(answer) for node, [answer] in zip(asked, answers, strict=True)}
        for node in asked:
            # Qt gives no text for a password, not even its dots.
            if "password" in node.states and not held[node]:
                count = await self._bus.call(get(node.ref, "Text.CharacterCount"))
                held[node] = "●" * min(typed(count, 0), _LONGEST_MASK)
        return [held.get(node) for node in nodes]

    async def position(self, node: Node, axis: str) -> float | None:
        if (found := await requests.scroll_range(self._bus, node, axis)) is None:
            return None
        _, least, greatest, present = found
        return (present - least) / (greatest - least) * 100

    async def stops(self, node: Node) -> list[float]:
        return await requests.stops(self._bus, node)

    async def change(self, node: Node, change: Change, sending: Callable[[], None]) -> Answer:
        call = await requests.request_for(self._bus, node, change)
        if not await self._is_as_read(node, call):
            return "stale"
        if call is None:
            return "unsupported"
        answer = await self._bus.call(call, sending)
        if answer == SILENCE:
            return "silent"
        if isinstance(answer, Failure) and answer.name in _UNDELIVERED:
            return "stale"
        return "done" if answer else "refused"

    def scratch(self, title: str) -> AbstractAsyncContextManager[None]:
        return scratch.scratch(self._shell, self._session, title)

    async def _is_as_read(self, node: Node, call: Call | None) -> bool:
        questions = [
            get(node.ref, "Accessible.Name"),
            method(node.ref, "Accessible.GetRole"),
            method(node.ref, "Accessible.GetState"),
        ]
        same: dict[Call, Any] = {}
        if node.labelled_by and node.label:
            same[get(node.labelled_by, "Accessible.Name")] = node.label
        if call and (chosen := requests.chosen_by(call, node)) and chosen.parent:
            place = method(chosen.parent.ref, "Accessible.GetChildAtIndex", "i", chosen.index)
            same[place] = tuple(chosen.ref.split(" "))
        [name, role, state], others = await ask(self._bus, node.window, [questions, list(same)])
        now = walk.states_of(state) | ({"password"} if role == objects.PASSWORD_TEXT else set())
        return (
            (name == node.name or bool(node.secret and not node.name))
            and others == list(same.values())
            and not (now ^ node.states) & {"enabled", "hidden", "password", "checked", "mixed"}
            and ("showing" in now or "showing" not in node.states)
        )

    async def _identify(self, roots: list[str]) -> dict[str, tuple[int, Process]]:
        """Ask the kernel about each program's process, as one bus may serve several displays."""
        known = {root: self._programs[root] for root in roots if root in self._programs}
        if new := [root for root in roots if root not in known]:
            calls = [ask_daemon("GetConnectionUnixProcessID", root.split()[0]) for root in new]
            pids = [typed(each, 0) for each in await self._bus.call_all(calls)]
            processes = await session.processes(self._shell, pids)
            for root, pid in zip(new, pids, strict=True):
                known[root] = pid, processes.get(pid, Process())
        self._programs = known
        ours = display_number(self._display or "")
        return {
            root: (pid, process)
            for root, (pid, process) in known.items()
            if not ours or display_number(process.display) in ("", ours)
        }


def _value_call(node: Node) -> Call:
    if node.role in _NUMERIC:
        return get(node.ref, "Value.CurrentValue")
    if node.role == "combo box":
        return get(node.ref, "Accessible.Name")
    return method(node.ref, "Text.GetText", "ii", 0, -1)


def _as_text(answer: Any) -> str | None:
    if isinstance(answer, float):
        return f"{answer:.15g}"
    return answer if isinstance(answer, str) else None
