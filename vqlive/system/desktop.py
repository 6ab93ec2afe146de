"""What a window needs in order to stay on top, on Wayland and on macOS."""

import ctypes
import os
import sys

# From AppKit's NSWindow.h.
_CAN_JOIN_ALL_SPACES = 1 << 0
_FULL_SCREEN_AUXILIARY = 1 << 8
_NONACTIVATING_PANEL = 1 << 7


def is_wayland_session() -> bool:
    return bool(os.environ.get("WAYLAND_DISPLAY"))


def build_qt_arguments() -> list[str]:
    """Return the command line for `QApplication`."""
    if sys.platform == "darwin":
        # Cocoa reports each argument as a file to open, and Qt discards those that it was given.
        return ["vqlive", *sys.orig_argv[1:]]
    if is_wayland_session() and not os.environ.get("QT_QPA_PLATFORM"):
        # Only under XWayland can a window stay on top. Qt uses the first platform that loads.
        return ["vqlive", "-platform", "xcb;wayland"]
    return ["vqlive"]


def join_all_spaces(view_address: int) -> None:
    """Show the `NSPanel` of the `NSView` at `view_address` in every Space, full-screen ones too.

    Qt has no flag for this: its panels only move to the Space that is active when they are shown.
    """
    panel_address = _send_message(view_address, b"window")
    style_mask = _send_message(panel_address, b"styleMask")
    _send_message(panel_address, b"setStyleMask:", style_mask | _NONACTIVATING_PANEL)
    behavior = _CAN_JOIN_ALL_SPACES | _FULL_SCREEN_AUXILIARY
    _send_message(panel_address, b"setCollectionBehavior:", behavior)


def _send_message(receiver_address: int, selector_name: bytes, *arguments: int) -> int:
    """Call an Objective-C method whose arguments and result are pointers or `NSUInteger`s."""
    runtime = ctypes.CDLL("/usr/lib/libobjc.A.dylib")
    runtime.sel_registerName.restype = ctypes.c_size_t
    # On Apple silicon, objc_msgSend must be called with the method's exact, non-variadic prototype.
    runtime.objc_msgSend.argtypes = [ctypes.c_size_t] * (2 + len(arguments))
    runtime.objc_msgSend.restype = ctypes.c_size_t
    selector = runtime.sel_registerName(selector_name)
    return int(runtime.objc_msgSend(receiver_address, selector, *arguments))
