"""Makes pictures of screens for an agent, and records exactly what it was shown as seen."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import anyio

from fleet.actions import Action
from fleet.actions.model import Region, area_of
from fleet.actions.waiting import settled
from fleet.inventory.host import Capability
from fleet.limb.context import ActionContext
from fleet.limb.expected import expected_on
from fleet.limb.handle import LimbHandle
from fleet.screen import Frame, Rect
from fleet.screen.frame import pieces
from fleet.serve.mcp.agent import Agent, NamedLook, Results
from fleet.serve.mcp.client import CLIENT
from fleet.serve.mcp.minorities import described, find_minorities
from fleet.serve.mcp.open_limb import OpenLimb
from fleet.vision.looks import sort_looks
from fleet.vision.png import png, scaled_size

RAREST_SHOWN = 7
_DAMAGE_MARGIN = 16
_MOST_REGIONS_LISTED = 24
_MOST_MARKS = 150
# Model APIs shrink a larger picture, and do not tell the model by how much.
_LONGEST_SIDE, _MOST_PIXELS = 1568, 1_150_000


@dataclass(frozen=True, slots=True)
class PictureOptions:
    scale: float | None = None
    """The scale that the agent asked for."""
    region: tuple[int, int, int, int] | None = None
    usual_scale: float = 1.0
    """The scale otherwise. It is lowered for a model's client, which would shrink the picture."""
    damage_only: bool = False
    marks: bool = False
    settling: bool = False
    """Wait for the screen to react and come to rest first."""
    longest_settling: float | None = None


@dataclass(slots=True)
class _Picture:
    area: Rect
    scale: float
    is_fitted: bool
    """Whether fleet lowered its scale."""
    png: bytes = b""
    marks: dict[int, str] = field(default_factory=dict)
    unmarked: int = 0

    @property
    def image_space(self) -> dict[str, Any]:
        width, height = scaled_size(self.area, self.scale)
        return {
            "region": self.area._asdict(),
            "width": width,
            "height": height,
            "scale": self.scale,
        }

    def note_on(self, limb: OpenLimb) -> None:
        limb.crop_scale = self.scale if self.area.x or self.area.y else None
        limb.fitted_scale = self.scale if self.is_fitted else None


class Capture(Action):
    """Like `screen`, but the frame counts as seen only once the agent is given its picture."""

    verb = "screen"
    uses_screen = True

    region: Region | None = None
    settling: bool = False
    longest_settling: float | None = None

    def needs(self) -> set[Capability]:
        return {Capability.LOOK}

    async def perform(self, context: ActionContext) -> None:
        await context.desktop()
        if self.settling:
            with anyio.move_on_after(self.longest_settling):
                await settled(context, context.handle.seen_frame or context.frame(), self.settle)
        frame = context.frame()
        area_of(self.region, frame)
        context.data.update(generation=frame.generation, size=list(frame.size))


async def capture(
    agent: Agent, names: Sequence[str], picture_options: PictureOptions
) -> tuple[Results, dict[str, Frame]]:
    """Read each limb's screen. Returns all results, and the frames of those that succeeded."""
    frames: dict[LimbHandle, Frame] = {}

    def keep(handle: LimbHandle) -> None:
        if handle.limb.desktop:
            frames[handle] = handle.limb.desktop.screen.frame

    action = Capture(
        region=picture_options.region,
        settling=picture_options.settling,
        longest_settling=picture_options.longest_settling,
    )
    results = await agent.perform(names, action, on_ok=keep)
    return results, {
        name: frames[limb.handle]
        for name in names
        if (limb := agent.limbs.get(name)) and limb.handle in frames
    }


async def show_one(
    agent: Agent, name: str, frame: Frame, picture_options: PictureOptions
) -> tuple[dict[str, Any], list[bytes]]:
    """Describe and picture a limb's frame. A damage crop with no change gives no picture."""
    limb = agent.limbs[name]
    about: dict[str, Any] = {"generation": frame.generation, "size": list(frame.size)}
    region = area = area_of(picture_options.region, frame)
    desktop = limb.handle.limb.desktop
    if picture_options.damage_only and desktop and limb.shown and limb.shown.epoch == frame.epoch:
        boxes = [change.box for change in desktop.screen.changes(limb.shown, frame, strict=True)]
        about["damage"] = _listed(boxes)
        if not boxes:
            _record(limb, frame, frame, None)
            return {**about, "imageSpace": None}, []
        area = reduce(Rect.joined, boxes).grown(_DAMAGE_MARGIN, _DAMAGE_MARGIN)
    area = area.clipped(frame.bounds) if area else frame.bounds
    picture = await _picture(agent, name, frame, area, picture_options)
    _record(limb, frame, frame, region)
    picture.note_on(limb)
    return {**about, "imageSpace": picture.image_space, **_guidance([picture])}, [picture.png]


