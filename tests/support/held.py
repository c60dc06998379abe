"""A script that prints the keys and buttons that are down on $DISPLAY, one to a line."""

import ctypes
from ctypes import byref, c_char_p, c_int, c_uint, c_ulong, c_void_p

if __name__ == "__main__":
    x11 = ctypes.CDLL("libX11.so.6")
    x11.XOpenDisplay.restype = c_void_p
    x11.XDefaultRootWindow.restype = x11.XkbKeycodeToKeysym.restype = c_ulong
    x11.XKeysymToString.restype = c_char_p
    display = c_void_p(x11.XOpenDisplay(None))
    assert display, "cannot open the display"

    keymap = ctypes.create_string_buffer(32)
    x11.XQueryKeymap(display, keymap)
    for code in range(256):
        if keymap.raw[code // 8] >> code % 8 & 1:
            name = x11.XKeysymToString(c_ulong(x11.XkbKeycodeToKeysym(display, code, 0, 0)))
            print(name.decode() if name else f"keycode{code}")

    mask = c_uint()
    unwanted = [byref(kind()) for kind in (c_ulong, c_ulong, c_int, c_int, c_int, c_int)]
    x11.XQueryPointer(display, c_ulong(x11.XDefaultRootWindow(display)), *unwanted, byref(mask))
    for button in range(1, 6):
        if mask.value >> 7 + button & 1:
            print(f"button{button}")
