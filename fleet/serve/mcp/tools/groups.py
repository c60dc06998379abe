"""Groups of limbs, and one action on all of a group at once."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field, WithJsonSchema, model_validator

from fleet.errors import FleetError, bad_request, did_you_mean
from fleet.inventory.host import Host
from fleet.inventory.ranges import has_range
from fleet.serve.mcp.agent import Agent, NamedLook
from fleet.serve.mcp.hints import explained
from fleet.serve.mcp.pictures import Framing, fenced_against, glance, show_looks
from fleet.serve.mcp.reply import Reply, of_many, row_of
from fleet.serve.mcp.tools import desktop, limbs, shell
from fleet.serve.mcp.tools.base import LimbTool, Member, Row, Tool, member_of

_ACTIONS: dict[str, type[LimbTool | desktop.Screen]] = {
    "screen": desktop.Screen,
    "click": desktop.Click,
    "type": desktop.Type,
    "key": desktop.Key,
    "wait": desktop.Wait,
    "read": desktop.Read,
    "clipboard": desktop.Clipboard,
    "ui": desktop.Ui,
    "run": shell.Run,
    "files": shell.Files,
    "term": shell.TermSend,
    "term_send": shell.TermSend,
    "term_read": shell.TermRead,
    "status": limbs.Status,
    "signals": limbs.Signals,
    "control": limbs.Control,
    "reconnect": limbs.Reconnect,
}


def _listing(agent: Agent, group_id: str) -> dict[str, Any]:
    members = [
        {
            "index": at,
            "limbId": name,
            "state": agent.limbs[name].grip.limb.state if name in agent.limbs else "closed",
        }
        for at, name in enumerate(agent.groups[group_id])
    ]
    return {"groupId": group_id, "members": members}


class _Adding(Tool):
    effect = "connects"

    host_ids: Annotated[list[str], Field(min_length=1)] | None = None
    """Hosts from dvv_hosts."""
    pattern: str | None = None
    """Instead of hostIds: hosts, groups and globs, comma separated."""
    perceive: bool = True
    """Has no effect: every desktop can be looked at."""
    atomic: bool = False
    """Add none unless all open."""

    @model_validator(mode="after")
    def _one_choice(self) -> Self:
        if (self.host_ids is None) == (self.pattern is None):
            raise ValueError("needs exactly one of hostIds and pattern")
        return self

    def _hosts(self, agent: Agent) -> list[Host]:
        if self.pattern is not None:
            return agent.fleet.hosts(self.pattern)
        return [agent.host(name) for name in dict.fromkeys(self.host_ids or ())]

    async def _add(self, agent: Agent, group_id: str | None) -> Reply:
        hosts = self._hosts(agent)
        try:
            results = await agent.open(hosts)
            failed = [row_of(name, each, self.tool) for name, each in results.items() if each.error]
            if failed and (self.atomic or len(failed) == len(hosts)):
                first = failed[0]
                message = f"{len(failed)} of {len(hosts)} did not open, so none was added. "
                message += f"{first['limbId']}: {first['error']['message']}"
                document = {**first["error"], "message": message, "failed": failed}
                return Reply(document, is_error=True, untrusted=True)
            if group_id is None:
                agent.groups[group_id := agent.new_id("group")] = []
            members = agent.group(group_id)
            present = set(members)
            members += [n for n, each in results.items() if not each.error and n not in present]
        finally:
            await agent.close_unwanted(host.name for host in hosts)
        return Reply({**_listing(agent, group_id), "failed": failed}, untrusted=bool(failed))


class GroupOpen(_Adding):
    """Connect to many hosts at once, hundreds if need be, for dvv_group_run.

    Those that do not open are listed under `failed`, and the rest are the group.
    """

    tool = "dvv_group_open"

    async def call(self, agent: Agent) -> Reply:
        return await self._add(agent, None)


class GroupGrow(_Adding):
    """Open more hosts and add them to the end of a group."""

    tool = "dvv_group_grow"

    group_id: str
    """From dvv_group_open."""

    async def call(self, agent: Agent) -> Reply:
        agent.group(self.group_id)
        return await self._add(agent, self.group_id)


class GroupList(Tool):
    """List your groups, or one group's members with their indexes and states."""

    tool = "dvv_group_list"
    effect = "reads"

    group_id: str | None = None
    """The group whose members to list."""

    async def call(self, agent: Agent) -> Reply:
        if self.group_id is not None:
            agent.group(self.group_id)
            return Reply(_listing(agent, self.group_id))
        groups = [{"groupId": key, "count": len(names)} for key, names in agent.groups.items()]
        return Reply({"groups": groups})


class GroupShrink(Tool):
    """Take the newest members out of a group, and close those that you have no other use of."""

    tool = "dvv_group_shrink"
    effect = "connects"

    group_id: str
    """From dvv_group_open."""
    n: Annotated[int, Field(ge=1)]
    """How many."""

    async def call(self, agent: Agent) -> Reply:
        members = agent.group(self.group_id)
        if self.n > len(members):
            raise bad_request(
                f"the group has only {len(members)} members.",
                "Call dvv_group_shrink with fewer, or dvv_group_close.",
            )
        leaving = members[-self.n :]
        limbs.refuse_if_planned_on(agent, leaving)
        del members[-self.n :]
        listing = _listing(agent, self.group_id)
        await agent.close_unwanted(leaving)
        return Reply(listing)


