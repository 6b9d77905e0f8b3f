"""Runs an XDP program on one frame, by the kernel's BPF_PROG_TEST_RUN."""

import ctypes
import os
from ctypes import c_char_p, c_size_t, c_uint32

ABORTED, DROP, PASS, TX, REDIRECT = range(5)

_libbpf = ctypes.CDLL("libbpf.so.1")
_output = ctypes.create_string_buffer(16384)


class _Options(ctypes.Structure):
    """The start of libbpf's bpf_test_run_opts, which takes the rest as zero."""

    _fields_ = [
        ("size", c_size_t),
        ("data_in", c_char_p),
        ("data_out", ctypes.c_void_p),
        ("data_size_in", c_uint32),
        ("data_size_out", c_uint32),
        ("context_in", c_char_p),
        ("context_out", c_char_p),
        ("context_size_in", c_uint32),
        ("context_size_out", c_uint32),
        ("action", c_uint32),
        ("repeat", c_uint32),
    ]


def run_xdp(program, frame):
    """The program's action, and the frame as it left it. Nothing is sent."""
    options = _Options(
        ctypes.sizeof(_Options), frame, ctypes.addressof(_output), len(frame), len(_output)
    )
    if error := _libbpf.bpf_prog_test_run_opts(program, ctypes.byref(options)):
        raise OSError(-error, os.strerror(-error))
    return options.action, ctypes.string_at(_output, options.data_size_out)
