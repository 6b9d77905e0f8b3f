"""Real OpenSSL connections, made in memory. Python's own OpenSSL may have no ML-KEM, so this loads
the library by itself."""

import ctypes
from ctypes import c_char_p, c_int, c_long, c_uint, c_void_p
from pathlib import Path
from typing import NamedTuple

from topologies.lab.prerequisites import ML_KEM_OPENSSL

# Whether the client sent it, and the bytes.
Flight = tuple[bool, bytes]

_NEWER = ML_KEM_OPENSSL.parents[1] / "lib/libssl.so"
HAS_ML_KEM = _NEWER.exists()
_SSL = ctypes.CDLL(str(_NEWER) if HAS_ML_KEM else "libssl.so.3")
_SET_HOST_NAME = 55
_CONFIGURE_ANYTHING = 0x2 | 0x4 | 0x8 | 0x20

for _name, _result, *_parameters in [
    ("TLS_method", c_void_p),
    ("BIO_s_mem", c_void_p),
    ("BIO_new", c_void_p, c_void_p),
    ("BIO_read", c_int, c_void_p, c_char_p, c_int),
    ("BIO_write", c_int, c_void_p, c_char_p, c_int),
    ("SSL_CONF_CTX_new", c_void_p),
    ("SSL_CONF_CTX_set_flags", c_uint, c_void_p, c_uint),
    ("SSL_CONF_CTX_set_ssl_ctx", None, c_void_p, c_void_p),
    ("SSL_CONF_cmd", c_int, c_void_p, c_char_p, c_char_p),
    ("SSL_CTX_new", c_void_p, c_void_p),
    ("SSL_new", c_void_p, c_void_p),
    ("SSL_free", None, c_void_p),
    ("SSL_set_bio", None, c_void_p, c_void_p, c_void_p),
    ("SSL_ctrl", c_long, c_void_p, c_int, c_long, c_char_p),
    ("SSL_connect", c_int, c_void_p),
    ("SSL_accept", c_int, c_void_p),
    ("SSL_write", c_int, c_void_p, c_char_p, c_int),
    ("SSL_shutdown", c_int, c_void_p),
    ("SSL_get1_session", c_void_p, c_void_p),
    ("SSL_set_session", c_int, c_void_p, c_void_p),
]:
    getattr(_SSL, _name).restype, getattr(_SSL, _name).argtypes = _result, _parameters


class Kind(NamedTuple):
    """In the words of SSL_CONF_cmd. A client that `offers` another group first is told to retry."""

    version: str = "TLSv1.3"
    group: str = "X25519"
    ciphers: str = "ECDHE+AESGCM"
    resumed: bool = False
    offers: str = ""


def _context(**settings: object) -> int:
    context, configuration = _SSL.SSL_CTX_new(_SSL.TLS_method()), _SSL.SSL_CONF_CTX_new()
    _SSL.SSL_CONF_CTX_set_flags(configuration, _CONFIGURE_ANYTHING)
    _SSL.SSL_CONF_CTX_set_ssl_ctx(configuration, context)
    for name, value in settings.items():
        if _SSL.SSL_CONF_cmd(configuration, name.encode(), str(value).encode()) <= 0:
            raise ValueError(f"OpenSSL refuses {name} = {value}")
    return int(context)


class _End:
    def __init__(self, context: int) -> None:
        self.ssl = _SSL.SSL_new(context)
        self.incoming, self.outgoing = (_SSL.BIO_new(_SSL.BIO_s_mem()) for _ in range(2))
        _SSL.SSL_set_bio(self.ssl, self.incoming, self.outgoing)

    def send_to(self, peer: "_End") -> bytes:
        buffer = ctypes.create_string_buffer(1 << 15)
        length = max(_SSL.BIO_read(self.outgoing, buffer, len(buffer)), 0)
        _SSL.BIO_write(peer.incoming, buffer, length)
        return ctypes.string_at(buffer, length)


class Peers:
    """A client and a server. `chain` is a PEM file that holds the key too."""

    def __init__(self, kind: Kind, chain: Path, **server_settings: object) -> None:
        both = {"CipherString": f"{kind.ciphers}:@SECLEVEL=0", "MinProtocol": "TLSv1"}
        offered = ":".join(filter(None, [kind.offers, kind.group]))
        self._client = _context(**both, Groups=offered)
        self._server = _context(
            **both,
            MaxProtocol=kind.version,
            Groups=kind.group,
            Certificate=chain,
            PrivateKey=chain,
            **server_settings,
        )
        self._resumes, self._session = kind.resumed, None
        if kind.resumed:
            self.connect("first.test")

    def connect(self, name: str) -> list[Flight]:
        """A handshake, a short request and a short answer."""
        client, server = _End(self._client), _End(self._server)
        _SSL.SSL_ctrl(client.ssl, _SET_HOST_NAME, 0, name.encode("latin-1"))
        _SSL.SSL_set_session(client.ssl, self._session)
        flights = []
        for _ in range(3):
            connected = _SSL.SSL_connect(client.ssl) == 1
            flights.append((True, client.send_to(server)))
            _SSL.SSL_accept(server.ssl)
            flights.append((False, server.send_to(client)))
        if not connected:
            raise RuntimeError("the handshake failed")
        if self._resumes and not self._session:
            self._session = _SSL.SSL_get1_session(client.ssl)
        for end, peer, size in (client, server, 80), (server, client, 200):
            _SSL.SSL_write(end.ssl, bytes(size), size)
            flights.append((end is client, end.send_to(peer)))
        for end in client, server:
            _SSL.SSL_shutdown(end.ssl)
            _SSL.SSL_free(end.ssl)
        return [flight for flight in flights if flight[1]]
