"""Two tabs: a checkbox that is partly checked, and a table with a column of passwords."""

import json
import sys

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gtk  # noqa: E402

window, tabs = Gtk.Window(title=sys.argv[1], default_height=200), Gtk.Notebook()
rows, pane = Gtk.ListStore(str, str), Gtk.ScrolledWindow()
for number in range(20):
    rows.append([f"user-{number}", f"hunter{number}"])
table = Gtk.TreeView(model=rows)
for column, title in enumerate(("User", "Password")):
    table.append_column(Gtk.TreeViewColumn(title, Gtk.CellRendererText(), text=column))
pane.add(table)
tabs.append_page(Gtk.CheckButton(label="All", inconsistent=True), Gtk.Label(label="General"))
tabs.append_page(pane, Gtk.Label(label="Accounts"))
window.add(tabs)
window.connect("map-event", lambda *_: print("shown", flush=True))
window.show_all()
tabs.connect("switch-page", lambda _, __, tab: print(json.dumps({"tab": tab}), flush=True))
Gtk.main()
