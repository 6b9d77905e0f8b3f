"""Names the key-exchange groups of a Python TLS context, whatever the system's defaults are."""

import _ssl
import ctypes
import ssl

_SSL_CTRL_SET_GROUPS_LIST = 92


def set_groups(context: ssl.SSLContext, groups: str) -> None:
    """`set_ecdh_curve` takes neither a list nor X25519, so this calls OpenSSL itself."""
    # The SSL_CTX pointer is the first field after the object's header.
    native = ctypes.c_void_p.from_address(id(context) + object.__basicsize__)
    control = ctypes.CDLL(_ssl.__file__).SSL_CTX_ctrl
    if not control(native, _SSL_CTRL_SET_GROUPS_LIST, ctypes.c_long(0), groups.encode()):
        raise ValueError(f"OpenSSL does not know the groups {groups}")
