"""What tools have in common: a schema, a way to name a limb, and a picture after acting."""

from __future__ import annotations

import inspect
from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from mcp import types
from pydantic import BeforeValidator, ConfigDict, Field, StrictInt, WithJsonSchema
from pydantic.alias_generators import to_camel
from pydantic.json_schema import SkipJsonSchema

from fleet.actions import Action
from fleet.actions.model import Declared, Region, shortened
from fleet.documents.validation import validate
from fleet.errors import Code, bad_request
from fleet.inventory.host import Capability
from fleet.serve.mcp import deskvnc, schemas
from fleet.serve.mcp.agent import Agent, NamedLook
from fleet.serve.mcp.hints import explained
from fleet.serve.mcp.pictures import PictureOptions, capture, show_one
from fleet.serve.mcp.reply import Reply, of_one, row_of

Row = dict[str, Any]

_BOX = schemas.object_with(dict.fromkeys("xywh", schemas.INTEGER))
Box = Annotated[Region, WithJsonSchema({**_BOX, "required": list("xywh")})]
Scale = Annotated[float, Field(gt=0, le=4)]
Milliseconds = Annotated[float, Field(ge=0, le=86_400_000)]
TextOrObject = str | dict[str, Any]
Expect = Annotated[
    TextOrObject,
    BeforeValidator(lambda given: deskvnc.condition(schemas.from_json(given))),
    schemas.object_of("text", "text_gone", "until"),
]
Member = StrictInt | str


class Tool(Declared):
    model_config = ConfigDict(alias_generator=to_camel)

    tool: ClassVar[str]
    effect: ClassVar[Literal["reads", "connects", "changes"]] = "changes"
    """`reads` changes nothing, and `connects` changes only a connection or a lease."""
    needs: ClassVar[tuple[Capability, ...]] = ()
    """It is listed only if the policy allows one of these."""
    unlisted: ClassVar[tuple[str, ...]] = ()
    """Arguments that it takes, but that are too rare to be worth their tokens in the list."""

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> Self:
        # A template's value may be null. Anywhere else, null is a key that was meant to be absent.
        given = {
            name: value if name in ("vars", "steps") else schemas.without_nulls(value)
            for name, value in arguments.items()
            if value is not None
        }
        return validate(cls, given, place=None, what=cls.tool)

    @classmethod
    def is_offered(cls, allow: Collection[Capability]) -> bool:
        return not cls.needs or any(each in allow for each in cls.needs)

    @classmethod
    def schema_for(cls, allow: Collection[Capability]) -> schemas.Schema:
        whole = cls.model_json_schema()
        unlisted = {cls.model_fields[name].alias for name in cls.unlisted}
        required = whole.get("required", [])
        names = sorted(whole["properties"], key=lambda name: name not in required)
        schema = schemas.object_with(
            {
                name: schemas.plain(whole["properties"][name], required=name in required)
                for name in names
                if name not in unlisted
            }
        )
        return {**schema, "required": required} if required else schema

    @classmethod
    def described(cls, allow: Collection[Capability]) -> types.Tool:
        hints = types.ToolAnnotations(
            read_only_hint=cls.effect == "reads",
            destructive_hint=None if cls.effect == "reads" else cls.effect == "changes",
        )
        return types.Tool(
            name=cls.tool,
            description=" ".join(inspect.cleandoc(cls.__doc__ or "").split()),
            input_schema=cls.schema_for(allow),
            annotations=hints,
        )

    @abstractmethod
    async def call(self, agent: Agent) -> Reply: ...


class LimbChoice(Tool):
    limb_id: str | None = None
    """The host's name. Optional while one limb is open."""
    group_id: str | None = None
    member: Annotated[Member, WithJsonSchema(schemas.STRING)] | None = None
    """With groupId, instead of limbId: an index from 0, or a name."""

    def limb(self, agent: Agent) -> str:
        if self.group_id is None and self.member is None:
            if self.limb_id is not None:
                return agent.host(self.limb_id).name
            if len(agent.limbs) == 1:
                return next(iter(agent.limbs))
            raise bad_request(
                f"{self.tool} needs `limbId`, as {len(agent.limbs)} limbs are open.",
                "Call dvv_limbs for those that are open, or dvv_open.",
            )
        if self.limb_id is not None or self.group_id is None or self.member is None:
            raise bad_request(
                f"{self.tool} takes `limbId`, or else `groupId` with `member`.",
                "To act on a whole group, call dvv_group_run.",
            )
        return member_of(agent.group(self.group_id), self.member)


