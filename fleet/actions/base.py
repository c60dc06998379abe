"""What every action has."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from fleet.actions.conditions.condition import Condition
from fleet.actions.model import Accepts, Declared, default
from fleet.actions.paths import Paths
from fleet.actions.targets.settings import Placed, files_of
from fleet.documents.fields import Duration, Text
from fleet.inventory.host import Capability
from fleet.limb.context import ActionContext


class Action(Declared):
    """One thing to do on one machine. Other code asks its traits, and never tests for a verb."""

    verb: ClassVar[str]
    """Its name in playbooks, on the command line and in results."""
    is_step: ClassVar[bool] = True
    """Whether playbooks and the command line offer it."""
    short: ClassVar[tuple[str, ...]] = ()
    """The fields that the short form fills, and the command line takes as arguments."""
    other_short: ClassVar[tuple[str, ...]] = ()
    """Fields that `from_short` may fill instead."""
    more_arguments: ClassVar[tuple[str, ...]] = ()
    """Further fields that the command line takes as arguments."""
    joins_arguments: ClassVar[bool] = False
    """Whether all its words on the command line make one value."""
    command_defaults: ClassVar[tuple[tuple[str, Any], ...]] = ()
    """Fields that have another default on the command line."""
    output_field: ClassVar[str | None] = None
    """The one field of its data that the command line prints. By default it prints them all."""
    uses_screen: ClassVar[bool] = False
    uses_shell: ClassVar[bool] = False
    uses_terminal: ClassVar[bool] = False
    may_change_machine: ClassVar[bool] = False
    """Whether it changes the machine with some settings. A playbook then takes the lease first."""
    is_input: ClassVar[bool] = False
    """Whether it sends keys or pointer events, which the fence guards."""
    echoes: ClassVar[bool] = False
    """Whether the screen normally shows the text that it sends."""
    verifies_itself: ClassVar[bool] = False
    """Whether it checks its own effect, and so needs no `expect`."""
    repeatable: ClassVar[bool] = False
    """Whether doing it again from its start is harmless, so that a resume may."""
    stops_between_keys: ClassVar[bool] = False
    """Whether a stop ends its typing. A resume repeats it, or else sends the remaining keys."""
    target_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that make it find its target on the screen before it sends input."""

    name: Text | None = None
    """What results call this step."""
    expect: Accepts[Condition | None, Mapping[str, Any] | str] = default(None)
    """What must be seen afterwards for the action to count as verified."""
    timeout: Accepts[Annotated[Duration, Field(gt=0)], str] = default(30.0)
    """How long the action and its `expect` may take, once connected."""
    settle: Accepts[Duration, str] = default(0.2)
    """How long the screen must be still to count as settled. Given with a condition, that must
    hold on the settled screen too."""
    fence: bool = True
    """Whether input is refused when the screen has changed since the last look."""

    @classmethod
    def from_short(cls, value: Any) -> dict[str, Any]:
        """The fields that a step's short form stands for."""
        if len(cls.short) == 1:
            return {cls.short[0]: value}
        if cls.short and isinstance(value, list) and len(value) == len(cls.short):
            return dict(zip(cls.short, value, strict=True))
        form = f"[{', '.join(cls.short)}] or " if cls.short else ""
        raise ValueError(f"takes {form}a mapping of settings")

    @classmethod
    def output(cls, data: dict[str, Any], *, failed: bool) -> str | None:
        """What the command line prints of a result's data. With None, it lists the fields."""
        if cls.output_field:
            return str(data.get(cls.output_field) or "")
        return "" if failed or cls.is_input else None

    @property
    def label(self) -> str:
        return self.name or f"{self.verb} {self.detail()}".strip()

    @property
    def changes_machine(self) -> bool:
        """Whether it changes the machine with these settings, and so needs the lease."""
        return self.may_change_machine or self.is_input

    @property
    def only_pauses(self) -> bool:
        """Whether it just lets time pass, and looks at nothing."""
        return False

    def may_repeat_after(self, data: dict[str, Any]) -> bool:
        """Whether `retries` may repeat it after it was sent, and failed with this data."""
        return False

    def found_nothing(self, data: dict[str, Any]) -> bool:
        """Whether it did nothing, because its optional target was not there."""
        return data.get("found", True) is None

    @property
    def opens_screen(self) -> bool:
        return self.uses_screen or any(each.watches_screen for each in self.conditions())

    def needs(self) -> set[Capability]:
        """The capabilities for the action itself. Conditions add their own."""
        return set()

    def detail(self) -> str:
        """For the step's name and the audit trail. Never text that is typed."""
        return ""

    def conditions(self) -> Iterator[Condition]:
        if self.expect:
            yield from self.expect.leaves()

    def images(self) -> list[str]:
        return [
            file for each in self.conditions() for file in files_of(each.image or each.image_gone)
        ]

    def texts(self) -> list[str]:
        """The texts that it must be able to read on the screen."""
        texts = [getattr(self, name) for name in ("text", "field") if name in self.target_fields]
        for each in self.conditions():
            texts += [each.text, each.text_gone, *each.anchors.values()]
        if isinstance(self, Placed):
            texts += self.anchors.values()
        return [text for text in texts if text]

    def located(self, paths: Paths) -> Self:
        """The same action, with its paths on the controller checked and made absolute."""
        expect = self.expect and self.expect.with_images_located(paths)
        return self if expect is self.expect else self.model_copy(update={"expect": expect})

    def for_one_of_many(self, host: str) -> Self:
        """The action for one host of a group, such that hosts do not write the same file."""
        return self

    def check(self) -> None:
        """Raise for what is sure to fail on any machine, before one is touched."""
        # Any reader knows ASCII, and asking about the rest loads a model.
        if unusual := [text for text in self.texts() if not text.isascii()]:
            from fleet.vision.languages import check_readable

            for text in unusual:
                check_readable(text)
        if images := self.images():
            from fleet.vision.template import check_template

            for image in images:
                check_template(Path(image))
        for each in self.conditions():
            if each.look:
                each.saved_look()

    @abstractmethod
    async def perform(self, context: ActionContext) -> None:
        """Do it, and put what there is to report in `context.data`."""


class InputAction(Action):
    """An action that sends keys or pointer events."""

    uses_screen = True
    is_input = True
    may_change_machine = True

    generation: int | None = None
    """The frame that this was planned on; by default, the last one seen."""

    def needs(self) -> set[Capability]:
        return {Capability.INPUT}
