"""The program that the samples of sight.md and ui.md speak of. It prints what was done to it."""

import json
import sys

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib  # noqa: E402

GLib.set_prgname("ledger")
from gi.repository import Gtk  # noqa: E402

printer_icon, *options = sys.argv[1:]
window = Gtk.Window(title="Asset register", decorated=False)
grid = Gtk.Grid(column_spacing=24, row_spacing=12, margin=8)
fields = {
    "Asset tag": Gtk.Entry(),
    "Owner": Gtk.Entry(),
    "Password": Gtk.Entry(visibility=False),
    "Status": Gtk.Entry(text="Updating" if "--update" in options else "Ready", editable=False),
}
message = Gtk.Label(xalign=0)


def say(pressed, **more):
    print(json.dumps({"pressed": pressed, **more}), flush=True)


def button(act, **look):
    made = Gtk.Button(**look)
    made.connect("clicked", lambda _: act())
    return made


def save():
    say("Save", **{name: field.get_text() for name, field in fields.items()})
    message.set_text(f"Saved {fields['Asset tag'].get_text()}")


def offer_update():
    def answered(*_):
        say("Later")
        dialog.destroy()
        fields["Status"].set_text("Ready")

    dialog = Gtk.Dialog(title="Update available", transient_for=window, modal=True)
    dialog.add_button("Later", Gtk.ResponseType.CANCEL)
    dialog.connect("response", answered)
    dialog.show_all()


grid.attach(button(lambda: say("Open in the toolbar"), label="Open"), 0, 0, 1, 1)
grid.attach(button(lambda: say("Print"), image=Gtk.Image.new_from_file(printer_icon)), 1, 0, 1, 1)
for row, (text, field) in enumerate(fields.items(), 1):
    grid.attach(Gtk.Label(label=text, xalign=0, mnemonic_widget=field), 0, row, 1, 1)
    grid.attach(field, 1, row, 1, 1)
grid.attach(button(lambda: say("Open in the form"), label="Open"), 0, 5, 1, 1)
grid.attach(button(save, label="Save"), 1, 5, 1, 1)
grid.attach(message, 0, 6, 2, 1)
window.add(grid)
window.connect("map-event", lambda *_: print("shown", flush=True))
window.move(0, 0)
window.show_all()
if "--update" in options:
    offer_update()
Gtk.main()
