"""A GTK form that prints what it was given. Its first entry is not linked to its label."""

import json
import sys
import time

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib, Gtk  # noqa: E402

window, grid = Gtk.Window(title=sys.argv[1]), Gtk.Grid(column_spacing=8)
fields = {
    "Asset tag": Gtk.Entry(),
    "Owner": Gtk.Entry(),
    "Unlock": Gtk.Entry(visibility=False),
    "Kennwort": Gtk.Entry(text="im Klartext"),
    "Serial": Gtk.Entry(text="fixed", sensitive=False),
    "Count": Gtk.SpinButton.new_with_range(0, 99, 1),
    "Site": Gtk.ComboBoxText(),
}
for row, (text, field) in enumerate(fields.items()):
    label = Gtk.Label(label=f"{text}:", xalign=0)
    if row:
        label.set_mnemonic_widget(field)
    grid.attach(label, 0, row, 1, 1)
    grid.attach(field, 1, row, 1, 1)
for site in ("Leeds", "Bonn"):
    fields["Site"].append_text(site)
insured, status, clock = Gtk.CheckButton(label="Insured"), Gtk.Label(), Gtk.Label()


def save(_):
    given = {name: field.get_text() for name, field in fields.items() if name != "Site"}
    given |= {"Site": fields["Site"].get_active_text(), "Insured": insured.get_active()}
    print(json.dumps(given), flush=True)
    status.set_text(f"Saved {given['Asset tag']}")


def ask(_):
    dialog = Gtk.Dialog(title="Question", transient_for=window, modal=True)
    dialog.add_button("Later", Gtk.ResponseType.CANCEL)
    dialog.connect("response", lambda *_: dialog.destroy())
    dialog.show_all()


def tick():
    clock.set_text(time.strftime("%H:%M:%S"))
    return True


buttons = []
for text, act in {"Save": save, "Save as": lambda _: None, "Ask": ask}.items():
    buttons.append(Gtk.Button(label=text))
    buttons[-1].connect("clicked", act)
pane, rows = Gtk.ScrolledWindow(min_content_height=80), Gtk.VBox()
for number in range(1, 21):
    rows.add(Gtk.Label(label=f"Row {number}"))
pane.add(rows)
for row, widget in enumerate([insured, *buttons, status, clock, pane], len(fields)):
    grid.attach(widget, 0, row, 2, 1)
window.add(grid)
window.connect("map-event", lambda *_: print("shown", flush=True))
window.show_all()
tick()
GLib.timeout_add(500, tick)
Gtk.main()
