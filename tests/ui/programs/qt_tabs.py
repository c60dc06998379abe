"""The tabs of gtk_tabs.py, in Qt."""

import json
import sys

from PyQt5 import QtCore, QtWidgets

program, window = QtWidgets.QApplication([]), QtWidgets.QWidget(windowTitle=sys.argv[1])
tabs, box, table = QtWidgets.QTabWidget(), QtWidgets.QCheckBox("All"), QtWidgets.QTableWidget(20, 2)
box.setCheckState(QtCore.Qt.PartiallyChecked)
table.setHorizontalHeaderLabels(["User", "Password"])
for number in range(20):
    for column, text in enumerate((f"user-{number}", f"hunter{number}")):
        table.setItem(number, column, QtWidgets.QTableWidgetItem(text))
tabs.addTab(box, "General")
tabs.addTab(table, "Accounts")
tabs.currentChanged.connect(lambda tab: print(json.dumps({"tab": tab}), flush=True))
QtWidgets.QVBoxLayout(window).addWidget(tabs)
window.show()
QtCore.QTimer.singleShot(0, lambda: print("shown", flush=True))
program.exec_()