async def show_looks(
    agent: Agent, frames: dict[str, Frame], picture_options: PictureOptions
) -> tuple[dict[str, Any], list[bytes]]:
    """Give the `differences` to check, if any, and the `looks`, largest first.

    Only the largest and the rarest looks get pictures.
    """
    handles = {name: agent.limbs[name].handle for name in agent.limbs.keys() & frames}
    expected = {
        name: expected_on(each.host, frames[name], each.limb.desktop)
        for name, each in handles.items()
    }
    compared = Rect(*picture_options.region) if picture_options.region else None
    looks = await sort_looks(frames, expected, compared)
    looks = looks[-1:] + looks[:-1]
    regions = [area_of(picture_options.region, look.frame) for look in looks]
    pictures = [
        await _picture(
            agent,
            look.shown,
            look.frame,
            region or look.frame.bounds,
            picture_options,
            look.regions,
        )
        for look, region in zip(looks[: 1 + RAREST_SHOWN], regions, strict=False)
    ]
    findings = await find_minorities(looks, expected, compared)
    # No await from here on: a call that is cancelled must not have marked anything as seen.
    agent.looks = {
        key: look for key, look in agent.looks.items() if frames.keys().isdisjoint(look.members)
    }
    listed = []
    for at, (look, region) in enumerate(zip(looks, regions, strict=True)):
        look_id, shown = agent.new_id("look"), at < len(pictures)
        about: dict[str, Any] = {
            "lookId": look_id,
            "count": len(look.members),
            "members": list(look.members),
            "image": at if shown else None,
        }
        named = agent.looks[look_id] = NamedLook(look.members, {})
        for name in agent.limbs.keys() & look.members:
            limb = agent.limbs[name]
            if shown:
                named.pictures[name] = _record(limb, look.frame, frames[name], region)
                pictures[at].note_on(limb)
            else:
                # It was not pictured, so its old seen frame must not let input through.
                limb.forget_screen()
        if at in findings.summaries:
            about["summary"] = findings.summaries[at]
        if shown:
            about["shown"] = look.shown
            about["generation"] = look.frame.generation
            about["size"] = list(look.frame.size)
            about["regions"] = _listed(look.regions)
            about["imageSpace"] = pictures[at].image_space
        listed.append(about)
    differences, close_ups = described(findings.differences, len(pictures))
    document = {**differences, "looks": listed, **_guidance(pictures)}
    return document, [each.png for each in pictures] + close_ups


async def _picture(
    agent: Agent,
    name: str,
    frame: Frame,
    area: Rect,
    options: PictureOptions,
    outlined: Sequence[Rect] = (),
) -> _Picture:
    scale, fitting = options.scale or options.usual_scale, _largest_unshrunk_scale(area)
    is_fitted = options.scale is None and scale > fitting and CLIENT.get().reads_only_text
    picture = _Picture(area, fitting if is_fitted else scale, is_fitted)
    picture.png = await png(frame, area, picture.scale, outlined)
    if options.marks:
        from fleet.serve.mcp.marking import things_on, with_numbers  # It loads OpenCV.

        things = await things_on(frame, agent.host(name).languages)
        things = [each for each in things if area.has_point(*each.box.centre)]
        boxes = {}
        for thing in things[:_MOST_MARKS]:
            number = agent.marks.mark_of(thing, frame).number
            boxes[number], picture.marks[number] = thing.box, thing.name
        picture.unmarked = len(things) - len(boxes)
        picture.png = await anyio.to_thread.run_sync(with_numbers, picture.png, area, boxes)
    return picture


def _largest_unshrunk_scale(area: Rect) -> float:
    exact = min(_LONGEST_SIDE / max(area.w, area.h), math.sqrt(_MOST_PIXELS / area.area))
    return math.floor(exact * 100) / 100


def _guidance(pictures: Sequence[_Picture]) -> dict[str, Any]:
    """What the marks stand for, and how to aim where a point read off a picture would miss."""
    guidance: dict[str, Any] = {}
    if marks := {number: name for each in pictures for number, name in each.marks.items()}:
        guidance["marks"] = {str(number): marks[number] for number in sorted(marks)}
    advice = []
    if large := [each for each in pictures if each.scale > _largest_unshrunk_scale(each.area)]:
        scale = min(_largest_unshrunk_scale(each.area) for each in large)
        advice.append(
            "Clients shrink a picture this large, so a point read off it would miss. "
            f"Click by `text` or `mark`, or ask for a picture with `scale`: {scale}."
        )
    elif any(each.is_fitted for each in pictures):
        is_crop = any(each.area.x or each.area.y for each in pictures)
        advice.append(
            "The picture is smaller than the screen, or your client would shrink it. Click by "
            "`text` or `mark`. "
            + (
                "A point in it is at imageSpace.region's x, y plus point / scale."
                if is_crop
                else "With a point in it, give imageSpace's `scale` too, or the click misses."
            )
        )
    if unmarked := sum(each.unmarked for each in pictures):
        advice.append(f"{unmarked} more things have no mark: ask for the marks of a `region`.")
    return {**guidance, "advice": " ".join(advice)} if advice else guidance


def _record(limb: OpenLimb, pictured: Frame, own: Frame, region: Rect | None) -> Frame:
    """Record that the agent saw `pictured`, or a region of it, in place of the frame `own`."""
    known, seen = limb.newest_seen_frame, pictured
    if region and known and limb.shown and known.epoch == own.epoch:
        seen, pictured = (_patched(each, pictured, region) for each in (known, limb.shown))
    limb.saw(own if seen is own else replace(seen, generation=own.generation, epoch=own.epoch))
    limb.shown = replace(pictured, generation=own.generation, epoch=own.epoch)
    return limb.shown


def _patched(known: Frame, pictured: Frame, region: Rect) -> Frame:
    """Update `known` with each tile of `pictured` that differs only inside the region."""
    tiles = list(known.tiles)
    for index, inside, _ in pieces(region, known.columns):
        if tiles[index] is not pictured.tiles[index]:
            unseen = tiles[index].pixels != pictured.tiles[index].pixels
            unseen[inside] = False
            if not unseen.any():
                tiles[index] = pictured.tiles[index]
    return replace(known, tiles=tuple(tiles))


def _listed(boxes: Sequence[Rect]) -> list[list[int]]:
    """List the boxes. If there are too many, the rest are joined into one last box."""
    listed, rest = list(boxes[:_MOST_REGIONS_LISTED]), boxes[_MOST_REGIONS_LISTED:]
    return [list(box) for box in listed + ([reduce(Rect.joined, rest)] if rest else [])]
