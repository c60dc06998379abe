"""The program on each real lab desktop: a small form that records all that it receives.

It imports nothing of fleet's, because it runs under whichever Python has tkinter. In its working
folder it reads `form.json`, appends to `events.jsonl`, and says in `control.json` where it listens.
"""

from __future__ import annotations

import json
import os
import secrets
import socket
import time
import tkinter as tk
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

MODIFIERS = {"shift": 0x01, "ctrl": 0x04, "alt": 0x08, "super": 0x40, "altgr": 0x80}
CAPS_LOCK = 0x02
BLINK_MS = 500
# Larger than the screen, so that the form still gets every click after a resize.
WINDOW = "4096x2304+0+0"


class Form:
    def __init__(self, design: dict[str, Any]) -> None:
        self.boxes, self.colours, self.texts = design["boxes"], design["colours"], design["texts"]
        self.font = ("DejaVu Sans", -design["font_pixels"])
        self.title_font = ("DejaVu Sans", -design["title_pixels"], "bold")
        self.log = Path("events.jsonl").open("a", buffering=1)  # noqa: SIM115
        self.ticking = True
        self.countdown: int | None = None
        self.dialog_shown = False
        self.save_seconds = 0.0

        self.root = tk.Tk(className="AssetRegister")
        self.root.title(self.texts["title"])
        self.root.geometry(WINDOW)
        self.root.configure(background=self.colours["wallpaper"], cursor="left_ptr")
        self.card = self.panel("card", border=1)
        self.label(self.card, "title").configure(font=self.title_font)
        self.label(self.card, "name").configure(text=design["name"])
        self.label(self.card, "tag_label")
        self.label(self.card, "owner_label")
        self.clock = self.label(self.card, "clock")
        self.status = self.label(self.card, "status")
        self.status.configure(foreground=self.colours["status"])
        self.values = {"tag": tk.StringVar(), "owner": tk.StringVar()}
        self.tag, self.owner = self.entry("tag"), self.entry("owner")
        self.focused = self.tag
        self.button(self.card, "save", self.save)
        self.button(self.card, "save_as", self.save_as)
        self.button(self.card, "clear", self.clear)

        self.dialog = self.panel("dialog", border=3)
        self.label(self.dialog, "dialog_title").configure(font=self.title_font)
        self.label(self.dialog, "dialog_text")
        for name in ("later", "install"):
            self.button(self.dialog, name, partial(self.close_dialog, name))
        self.dialog.bind("<Escape>", lambda _: self.close_dialog("escape"))
        self.dialog.bind("<Tab>", lambda _: "break")
        self.dialog.place_forget()

        self.record_input()
        self.tick()
        self.root.wait_visibility()
        self.tag.focus_force()
        self.settle()

    def place(self, widget: tk.Widget, name: str) -> None:
        x, y, width, height = self.boxes[name]
        left, top, _, _ = self.boxes.get(widget.master.winfo_name(), (0, 0, 0, 0))
        widget.place(x=x - left, y=y - top, width=width, height=height, bordermode="outside")

    def outline(self, thickness: int) -> dict[str, Any]:
        colour = self.colours["border"]
        return {
            "borderwidth": 0,
            "highlightthickness": thickness,
            "highlightbackground": colour,
            "highlightcolor": colour,
        }

    def panel(self, name: str, border: int) -> tk.Frame:
        panel = tk.Frame(self.root, name=name, bg=self.colours[name], **self.outline(border))
        self.place(panel, name)
        return panel

    def label(self, panel: tk.Frame, name: str) -> tk.Label:
        label = tk.Label(panel, text=self.texts.get(name, ""), font=self.font, anchor="w")
        label.configure(bg=panel["bg"], fg=self.colours["ink"], padx=0, borderwidth=0)
        self.place(label, name)
        return label

    def entry(self, name: str) -> tk.Entry:
        entry = tk.Entry(self.card, name=name, textvariable=self.values[name], **self.outline(1))
        entry.configure(font=self.font, bg=self.colours["entry"], fg=self.colours["ink"])
        entry.configure(borderwidth=4, relief="flat", exportselection=False)
        entry.configure(insertontime=BLINK_MS, insertofftime=BLINK_MS)
        entry.bind("<Return>", lambda _: self.save())
        entry.bind("<KP_Enter>", lambda _: self.save())
        entry.bind("<FocusIn>", lambda _: self.took_focus(entry))
        self.root.event_add("<<SelectAll>>", "<Control-a>")
        self.root.event_delete("<<LineStart>>", "<Control-a>")
        self.values[name].trace_add("write", lambda *_: self.status.configure(text=""))
        self.place(entry, name)
        return entry

    def button(self, panel: tk.Frame, name: str, command: Callable[[], None]) -> None:
        button = tk.Button(panel, name=name, text=self.texts[name], **self.outline(1))
        button.configure(command=command, font=self.font, takefocus=False, borderwidth=1)
        button.configure(bg=self.colours["button"], fg=self.colours["ink"], relief="flat")
        button.configure(activebackground=self.colours["hover"])
        self.place(button, name)

    def record_input(self) -> None:
        """Record each event before a widget acts on it, and call `count_key` afterwards."""
        for widget in (self.root, self.card, self.dialog):
            for each in (widget, *(() if widget is self.root else widget.winfo_children())):
                each.bindtags(("Recorder", *each.bindtags(), "Counter"))
        bind = self.root.bind_class
        bind("Recorder", "<KeyPress>", partial(self.record_key, True))
        bind("Recorder", "<KeyRelease>", partial(self.record_key, False))
        bind("Recorder", "<ButtonPress>", partial(self.record_button, True))
        bind("Recorder", "<ButtonRelease>", partial(self.record_button, False))
        bind("Counter", "<KeyPress>", self.count_key)

    def record(self, event: str, **details: Any) -> None:
        self.log.write(json.dumps({"event": event, **details, "time": time.time()}) + "\n")

    def record_key(self, down: bool, event: tk.Event[tk.Misc]) -> None:
        self.record(
            "key",
            down=down,
            keysym=event.keysym,
            char=event.char,
            modifiers=modifiers(event),
            caps_lock=bool(int(event.state) & CAPS_LOCK),
            dialog=self.dialog_shown,
        )

    def record_button(self, down: bool, event: tk.Event[tk.Misc]) -> None:
        x, y = event.x_root, event.y_root
        self.record("button", down=down, button=event.num, x=x, y=y, modifiers=modifiers(event))

    def count_key(self, event: tk.Event[tk.Misc]) -> None:
        if self.countdown is not None and event.char and event.char.isprintable():
            self.dialog_after(self.countdown - 1)

    def took_focus(self, entry: tk.Entry) -> None:
        if self.dialog_shown:
            self.dialog.focus_set()
        else:
            self.focused = entry

    def tick(self) -> None:
        if self.ticking:
            self.clock.configure(text=time.strftime("%H:%M:%S"))
        self.root.after(1001 - int(time.time() * 1000) % 1000, self.tick)

    def settle(self) -> None:
        """Return once the X server has drawn everything."""
        for _ in range(2):
            self.root.update()
            self.root.winfo_pointerxy()

    def save(self) -> None:
        """A slow save hangs the form, and the record exists some time before the form says so."""
        time.sleep(self.save_seconds / 2)
        self.record("saved", tag=self.tag.get(), owner=self.owner.get())
        os.fsync(self.log.fileno())
        time.sleep(self.save_seconds / 2)
        self.empty()
        self.status.configure(text="Saved")

    def save_as(self) -> None:
        self.record("saved_as", tag=self.tag.get(), owner=self.owner.get())
        self.status.configure(text="Copy made")

    def clear(self) -> None:
        self.record("cleared")
        self.empty()

    def empty(self) -> None:
        for value in self.values.values():
            value.set("")
        self.focused = self.tag
        if not self.dialog_shown:
            self.tag.focus_set()

    def show_dialog(self) -> None:
        self.countdown = None
        if not self.dialog_shown:
            self.dialog_shown = True
            self.place(self.dialog, "dialog")
            self.root.update_idletasks()
            self.dialog.focus_force()
            self.root.winfo_pointerxy()
            self.record("dialog")

    def close_dialog(self, by: str = "command") -> None:
        if self.dialog_shown:
            self.dialog_shown = False
            self.focused.focus_force()
            self.dialog.place_forget()
            self.record("dialog_closed", by=by)

    def dialog_after(self, characters: int) -> None:
        self.countdown = characters
        if characters <= 0:
            self.show_dialog()

    def set_clock(self, on: bool) -> None:
        self.ticking = on

    def set_caret(self, on: bool) -> None:
        for entry in (self.tag, self.owner):
            entry.configure(insertontime=BLINK_MS if on else 0)
            # Tk can leave a caret that was lit, so it is also given the entry's colour.
            entry.configure(insertbackground=self.colours["ink" if on else "entry"])

    def reset(self) -> None:
        self.countdown, self.save_seconds = None, 0.0
        self.close_dialog()
        self.empty()
        self.tag.focus_force()
        self.set_clock(True)
        self.set_caret(True)
        self.log.truncate(0)

    def run_command(self, command: str, arguments: list[Any]) -> Any:
        commands: dict[str, Callable[..., Any]] = {
            "dialog": self.show_dialog,
            "close_dialog": self.close_dialog,
            "dialog_after": self.dialog_after,
            "clock": self.set_clock,
            "caret": self.set_caret,
            "status": lambda text: self.status.configure(text=text),
            "save_seconds": lambda seconds: setattr(self, "save_seconds", float(seconds)),
            "reset": self.reset,
            "text": lambda field="tag": self.values[field].get(),
        }
        if command not in commands:
            raise ValueError(f"no command {command!r}; there are {', '.join(commands)}")
        # Input that reached the X server before this command is handled before it.
        self.settle()
        result = commands[command](*arguments)
        self.settle()
        return result


def modifiers(event: tk.Event[tk.Misc]) -> list[str]:
    return [name for name, bit in MODIFIERS.items() if int(event.state) & bit]


def listen(form: Form) -> None:
    """Answer one JSON line on each connection that knows the token."""
    listener = socket.create_server(("127.0.0.1", 0))
    token = secrets.token_hex(16)

    def answer(*_: object) -> None:
        connection, _address = listener.accept()
        connection.settimeout(5)
        with connection, connection.makefile("rb") as stream:
            try:
                request = json.loads(stream.readline(1 << 20))
                if not secrets.compare_digest(request["token"], token):
                    raise ValueError("wrong token")
                reply = {"result": form.run_command(request["command"], request["arguments"])}
            except (ValueError, KeyError, TypeError) as error:
                reply = {"error": str(error)}
            connection.sendall(json.dumps(reply).encode() + b"\n")

    form.root.tk.createfilehandler(listener, tk.READABLE, answer)
    draft = Path("control.draft")
    draft.write_text(json.dumps({"port": listener.getsockname()[1], "token": token}))
    draft.replace("control.json")


if __name__ == "__main__":
    shown = Form(json.loads(Path("form.json").read_bytes()))
    listen(shown)
    shown.root.mainloop()