class GroupClose(Tool):
    """Forget a group, and close the members that you have no other use of."""

    tool = "dvv_group_close"
    effect = "connects"

    group_id: str
    """From dvv_group_open."""

    async def call(self, agent: Agent) -> Reply:
        limbs.refuse_if_planned_on(agent, agent.group(self.group_id))
        await agent.close_unwanted(agent.groups.pop(self.group_id))
        return Reply({"groupId": self.group_id, "state": "closed"})


class Choosing(Tool):
    look_id: str | None = None
    """Only the members of this look. It lasts until your next group `screen`."""
    members: Annotated[list[Member], Field(min_length=1)] | None = None
    """Only these: indexes, limbIds, or ranges such as fin-[001:020]."""

    def chosen(self, agent: Agent, group_id: str) -> tuple[list[str], NamedLook | None]:
        group = agent.group(group_id)
        if self.look_id is not None and self.members is not None:
            raise bad_request("`lookId` and `members` exclude each other.")
        if self.look_id is None:
            named = (name for each in self.members or () for name in _spelt_out(agent, each))
            names = list(dict.fromkeys(member_of(group, each) for each in named)) or list(group)
            if not names:
                raise bad_request("the group has no members.", "Call dvv_group_grow.")
            return names, None
        look = agent.looks.get(self.look_id)
        if not (names := [name for name in group if look and name in look.members]):
            raise bad_request(
                f"{self.look_id!r} is not among this group's latest looks.",
                "Call dvv_group_run with `screen` for new ones.",
            )
        return names, look


def _spelt_out(agent: Agent, member: int | str) -> list[int | str]:
    if isinstance(member, str) and has_range(member):
        return [host.name for host in agent.fleet.hosts(member)]
    return [member]


class GroupRun(Choosing):
    """Perform one action on all of a group at once. Each member succeeds or fails by itself.

    `screen` sorts the members into looks, and gives one picture for each: the largest look and the
    7 rarest. Ask for another by its lookId. Pink boxes (`regions`) mark where members differ from
    the picture. Input goes only to members that still match their picture at the target.
    """

    tool = "dvv_group_run"

    group_id: str
    """From dvv_group_open."""
    action: Annotated[str, WithJsonSchema({"type": "string", "enum": list(_ACTIONS)})]
    """As the tool of that name. read gives the text on each screen, or in its `region`."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """That tool's arguments, without limbId and generation."""

    async def call(self, agent: Agent) -> Reply:
        tool = self._tool()
        names, look = self.chosen(agent, self.group_id)
        if isinstance(tool, desktop.Screen):
            rows, looks, pictures = await self._screen(agent, names, tool.framing)
            return replace(of_many(rows, groupId=self.group_id, looks=looks), pictures=pictures)
        with agent.releasing_if_cancelled([] if tool.effect == "reads" else names):
            with fenced_against(agent, look):
                rows = await tool.on(agent, names)
            reply = of_many(rows, untrusted=tool.relays, groupId=self.group_id)
            if tool.framing:
                # What a person does after taking over is theirs.
                names = [row["limbId"] for row in rows if row["status"] != "yielded"]
                await self._add_looks(reply, agent, names, tool.framing)
        return reply

    async def _add_looks(
        self, reply: Reply, agent: Agent, names: list[str], framing: Framing
    ) -> None:
        try:
            rows, looks, reply.pictures = await self._screen(agent, names, framing)
        except FleetError as error:  # What was done must be told all the same.
            reply.document["lookError"] = explained(error, self.tool)
            return
        reply.document["looks"] = looks
        if unseen := [row for row in rows if row["error"]]:
            reply.document["lookErrors"] = unseen

    def _tool(self) -> LimbTool | desktop.Screen:
        if (kind := _ACTIONS.get(self.action.removeprefix("dvv_"))) is None:
            raise bad_request(
                f"there is no action {self.action!r}.{did_you_mean(self.action, _ACTIONS)}",
                f"The actions are {', '.join(_ACTIONS)}.",
            )
        tool = kind.of(self.arguments)
        if own := tool.model_fields_set & {"limb_id", "group_id", "member", "generation"}:
            name = kind.model_fields[min(own)].alias
            raise bad_request(
                f"`{name}` is for one limb, and has no place in `arguments`.",
                "Choose members with `lookId` or `members`, and call dvv_group_run again.",
            )
        if tool.framing and tool.framing.damage_only:
            raise bad_request("damage-crop is for one limb.", "Use `region`, or dvv_screen.")
        return tool

    async def _screen(
        self, agent: Agent, names: list[str], framing: Framing
    ) -> tuple[list[Row], list[dict[str, Any]], list[bytes]]:
        results, frames = await glance(agent, names, framing)
        if self.look_id is None and self.members is None:
            agent.looks.clear()
        looks, pictures = await show_looks(agent, frames, framing)
        for name in (agent.limbs.keys() & names) - frames.keys():
            agent.limbs[name].forget_screen()
        return [row_of(name, each, self.tool) for name, each in results.items()], looks, pictures
