"""Answers `tlsgate.control`."""

import asyncio
import json
import logging
import os
import socket
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from tlsgate.errors import TlsgateError
from tlsgate.policy.model import Policy
from tlsgate.running import footprint
from tlsgate.running.controller import Controller

LOGGER = logging.getLogger(__name__)
_LONGEST_REQUEST = 64 << 20


async def _answer(controller: Controller, line: bytes) -> dict[str, Any]:
    try:
        match json.loads(line):
            case {"command": "status"}:
                return {"result": await controller.status()}
            case {"command": "install", "policy": str(policy)}:
                return {"result": await controller.install(Policy.from_json(policy))}
    except TlsgateError as error:
        return {"error": str(error)}
    except (json.JSONDecodeError, UnicodeDecodeError):
        pass
    except Exception as error:
        LOGGER.exception("a request failed")
        return {"error": f"the running gate failed at this ({error!r}); see its log"}
    return {"error": "the running gate does not understand this; is it another release?"}


def listen(path: Path) -> socket.socket:
    """A socket for this user alone."""
    footprint.unlink_socket(path)
    listener = socket.socket(socket.AF_UNIX)
    os.fchmod(listener.fileno(), 0o600)
    try:
        listener.bind(str(path))
    except OSError as error:
        listener.close()
        raise TlsgateError(f"cannot listen at {path}: {error.strerror or error}") from None
    listener.listen()
    return listener


async def serve(listener: socket.socket, controller: Controller) -> None:
    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError):
            answer = await _answer(controller, await reader.readline())
            writer.write(json.dumps(answer).encode() + b"\n")
            await writer.drain()

    server = await asyncio.start_unix_server(converse, sock=listener, limit=_LONGEST_REQUEST)
    await server.serve_forever()