def member_of(members: list[str], member: int | str) -> str:
    if isinstance(member, str) and member in members:
        return member
    digits = str(member)
    if digits.isdecimal() and len(digits) < 9 and int(digits) < len(members):
        return members[int(digits)]
    raise bad_request(
        f"{member!r} is none of the group's {len(members)} members.",
        "Call dvv_group_list for their indexes and limbIds.",
    )


class LimbTool(LimbChoice):
    """A tool that performs one action, on a limb or through dvv_group_run."""

    returns_machine_text: ClassVar[bool] = False
    """Whether its data holds a machine's text."""
    is_fenced: ClassVar[bool] = False
    performs: ClassVar[type[Action]]
    """Its action, unless it has an `on` of its own."""

    async def on(self, agent: Agent, names: Sequence[str]) -> list[Row]:
        """Perform the action. Its fields are the arguments that the tool's own class declares."""
        fields = {name: getattr(self, name) for name in inspect.get_annotations(type(self))}
        return await self.perform(agent, names, self.performs, **fields)

    async def on_fenced(
        self, agent: Agent, names: Sequence[str], look: NamedLook | None = None
    ) -> list[Row]:
        """Call `on`, with input fenced against what the agent had been shown when it called."""
        with agent.fenced_against(look, names if self.is_fenced else ()):
            return await self.on(agent, names)

    @property
    def picture_options(self) -> PictureOptions | None:
        """The picture that the call asks for, if any."""
        return None

    async def perform(
        self, agent: Agent, names: Sequence[str], kind: type[Action], /, **fields: Any
    ) -> list[Row]:
        """Build an action of this kind, and perform it on these limbs."""
        results = await agent.perform(names, self.built(kind, **fields))
        return [row_of(name, result, self.tool) for name, result in results.items()]

    def built(self, kind: type[Action], **fields: Any) -> Action:
        """Build an action from these fields alone, so an agent cannot set `secret` or `fence`."""
        given = {name: value for name, value in fields.items() if value is not None}
        return validate(kind, given, place=None, what=self.tool)

    async def call(self, agent: Agent) -> Reply:
        name = self.limb(agent)
        with agent.releasing_if_cancelled([] if self.effect == "reads" else [name]):
            (row,) = await self.on_fenced(agent, [name])
            reply = of_one(row, untrusted=self.returns_machine_text)
            # After a refusal nothing has changed, or a person has taken the screen.
            if self.picture_options and reply.document.get("code") in (None, Code.NOT_VERIFIED):
                await add_picture(reply, agent, name, self.picture_options, self.tool)
        return reply


async def add_picture(
    reply: Reply, agent: Agent, name: str, picture_options: PictureOptions, tool: str
) -> None:
    """Add a picture to the reply. If that fails, the reply still says what was done."""
    results, frames = await capture(agent, [name], picture_options)
    if error := results[name].error:
        reply.document["lookError"] = explained(error, tool)
    elif frames:
        about, reply.pictures = await show_one(agent, name, frames[name], picture_options)
        reply.document |= about


class PictureAfter(Tool):
    look: bool = False
    """Also return the settled screen, at lookScale (0.5) or only lookRegion."""
    look_scale: Scale | None = None
    look_region: Box | None = None
    look_ms: SkipJsonSchema[Milliseconds | None] = None
    """The longest to wait for it to settle."""

    settles_itself: ClassVar[bool] = False

    @property
    def picture_options(self) -> PictureOptions | None:
        if not self.look:
            return None
        return PictureOptions(
            None if self.look_region else self.look_scale,
            self.look_region,
            usual_scale=1.0 if self.look_region else 0.5,
            settling=not self.settles_itself,
            longest_settling=None if self.look_ms is None else self.look_ms / 1000,
        )


class ActingTool(PictureAfter, LimbTool):
    reason: str | None = None
    """Why, for the audit trail."""
    expect: Expect | None = None
    """What must follow, or it is NOT_VERIFIED. until can be screen-changed."""
    timeout_ms: Annotated[Milliseconds, Field(gt=0)] | None = None

    def built(self, kind: type[Action], **fields: Any) -> Action:
        return super().built(
            kind,
            name=shortened(self.reason, 200) if self.reason else None,
            expect=self.expect,
            timeout=self.timeout_ms and self.timeout_ms / 1000,
            **fields,
        )
