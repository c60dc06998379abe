"""Prints Calc's cells as JSON, through UNO. With `reset`, it first puts the workbook back."""

import json
import os
import sys

import uno

ITEMS = ["Cable", "Monitor", "Monitor arm", "Keyboard", "Mouse", "Dock", "Headset", "Webcam"]
ROWS = [("Code", "Item", "Stock", "Price")] + [
    (f"P-{1000 + row * 7}", ITEMS[row] if row < 8 else f"Spare {row}", 11 + row * 3, 4.25 + row)
    for row in range(79)
]

local = uno.getComponentContext()
resolver = local.ServiceManager.createInstance("com.sun.star.bridge.UnoUrlResolver")
context = resolver.resolve(f"uno:pipe,name={sys.argv[1]};urp;StarOffice.ComponentContext")
office = context.ServiceManager.createInstanceWithContext("com.sun.star.frame.Desktop", context)
book = office.Components.createEnumeration().nextElement()
view, sheet = book.CurrentController, book.Sheets.getByName("Sheet1")
cells = sheet.getCellRangeByName("A1:D80")

if sys.argv[2:] == ["reset"]:
    while book.UndoManager.isUndoPossible():
        book.UndoManager.undo()
    book.UndoManager.lock()
    if not book.Sheets.hasByName("Suppliers"):
        book.Sheets.insertNewByName("Suppliers", 1)
    cells.setDataArray(tuple(ROWS))
    book.UndoManager.unlock()
    view.Frame.ContainerWindow.IsMaximized = True
    view.setActiveSheet(sheet)
    view.select(sheet.getCellRangeByName("A1"))
    view.select(book.createInstance("com.sun.star.sheet.SheetCellRanges"))
    view.setFirstVisibleRow(0)
    view.setFirstVisibleColumn(0)
    view.ShowPageBreaks = False  # They appear once a page style has changed.
    # A dialog would open at the tab that the last case left it on.
    path = uno.createUnoStruct("com.sun.star.beans.PropertyValue")
    path.Name, path.Value = "nodepath", "/org.openoffice.Office.Views/TabDialogs"
    settings = context.getByName("/singletons/com.sun.star.configuration.theDefaultProvider")
    access = "com.sun.star.configuration.ConfigurationUpdateAccess"
    dialogs = settings.createInstanceWithArguments(access, (path,))
    for name in dialogs.ElementNames:
        if name.endswith(("PageTemplateDialog", "ValidationDialog")):
            dialogs.removeByName(name)
    dialogs.commitChanges()

state = {"cell": book.CurrentSelection.AbsoluteName.split(".")[-1].replace("$", "")}
state |= {"sheet": view.ActiveSheet.Name, "sheets": list(book.Sheets.ElementNames)}
first = sheet.getCellRangeByName("A1")
state |= {
    "format": book.NumberFormats.getByKey(first.NumberFormat).FormatString,
    "horizontal": first.HoriJustify.value,
    "vertical": first.VertJustify,
    "wrapped": first.IsTextWrapped,
    "shrunk": first.ShrinkToFit,
    "stacked": first.Orientation.value == "STACKED",
    "protected": first.CellProtection.IsLocked,
}
page, rule = book.StyleFamilies.getByName("PageStyles").getByName("Default"), first.Validation
state |= {
    "landscape": page.IsLandscape,
    "page layout": page.PageStyleLayout.value,
    "centred": [page.CenterHorizontally, page.CenterVertically],
    "header": page.HeaderIsOn,
    "footer": page.FooterIsOn,
    "grid": page.PrintGrid,
    "allowed": rule.Type.value,
    "limit": rule.Formula1 or "0",
    "help": rule.ShowInputMessage,
    "help title": rule.InputTitle,
    "help text": rule.InputMessage,
    "alert": rule.ErrorAlertStyle.value,
    "alert title": rule.ErrorTitle,
    "alert text": rule.ErrorMessage,
}
for side in ("Left", "Right", "Top", "Bottom"):
    state[f"{side.lower()} margin"] = round(page.getPropertyValue(f"{side}Margin") / 2540, 2)
for number, row in enumerate(cells.getFormulaArray(), 1):
    state |= {f"{column}{number}": value for column, value in zip("ABCD", row, strict=True)}
print(json.dumps(state), flush=True)
os._exit(0)  # UNO's threads can crash an ordinary exit.
