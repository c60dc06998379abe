"""The form of gtk_form.py, in Qt."""

import json
import sys
import time

from PyQt5 import QtCore, QtWidgets

program, window = QtWidgets.QApplication([]), QtWidgets.QWidget(windowTitle=sys.argv[1])
grid = QtWidgets.QGridLayout(window)
fields = {
    "Asset tag": QtWidgets.QLineEdit(),
    "Owner": QtWidgets.QLineEdit(),
    "Unlock": QtWidgets.QLineEdit(echoMode=QtWidgets.QLineEdit.Password),
    "Kennwort": QtWidgets.QLineEdit("im Klartext"),
    "Serial": QtWidgets.QLineEdit("fixed", enabled=False),
    "Count": QtWidgets.QSpinBox(),
}
for row, (text, field) in enumerate(fields.items()):
    label = QtWidgets.QLabel(f"{text}:")
    if row:
        label.setBuddy(field)
    grid.addWidget(label, row, 0)
    grid.addWidget(field, row, 1)
insured, status, clock = QtWidgets.QCheckBox("Insured"), QtWidgets.QLabel(), QtWidgets.QLabel()


def save():
    given = {name: field.text() for name, field in fields.items()}
    print(json.dumps(given | {"Insured": insured.isChecked()}), flush=True)
    status.setText(f"Saved {given['Asset tag']}")


def ask():
    dialog = QtWidgets.QDialog(window, windowTitle="Question")
    QtWidgets.QPushButton("Later", dialog, clicked=dialog.reject)
    dialog.exec_()


def tick():
    clock.setText(time.strftime("%H:%M:%S"))


actions = {"Save": save, "Save as": lambda: None, "Ask": ask}
buttons = [QtWidgets.QPushButton(text, clicked=act) for text, act in actions.items()]
pane, rows = QtWidgets.QScrollArea(maximumHeight=80), QtWidgets.QWidget()
column = QtWidgets.QVBoxLayout(rows)
for number in range(1, 21):
    column.addWidget(QtWidgets.QLabel(f"Row {number}"))
pane.setWidget(rows)
for row, widget in enumerate([insured, *buttons, status, clock, pane], len(fields)):
    grid.addWidget(widget, row, 0, 1, 2)
window.show()
tick()
timer = QtCore.QTimer(timeout=tick)
timer.start(500)
QtCore.QTimer.singleShot(0, lambda: print("shown", flush=True))
program.exec_()
