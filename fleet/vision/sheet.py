"""One picture of all of a group's looks."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from fleet.vision.differences import Difference, Variant
from fleet.vision.looks import Look, needing_attention
from fleet.vision.outlines import MARK_COLOUR, outline
from fleet.vision.png import scaled_size
from fleet.vision.work import Workers
from fleet.wording import counted

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFont import FreeTypeFont, ImageFont

MAX_LOOKS = 60
MAX_DIFFERENCES = 8

_VARIANT_WIDTH, _VARIANT_HEIGHT = 300, 132
_MARGIN, _PADDING, _HEADING, _CAPTION = 24, 14, 84, 84
_PAPER, _CARD, _EDGE = "#eef0f3", "#ffffff", "#c9ced6"
_INK, _FAINT, _ODD = "#14181f", "#566070", "#b3480b"

_workers = Workers("sheet", 1)


async def contact_sheet(looks: Sequence[Look]) -> bytes:
    """A PNG with a captioned picture of each look: at most the largest and the 59 rarest."""
    return await _workers.run(_draw_sheet, list(looks))


def _draw_sheet(looks: list[Look]) -> bytes:
    from PIL import Image, ImageDraw

    total = sum(len(look.members) for look in looks)
    drawn = looks if len(looks) <= MAX_LOOKS else [*looks[: MAX_LOOKS - 1], looks[-1]]
    columns = max(1, min(5, math.ceil(math.sqrt(len(drawn)))))
    width = {1: 960, 2: 800, 3: 600}.get(columns, 440)
    tallest = max((look.frame.height * _scale(look, width) for look in drawn), default=0)
    card = (width + 2 * _PADDING, math.ceil(tallest) + _CAPTION + _PADDING)
    across, down = card[0] + _MARGIN, card[1] + _MARGIN
    differences = needing_attention(looks)
    top = _HEADING + len(differences[:MAX_DIFFERENCES]) * (_VARIANT_HEIGHT + _MARGIN)
    size = (_MARGIN + columns * across, top + math.ceil(len(drawn) / columns) * down)
    sheet = Image.new("RGB", size, _PAPER)
    pen = ImageDraw.Draw(sheet)
    title = f"{counted(total, 'screen')}, {counted(len(looks), 'look')}"
    if differences:
        title += f", {counted(len(differences), 'difference')} to check"
    pen.text((_MARGIN, 16), title, _INK, _font(26))
    note = "Rarest first. Outlines mark where a look's members differ from its picture."
    if len(drawn) < len(looks):
        note += f" {counted(len(looks) - len(drawn), 'look')} not pictured."
    if len(differences) > MAX_DIFFERENCES:
        note += f" {counted(len(differences) - MAX_DIFFERENCES, 'difference')} not pictured."
    pen.text((_MARGIN, 52), note, _FAINT, _font(15))
    for row, difference in enumerate(differences[:MAX_DIFFERENCES]):
        picture = _draw_difference(difference, size[0] - 2 * _MARGIN)
        sheet.paste(picture, (_MARGIN, _HEADING + row * (_VARIANT_HEIGHT + _MARGIN)))
    for index, look in enumerate(drawn):
        row, column = divmod(index, columns)
        picture = _draw_card(look, card, total, odd=_is_odd(look, looks))
        sheet.paste(picture, (_MARGIN + column * across, top + row * down))
    output = io.BytesIO()
    sheet.save(output, "PNG", compress_level=3)
    return output.getvalue()


def _is_odd(look: Look, looks: list[Look]) -> bool:
    if any(each.name or each.nearest for each in looks):
        return not look.name
    return len(look.members) < max(len(each.members) for each in looks)


def _draw_difference(difference: Difference, width: int) -> Image:
    """A card with the minorities side by side, and then what most members show."""
    from PIL import Image, ImageDraw

    card = Image.new("RGB", (width, _VARIANT_HEIGHT), _CARD)
    pen = ImageDraw.Draw(card)
    pen.rectangle((0, 0, width - 1, _VARIANT_HEIGHT - 1), outline=_EDGE)
    pen.rectangle((0, 0, 3, _VARIANT_HEIGHT - 1), _ODD)
    step = _VARIANT_WIDTH + _PADDING
    others = [each for each in difference.others if each.picture][: width // step - 1]
    for at, variant in enumerate((*others, difference.usual)):
        x, odd = _PADDING + at * step, variant is not difference.usual
        who = _list_members(variant.members, _VARIANT_WIDTH)
        if not odd:
            who = f"Usual: {counted(len(variant.members), 'screen')}"
            who = f"The look {difference.saved}" if difference.saved else who
            if hidden := sum(len(each.members) for each in difference.others[len(others) :]):
                who += f" ({hidden:,} more differ)"
        pen.text((x, 10), who, _ODD if odd else _INK, _font(15))
        pen.text((x, 32), _shorten(_caption(variant), _VARIANT_WIDTH), _FAINT, _font(14))
        picture = Image.open(io.BytesIO(variant.picture))
        picture.thumbnail((_VARIANT_WIDTH, _VARIANT_HEIGHT - 56 - _PADDING))
        card.paste(picture, (x, 56))
        pen.rectangle((x - 1, 55, x + picture.width, 56 + picture.height), None, _EDGE)
    return card


def _caption(variant: Variant) -> str:
    if variant.text is None:
        return "not read"
    return f"'{variant.text}'" if variant.text else "no text"


def _draw_card(look: Look, size: tuple[int, int], total: int, *, odd: bool) -> Image:
    from PIL import Image, ImageDraw

    card = Image.new("RGB", size, _CARD)
    pen = ImageDraw.Draw(card)
    pen.rectangle((0, 0, size[0] - 1, size[1] - 1), outline=_EDGE)
    width, frame = size[0] - 2 * _PADDING, look.frame
    share = f"{len(look.members)} of {counted(total, 'screen')}"
    pen.text((_PADDING, 10), share, _ODD if odd else _INK, _font(20))
    facts = f"look {look.name or look.id}   {frame.width}x{frame.height}"
    pen.text((size[0] - _PADDING, 15), facts, _FAINT, _font(14), anchor="ra")
    pen.text((_PADDING, 38), _list_members(look.members, width), _INK, _font(15))
    differences = "identical"
    if look.regions:
        differences = f"others differ in {counted(len(look.regions), 'region')}"
    if look.name:
        differences = "outlines mark what may differ"
    elif look.nearest:
        differences = "frozen" if look.frozen else f"outlines mark what is not as in {look.nearest}"
    if len(look.members) > 1 or look.nearest:
        shown = f"Shown: {_shorten(look.shown, width // 3)}; {differences}"
        pen.text((_PADDING, 59), shown, _FAINT, _font(14))
    if not frame.bounds.area:
        return card
    small = scaled_size(frame.bounds, _scale(look, width))
    picture = frame.image().resize(small, Image.Resampling.LANCZOS, reducing_gap=2)
    for region in look.regions:
        for stroke in outline(frame, region, frame.bounds, small):
            picture.paste(MARK_COLOUR, (stroke.x, stroke.y, stroke.right, stroke.bottom))
    card.paste(picture, (_PADDING, _CAPTION))
    pen.rectangle(
        (_PADDING - 1, _CAPTION - 1, _PADDING + small[0], _CAPTION + small[1]), None, _EDGE
    )
    return card


def _scale(look: Look, width: int) -> float:
    return width / max(width, look.frame.width, look.frame.height)


def _list_members(members: Sequence[str], width: int) -> str:
    listed = ""
    for count in range(1, len(members) + 1):
        names = ", ".join(_shorten(name, width - 120) for name in members[:count])
        longer = names + (f" and {len(members) - count} more" if count < len(members) else "")
        if listed and _font(15).getlength(longer) > width:
            break
        listed = longer
    return listed


def _shorten(name: str, width: int) -> str:
    name = "".join(char if char.isprintable() else " " for char in name)
    if _font(15).getlength(name) <= width:
        return name
    while name and _font(15).getlength(name + "...") > width:
        name = name[:-1]
    return name + "..."


@cache
def _font(size: int) -> FreeTypeFont | ImageFont:
    from PIL import ImageFont

    # Pillow's own font has little beyond ASCII, so prefer the system's.
    for name in ("DejaVuSans.ttf", "segoeui.ttf", "Arial.ttf"):
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)
