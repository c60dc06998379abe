"""The form on a simulated desktop: what it does with input, and the layers that show it."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from fleet.lab.design import BOXES, COLOURS, TEXTS
from fleet.lab.simulated.layers import Layer, font
from fleet.screen import Rect
from fleet.transport.keys import KEYSYMS

Event = dict[str, Any]

_BOXES = {name: Rect(*box) for name, box in BOXES.items()}
_NAMES = {number: name for name, number in KEYSYMS.items()} | {0x20: "space"}
_CONTROL_CHARACTERS = {"Return": "\r", "KP_Enter": "\r", "Tab": "\t", "BackSpace": "\b"}
_MODIFIERS = {
    "shift": {"Shift_L", "Shift_R"},
    "ctrl": {"Control_L", "Control_R"},
    "alt": {"Alt_L", "Alt_R"},
    "super": {"Super_L", "Super_R"},
    "altgr": {"ISO_Level3_Shift"},
}
_UNICODE_KEYSYMS = range(0x01000020, 0x01110000)
_FIELDS = ("tag", "owner")
_BUTTONS = ("save", "save_as", "clear")
_DIALOG_BUTTONS = ("later", "install")
_INDENT = 5
_EVENTS_KEPT = 100_000


class Form:
    """Editing is at the end of a field only: there are no arrow keys."""

    def __init__(self, name: str, keep: Callable[[Event], None]) -> None:
        self.name = name
        self.events: deque[Event] = deque(maxlen=_EVENTS_KEPT)
        self.saved: list[str] = []
        self.clipboard = ""
        self._keep = keep
        self._keys: set[str] = set()
        self._buttons = 0
        self.reset()

    def reset(self) -> None:
        self.events.clear()
        self.saved.clear()
        self.dialog = False
        self.caret: bool | None = None
        """The caret is steady, unless a command makes it blink or hides it."""
        self._stopped_clock: str | None = None
        self._countdown: int | None = None
        self._hovered: str | None = None
        self._pressed: str | None = None
        self._empty()

    def record(self, event: str, **details: Any) -> Event:
        self.events.append({"event": event, **details, "time": time.time()})
        return self.events[-1]

    def held(self) -> list[str]:
        return sorted(self._keys) + [f"button{n + 1}" for n in range(8) if self._buttons >> n & 1]

    def key(self, keysym: int, down: bool) -> None:
        typed = _character(keysym)
        name = _NAMES.get(keysym) or typed or hex(keysym)
        modifiers = self._modifiers()
        char = typed or _CONTROL_CHARACTERS.get(name, "")
        self.record(
            "key", down=down, keysym=name, char=char, modifiers=modifiers, dialog=self.dialog
        )
        if not down:
            self._keys.discard(name)
            return
        self._keys.add(name)
        if self.dialog:
            if name == "Escape":
                self.close_dialog("escape")
        elif "ctrl" in modifiers:
            self._shortcut(name.lower())
        elif name in ("Return", "KP_Enter"):
            self._activate("save")
        elif name == "Tab":
            self._focus("owner" if self._focused == "tag" else "tag", select=True)
        elif name in ("Home", "End"):
            self._focus(self._focused, select=name == "Home" and "shift" in modifiers)
        elif name == "BackSpace":
            self._edit(self._unselected()[:-1])
        elif name == "Delete" and self._selected:
            self._edit("")
        elif typed and not {"alt", "super"} & set(modifiers):
            self._edit(self._unselected() + typed)
            if self._countdown is not None:
                self.dialog_after(self._countdown - 1)

    def pointer(self, x: int, y: int, buttons: int) -> None:
        widgets = (*_FIELDS, *_BUTTONS, *(_DIALOG_BUTTONS if self.dialog else ()))
        under = next((name for name in widgets if _BOXES[name].has_point(x, y)), None)
        self._hovered = under
        changes, self._buttons = buttons ^ self._buttons, buttons
        for bit in range(8):
            if changes >> bit & 1:
                down = bool(buttons >> bit & 1)
                modifiers = self._modifiers()
                self.record("button", down=down, button=bit + 1, x=x, y=y, modifiers=modifiers)
        if changes & buttons & 1:
            self._pressed = under
            if under in _FIELDS and not self.dialog:
                self._focus(under, select=False)
        elif changes & 1:
            pressed, self._pressed = self._pressed, None
            if pressed is not None and pressed == under:
                self._activate(pressed)

    def set_clock(self, on: bool) -> None:
        self._stopped_clock = None if on else self._stopped_clock or time.strftime("%H:%M:%S")

    def show_dialog(self) -> None:
        self._countdown = None
        if not self.dialog:
            self.dialog = True
            self.record("dialog")

    def close_dialog(self, by: str = "command") -> None:
        if self.dialog:
            self.dialog = False
            self.record("dialog_closed", by=by)

    def dialog_after(self, characters: int) -> None:
        self._countdown = characters
        if characters <= 0:
            self.show_dialog()

    def layers(self, clock: str, blink: bool) -> list[Layer]:
        layers = [*_CARD, _label("name", self.name), _label("clock", self._stopped_clock or clock)]
        layers.append(_label("status", self.status, ink=COLOURS["status"]))
        for field in _FIELDS:
            focused = field == self._focused and not self.dialog
            entry, caret = _entry(field, self.values[field], focused and self._selected)
            lit = self.caret is None or (self.caret and blink)
            layers += [entry, caret] if focused and lit else [entry]
        layers += map(self._button, _BUTTONS)
        if self.dialog:
            layers += [*_DIALOG, *map(self._button, _DIALOG_BUTTONS)]
        return layers

    def _button(self, name: str) -> Layer:
        hovered = name == self._hovered
        border = 2 if hovered and name == self._pressed else 1
        fill = COLOURS["hover" if hovered else "button"]
        return Layer(_BOXES[name], fill, border, TEXTS[name], centred=True)

    def _modifiers(self) -> list[str]:
        return [name for name, keys in _MODIFIERS.items() if keys & self._keys]

    def _shortcut(self, key: str) -> None:
        if key == "a":
            self._focus(self._focused, select=True)
        elif key == "v":
            self._edit(self._unselected() + self.clipboard)
        elif key == "c" and self._selected:
            self.clipboard = self.values[self._focused]

    def _activate(self, widget: str) -> None:
        if widget == "save":
            self._keep({"host": self.name, **self.record("saved", **self.values)})
            self.saved.append(self.values["tag"])
            self._empty()
            self.status = "Saved"
        elif widget == "save_as":
            self.record("saved_as", **self.values)
            self.status = "Copy made"
        elif widget == "clear":
            self.record("cleared")
            self._empty()
        elif widget in _DIALOG_BUTTONS:
            self.close_dialog(widget)

    def _focus(self, field: str, select: bool) -> None:
        self._focused: str = field
        self._selected: bool = select and bool(self.values[field])

    def _unselected(self) -> str:
        return "" if self._selected else self.values[self._focused]

    def _edit(self, value: str) -> None:
        self.values[self._focused] = value
        self._selected = False
        self.status = ""

    def _empty(self) -> None:
        self.values: dict[str, str] = dict.fromkeys(_FIELDS, "")
        self.status = ""
        self._focus("tag", select=False)


def _character(keysym: int) -> str:
    if keysym in _UNICODE_KEYSYMS:
        return chr(keysym & 0xFFFFFF)
    if keysym == 0x20AC:  # EuroSign
        return "€"
    return chr(keysym) if 0x20 <= keysym < 0x7F or 0xA0 <= keysym <= 0xFF else ""


def _label(name: str, text: str | None = None, on: str = "card", **style: Any) -> Layer:
    return Layer(_BOXES[name], COLOURS[on], text=TEXTS[name] if text is None else text, **style)


@lru_cache(maxsize=32768)
def _entry(field: str, value: str, selected: bool) -> tuple[Layer, Layer]:
    """A field showing the end of its text, and its caret."""
    box = _BOXES[field]
    shown = value[-64:].replace("\n", " ")
    while (width := round(font().getlength(shown))) > box.w - 3 * _INDENT:
        shown = shown[1:]
    entry = Layer(box, COLOURS["hover" if selected else "entry"], 1, shown, indent=_INDENT)
    return entry, Layer(Rect(box.x + _INDENT + width, box.y + 6, 2, box.h - 12), COLOURS["ink"])


_CARD = (
    Layer(_BOXES["card"], COLOURS["card"], border=1),
    _label("title", title=True),
    _label("tag_label"),
    _label("owner_label"),
)
_DIALOG = (
    Layer(_BOXES["dialog"], COLOURS["dialog"], border=3),
    _label("dialog_title", on="dialog", title=True),
    _label("dialog_text", on="dialog"),
)
