"""What `wait` and `expect` wait for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from fleet.actions.conditions.elements import ShownElement
from fleet.actions.model import Accepts, Words, default, shortened
from fleet.actions.named_looks import load_look, saved_files
from fleet.actions.paths import Paths
from fleet.actions.targets.settings import (
    GivenImages,
    Images,
    Placed,
    describe_images,
    located_images,
)

if TYPE_CHECKING:
    from fleet.vision.named.files import SavedLook

Until = Literal["screen-changed", "screen-stable", "connected", "disconnected"]

_ON_THE_SCREEN = {
    "text",
    "text_gone",
    "image",
    "image_gone",
    "look",
    "screen-changed",
    "screen-stable",
}


class Condition(Placed):
    """Exactly one thing to wait for."""

    KINDS: ClassVar[tuple[str, ...]] = (
        "text", "text_gone", "image", "image_gone", "element", "look", "until", "any",
    )  # fmt: skip

    text: Words | None = None
    """This text is on the screen."""
    text_gone: Words | None = None
    """This text is not on the screen."""
    image: Accepts[Images | None, GivenImages] = default(None)
    """This picture is on the screen. A list or a folder gives alternatives."""
    image_gone: Accepts[Images | None, GivenImages] = default(None)
    """This picture is not on the screen, nor any other of a list or a folder."""
    element: Accepts[ShownElement | None, Mapping[str, Any] | str] = default(None)
    """This element is showing: any of `{name, label, role, id, class}`, `window` and `value`."""
    look: Words | None = None
    """The screen has this look, which `fleet looks --save` made, and is not frozen."""
    until: Until | None = None
    """A state of the screen or the link. Clocks and carets are no change."""
    any: Annotated[dict[str, Condition], Field(min_length=1)] | None = None
    """The first of several named conditions to hold. Its name is `data.matched`."""

    @model_validator(mode="before")
    @classmethod
    def _long_form(cls, value: Any) -> Any:
        return {"until": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in self.KINDS) != 1:
            raise ValueError(f"needs exactly one of {', '.join(self.KINDS)}")
        if self.exact and not (self.text or self.text_gone):
            raise ValueError("takes `exact` only with text or text_gone")
        if self.anchors and not (self.text or self.text_gone or self.image or self.image_gone):
            raise ValueError(f"takes `{next(iter(self.anchors))}` only with a text or an image")
        return self

    @property
    def kind(self) -> str:
        return self.until or next(kind for kind in self.KINDS if getattr(self, kind) is not None)

    @property
    def watches_screen(self) -> bool:
        if self.any:
            return any(leaf.watches_screen for leaf in self.any.values())
        return self.kind in _ON_THE_SCREEN

    @property
    def watches_elements(self) -> bool:
        return any(leaf.element for leaf in self.leaves())

    def leaves(self) -> Iterator[Condition]:
        if self.any is None:
            yield self
        for each in (self.any or {}).values():
            yield from each.leaves()

    def wanted(self) -> str:
        """In words, for names and errors."""
        if self.any:
            return " or ".join(each.wanted() for each in self.any.values())
        if self.element:
            return self.element.wanted()
        if self.look:
            return f"the look {shortened(self.look)}"
        if words := self.text or self.text_gone:
            return self.with_place(f'"{shortened(words)}"' + (" gone" if self.text_gone else ""))
        if images := self.image or self.image_gone:
            return self.with_place(describe_images(images) + (" gone" if self.image_gone else ""))
        return self.kind

    def with_images_located(self, paths: Paths) -> Self:
        update: dict[str, Any] = {
            kind: located_images(images, paths)
            for kind in ("image", "image_gone")
            if (images := getattr(self, kind))
        }
        if self.any:
            update["any"] = {
                name: each.with_images_located(paths) for name, each in self.any.items()
            }
        if self.look:
            located = self.model_copy()
            vars(located)["look_files"] = saved_files(paths)
            return located
        return self.model_copy(update=update) if update else self

    @cached_property
    def look_files(self) -> Mapping[str, Path]:
        """The files of all saved looks, once a condition with `look` is located."""
        return {}

    def saved_look(self) -> SavedLook:
        return load_look(self.look or "", self.look_files)
