"""Loads the C library and tells it the names of the code points."""

import ctypes
from ctypes import c_char_p, c_uint16, c_uint32
from typing import Any

from tlsgate import registry
from tlsgate.errors import TlsgateError
from tlsgate.resources import BUILT

try:
    _LIBRARY = ctypes.CDLL(str(BUILT / "libtlsgate.so"))
except OSError as error:
    raise TlsgateError(f"cannot load the inspector: {error}") from error


def function(name: str, result: Any, *parameters: Any) -> Any:
    """The library's function of that name, with these ctypes."""
    return ctypes.CFUNCTYPE(result, *parameters, use_errno=True)((name, _LIBRARY))


# The library keeps pointers into these.
_NAMES = [
    (parameter, code_point, entry.name.encode())
    for parameter, table in enumerate([registry.VERSIONS, registry.CIPHER_SUITES, registry.GROUPS])
    for code_point, entry in table.items()
]
_name_code_point = function("tg_name_code_point", None, c_uint32, c_uint16, c_char_p)
for _name in _NAMES:
    _name_code_point(*_name)
