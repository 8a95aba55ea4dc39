"""The functions of Aravis 0.8 that we call, through ctypes."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from functools import cache
from typing import Any

LIBRARY = "libaravis-0.8.so.0"
# A letter for each type. A signature is the result, a colon, the arguments, and "!" for a GError.
TYPES: dict[str, Any] = {
    "-": None,
    "p": c_void_p,
    "s": c_char_p,
    "S": POINTER(c_char_p),
    "i": c_int,
    "q": c_int64,
    "Q": c_uint64,
    "z": c_size_t,
    "d": c_double,
}
SIGNATURES = {
    "g_error_free": "-:p",
    "g_free": "-:p",
    "g_inet_address_new_from_string": "p:s",
    "g_object_unref": "-:p",
    "g_type_check_instance_is_a": "i:pz",
    "arv_get_major_version": "i:",
    "arv_get_minor_version": "i:",
    "arv_get_micro_version": "i:",
    "arv_buffer_get_frame_id": "Q:p",
    "arv_buffer_get_image_data": "p:pp",
    "arv_buffer_get_image_padding": "-:ppp",
    "arv_buffer_get_payload_type": "i:p",
    "arv_buffer_get_status": "i:p",
    "arv_buffer_get_timestamp": "Q:p",
    "arv_buffer_new_allocate": "p:z",
    "arv_device_create_stream": "p:ppp!",
    "arv_device_error_quark": "i:",
    "arv_device_get_feature": "p:ps",
    "arv_device_get_genicam": "p:p",
    "arv_device_get_genicam_xml": "p:pp",
    "arv_device_set_access_check_policy": "-:pi",
    "arv_device_set_range_check_policy": "-:pi",
    "arv_dom_document_get_document_element": "p:p",
    "arv_dom_element_set_attribute": "-:pss",
    "arv_gc_boolean_get_type": "z:",
    "arv_gc_boolean_get_value": "i:p!",
    "arv_gc_boolean_set_value": "-:pi!",
    "arv_gc_command_execute": "-:p!",
    "arv_gc_command_get_type": "z:",
    "arv_gc_enumeration_dup_available_string_values": "S:pp!",
    "arv_gc_enumeration_get_string_value": "s:p!",
    "arv_gc_enumeration_get_type": "z:",
    "arv_gc_enumeration_set_string_value": "i:ps!",
    "arv_gc_feature_node_is_implemented": "i:p!",
    "arv_gc_float_get_type": "z:",
    "arv_gc_float_get_value": "d:p!",
    "arv_gc_float_set_value": "-:pd!",
    "arv_gc_integer_get_type": "z:",
    "arv_gc_integer_get_value": "q:p!",
    "arv_gc_integer_set_value": "-:pq!",
    "arv_gc_register_description_node_get_vendor_name": "s:p",
    "arv_gc_string_get_type": "z:",
    "arv_gc_string_get_value": "s:p!",
    "arv_gc_string_set_value": "-:ps!",
    "arv_gv_device_get_timestamp_tick_frequency": "Q:p!",
    "arv_gv_device_is_controller": "i:p",
    "arv_gv_device_new": "p:pp!",
    "arv_gv_device_set_stream_options": "-:pi",
    "arv_gv_stream_get_port": "i:p",
    "arv_stream_push_buffer": "-:pp",
    "arv_stream_timeout_pop_buffer": "p:pQ",
}
# Of ArvDeviceError.
UNREACHABLE = {2, 4, 5}  # not connected, transfer error, timeout
HELD = {10, 17, 18}  # not the controller, access denied, busy


class Refused(Exception):
    """The camera, or its XML, does not allow it."""


class Held(Refused):
    """Another program has the camera."""


class Unreachable(Exception):
    pass


class GError(ctypes.Structure):
    _fields_ = ("domain", c_int), ("code", c_int), ("message", c_char_p)


@cache
def load() -> ctypes.CDLL:
    """Raises OSError if it is not installed. GLib's functions are found through it too."""
    return ctypes.CDLL(LIBRARY)


class Library:
    """`Library(signatures).name(...)` calls that function, and raises what it reports."""

    def __init__(self, signatures: dict[str, str]) -> None:
        self._signatures = signatures

    def __getattr__(self, name: str) -> Any:
        result, arguments = self._signatures[name].split(":")
        function = load()[name]
        function.restype = TYPES[result]
        function.argtypes = [TYPES[letter] for letter in arguments.replace("!", "p")]

        def checked(*values: Any) -> Any:
            error = POINTER(GError)()
            answer = function(*values, byref(error))
            if error:
                raise _exception(error)
            return answer

        setattr(self, name, checked if "!" in arguments else function)
        return getattr(self, name)


def _exception(error: Any) -> Exception:
    found = error.contents
    code = found.code if found.domain == arv.arv_device_error_quark() else None
    message = found.message.decode(errors="replace")
    arv.g_error_free(error)
    return (Unreachable if code in UNREACHABLE else Held if code in HELD else Refused)(message)


arv = Library(SIGNATURES)
