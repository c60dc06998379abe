"""Finds the texts, controls and icons on a screen, and draws their numbers on its picture."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import xxhash
from PIL import Image, ImageDraw, ImageFont

from fleet.redact import MASK, safe_text, secret_pieces
from fleet.screen import Frame, Rect
from fleet.vision.controls.belonging import likeliest
from fleet.vision.controls.control import KINDS
from fleet.vision.controls.form import Form, examine, is_level
from fleet.vision.edges import edges_of
from fleet.vision.match import Match, in_rows
from fleet.vision.text import labels

_SMALLEST_ICON, _LARGEST_ICON = 12, 64
_CARETS = "|Il1[]!"
_LONGEST_NAME = 48
_INK, _PAPER = (0, 0, 0), (255, 221, 0)
_DIGIT_PIXELS = 13


class Identity(NamedTuple):
    """What makes a thing the same one on another screen, wherever it stands there."""

    kind: str
    text: str
    """A text itself, a control's label, or an icon's pixels."""
    row: tuple[str, ...] = ()
    """If the screen has several such things: all the texts that are level with this one."""
    place: Rect | None = None
    """If even its row does not tell it from another."""


@dataclass(frozen=True, slots=True)
class Thing:
    identity: Identity
    name: str
    """For the agent and the audit trail. Secrets are masked."""
    box: Rect
    evidence: Rect
    """The area that its identity was read from."""


async def things_on(frame: Frame, languages: Sequence[str]) -> list[Thing]:
    """Texts and controls in reading order, and then icons."""
    texts = await labels(frame, languages=languages)
    return await examine(frame, partial(_things, frame, texts))


def _things(frame: Frame, read: list[Match], form: Form) -> list[Thing]:
    secret = secret_pieces(["".join(each.text.split()) for each in read])
    names = {each.box: MASK if at in secret else _cut(each.text) for at, each in enumerate(read)}
    texts = [each for each in read if _is_text(each, form)]
    things = [
        Thing(Identity("text", each.text), names[each.box], each.box, _around(each.box))
        for each in texts
    ]
    things += _controls(form, texts, names)
    things = [each for row in in_rows(things, lambda thing: thing.box) for each in row]
    things += _icons(frame, [each.box for each in things])
    counts = Counter(each.identity for each in things)
    for at, thing in enumerate(things):
        # Only its row says what a control without a label is for.
        if counts[thing.identity] > 1 or not thing.identity.text:
            row = tuple(each.text for each in texts if is_level(each.box, thing.box))
            across = Rect(0, thing.evidence.y, frame.width, thing.evidence.h)
            things[at] = replace(thing, identity=thing.identity._replace(row=row), evidence=across)
    counts = Counter(each.identity for each in things)
    return [
        replace(each, identity=each.identity._replace(place=each.box))
        if counts[each.identity] > 1 or not (each.identity.text or each.identity.row)
        else each
        for each in things
    ]


def _is_text(label: Match, form: Form) -> bool:
    """The reader may take a caret, a checkbox or an icon for a character."""
    if any(len(word) > 1 for word in label.text.split()):
        return any(map(str.isalnum, label.text))
    is_caret = label.text in _CARETS and any(
        box.inside.w > 3 * box.inside.h and box.inside.overlaps(label.box) for box in form.boxes
    )
    is_toggle = any(each.box.overlaps(label.box) for each in form.toggles)
    return (
        label.text.isascii()
        and label.text.replace(" ", "").isalnum()
        and not is_caret
        and not is_toggle
    )


def _controls(form: Form, texts: list[Match], names: Mapping[Rect, str]) -> list[Thing]:
    """The toggles and the empty boxes. A button or a filled box is marked by its text."""
    unlabelled = [("box", each.whole) for each in form.boxes if not each.is_cell]
    unlabelled += [(each.kind, each.box) for each in form.toggles if each.kind != "radio"]
    found = []
    for label in texts:
        if len(label.text) > 1 and len(controls := likeliest(form, [label.box], KINDS)) == 1:
            kind, box = controls[0].kind, controls[0].box
            name, evidence = f"[{kind}] {names[label.box]}", box.joined(_around(label.box))
            found.append(Thing(Identity(kind, label.text), name, box, evidence))
    found += [Thing(Identity(kind, ""), f"[{kind}]", box, box) for kind, box in unlabelled]
    kept: list[Thing] = []
    for thing in found:
        is_filled = thing.identity.kind == "box" and any(
            thing.box.has_point(*each.box.centre) for each in texts
        )
        if not is_filled and not any(thing.box.overlaps(each.box) for each in kept):
            kept.append(thing)
    return kept


def _icons(frame: Frame, taken: list[Rect]) -> list[Thing]:
    boxes: list[Rect] = []
    for box, _ in sorted(edges_of(frame).shapes, key=lambda shape: -shape.box.area):
        short, long = sorted((box.w, box.h))
        is_square = short >= _SMALLEST_ICON and long <= min(_LARGEST_ICON, 1.6 * short)
        if is_square and not any(box.overlaps(each) for each in (*taken, *boxes)):
            boxes.append(box)
    return [
        Thing(
            Identity("icon", xxhash.xxh3_64_hexdigest(frame.pixels(box).tobytes())),
            "[icon]",
            box,
            box,
        )
        for row in in_rows(boxes, lambda box: box)
        for box in row
    ]


def _around(label: Rect) -> Rect:
    """Wide enough to take in a further word, which would make it another label."""
    return label.grown(label.h, 1)


def _cut(text: str) -> str:
    text = safe_text(text)
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def with_numbers(picture: bytes, area: Rect, boxes: Mapping[int, Rect]) -> bytes:
    """Outline these boxes on a PNG of `area`. Each number goes where it covers the least."""
    image = Image.open(io.BytesIO(picture)).convert("RGB")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(_DIGIT_PIXELS)
    scale, bounds = image.width / area.w, Rect(0, 0, *image.size)
    shown = {
        number: Rect(*(round(each * scale) for each in (x - area.x, y - area.y, w, h))).grown(2, 2)
        for number, (x, y, w, h) in boxes.items()
    }
    taken = list(shown.values())
    for box in taken:
        draw.rectangle((box.x, box.y, box.right - 1, box.bottom - 1), outline=_PAPER)
    for number, box in shown.items():
        w, h = round(draw.textlength(str(number), font)) + 4, _DIGIT_PIXELS + 1
        corners = (box.x - w, box.y), (box.x, box.y - h), (box.right, box.y), (box.x, box.bottom)
        places = [Rect(x, y, w, h) for x, y in corners if bounds.contains(Rect(x, y, w, h))]
        # A number that touches another box could be taken for that box's.
        others = [each.grown(3, 0) for each in taken if each is not box]
        tag = min(
            places or [Rect(max(box.x, 0), max(box.y, 0), w, h)],
            key=lambda place: sum(place.clipped(e).area for e in others if place.overlaps(e)),
        )
        taken.append(tag)
        draw.rectangle((tag.x, tag.y, tag.right - 1, tag.bottom - 1), _PAPER)
        draw.text(tag.centre, str(number), _INK, font, anchor="mm")
    image.save(written := io.BytesIO(), "PNG", compress_level=3)
    return written.getvalue()
