"""The C side of pylink, as its library's debugging information declares it."""

import ctypes
import os
from contextlib import contextmanager
from ctypes import PYFUNCTYPE, c_char_p, c_double, c_int, c_short, c_uint, c_void_p
from pathlib import Path

import numpy as np
import pylink

CORE = ctypes.PyDLL(str(Path(pylink.__file__).with_name("libeyelink_core-2.0.so.0")))
STAND_IN = ctypes.CDLL(os.environ["GAZELAB_STAND_IN"])
RELAYED = {
    "set_eyelink_address": (c_short, c_char_p),
    "open_eyelink_connection": (c_short,),
    "eyelink_is_connected": (c_short,),
    "eyelink_close": (c_short, c_short),
    "eyelink_get_tracker_version": (c_short, c_void_p),
    "eyelink_tracker_double_usec": (c_double,),
    "pump_delay": (None, c_uint),
    "set_offline_mode": (None,),
    "eyecmd_printf": (c_short, c_char_p),
    "eyelink_read_request": (c_short, c_char_p),
    "eyelink_read_reply": (c_short, c_void_p),
    "eyelink_send_message_ex": (c_short, c_int, c_char_p),
    "open_data_file": (c_short, c_char_p),
    "close_data_file": (c_short,),
    "receive_data_file_feedback64": (c_int, c_char_p, c_char_p, c_short, c_void_p),
    "start_recording": (c_short, *[c_short] * 4),
    "stop_recording": (None,),
    "check_recording": (c_short,),
    "eyelink_get_next_data": (c_short, c_void_p),
    "eyelink_get_float_data": (c_short, c_void_p),
    "do_tracker_setup": (c_short,),
    "exit_calibration": (None,),
    "eyelink_draw_cross_hair": (c_int, c_void_p),
}
SAMPLE = np.dtype(
    {
        "names": ["time", "type", "flags", "pa", "gx", "gy"],
        "formats": ["u4", "i2", "u2", "2f4", "2f4", "2f4"],
        "offsets": [0, 4, 6, 40, 48, 56],
        "itemsize": 268,
    }
)


class Hooks(ctypes.Structure):
    """The functions through which the core reaches pylink, and pylink our display."""

    _fields_ = (
        ("setup_cal_display", PYFUNCTYPE(c_short)),
        ("exit_cal_display", PYFUNCTYPE(None)),
        ("record_abort_hide", PYFUNCTYPE(None)),
        ("setup_image_display", PYFUNCTYPE(c_short, c_short, c_short)),
        ("image_title", PYFUNCTYPE(None, c_short, c_char_p)),
        ("draw_image_line", PYFUNCTYPE(None, c_short, c_short, c_short, c_char_p)),
        ("set_image_palette", PYFUNCTYPE(None, c_short, c_char_p, c_char_p, c_char_p)),
        ("exit_image_display", PYFUNCTYPE(None)),
        ("clear_cal_display", PYFUNCTYPE(None)),
        ("erase_cal_target", PYFUNCTYPE(None)),
        ("draw_cal_target", PYFUNCTYPE(None, c_short, c_short)),
        ("cal_target_beep", PYFUNCTYPE(None)),
        ("cal_done_beep", PYFUNCTYPE(None, c_short)),
        ("dc_done_beep", PYFUNCTYPE(None, c_short)),
        ("dc_target_beep", PYFUNCTYPE(None)),
        ("get_input_key", c_void_p),
        ("alert_printf", PYFUNCTYPE(None, c_char_p)),
    )


class CrossHair(ctypes.Structure):
    _fields_ = (
        ("version", c_short * 2),
        ("width", c_int),
        ("height", c_int),
        ("data", c_void_p * 2),
        ("draw_line", PYFUNCTYPE(None, c_void_p, *[c_int] * 5)),
        ("draw_lozenge", PYFUNCTYPE(None, c_void_p, *[c_int] * 5)),
        ("get_mouse_state", PYFUNCTYPE(None, *[c_void_p] * 4)),
    )


def hooks():
    CORE.get_all_hook_functions.restype = c_void_p
    return Hooks.from_address(CORE.get_all_hook_functions())


def poll_keys():
    """The core's own poll, through pylink's key hook: each key's code and modifier bits."""
    keys = iter(lambda: CORE.getkey_with_mod(None), 0)
    return [(key & 0xFFFF, key >> 16) for key in keys]


def write_text(address, text):
    ctypes.memmove(address, f"{text}\0".encode(), len(text) + 1)


@contextmanager
def answering(host):
    """Let the host's methods answer for the core. What they raise is raised on leaving."""
    raised = []

    def callback(name, result_type, *argument_types):
        def call(*arguments):
            texts = (a.decode() if isinstance(a, bytes) else a for a in arguments)
            try:
                return getattr(host, name)(*texts)
            except BaseException as error:
                raised.append(error)
                return -1

        return ctypes.CFUNCTYPE(result_type, *argument_types)(call)

    pointers = {name: c_void_p.in_dll(STAND_IN, f"host_{name}") for name in RELAYED}
    callbacks = {name: callback(name, *types) for name, types in RELAYED.items()}
    for name, pointer in pointers.items():
        pointer.value = ctypes.cast(callbacks[name], c_void_p).value
    try:
        yield host
    finally:
        for pointer in pointers.values():
            pointer.value = None
    if raised:
        raise raised[0]
