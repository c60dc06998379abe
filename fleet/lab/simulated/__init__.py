"""Many light desktops in one process, which speak real RFB and show a like form.

None keeps pixels. A screen is a short stack of layers, and what desktops have in common is painted
and encoded once.
"""
