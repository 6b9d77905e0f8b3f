"""One P4Runtime session, as the primary controller."""

import asyncio
import ipaddress
import re
import ssl
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import finsy
import grpc
from finsy.p4client import P4RpcStatus
from finsy.proto import p4r, p4r_grpc

from tlsgate.errors import TlsgateError
from tlsgate.running.config import SwitchConfig, split_address

# The same for every tlsgate, so that a second one is turned away and does not take over.
ELECTION_ID = p4r.Uint128(high=1)
INSERT, MODIFY, DELETE = p4r.Update.INSERT, p4r.Update.MODIFY, p4r.Update.DELETE
_CONNECT_SECONDS = 5
_REQUEST_SECONDS = 30
_BATCH = 2000
_SILENCES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)
_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_metadata_size", 1 << 20),
    ("grpc.use_local_subchannel_pool", 1),
    # The shortest that a gRPC server allows by default.
    ("grpc.keepalive_time_ms", 300_000),
    ("grpc.keepalive_timeout_ms", 10_000),
]


class SwitchError(TlsgateError):
    """The switch is gone, or refused a request."""


class UnreachableError(SwitchError):
    """The switch does not answer."""


def packet_out(payload: bytes) -> p4r.StreamMessageRequest:
    return p4r.StreamMessageRequest(packet=p4r.PacketOut(payload=payload))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _credentials(ca: Path, cert: Path, key: Path) -> grpc.ChannelCredentials:
    credentials = grpc.ssl_channel_credentials(*(path.read_bytes() for path in (ca, key, cert)))
    # gRPC would only say that it cannot connect.
    context, fault = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), f"{ca} holds no PEM certificate"
    try:
        context.load_verify_locations(ca)
        fault = f"{cert} and {key} are not a PEM certificate and its unencrypted key"
        context.load_cert_chain(cert, key, password="")
    except ssl.SSLError:
        raise SwitchError(fault) from None
    return credentials


def _channel(config: SwitchConfig) -> grpc.aio.Channel:
    if config.ca and config.cert and config.key:
        credentials = _credentials(config.ca, config.cert, config.key)
        return grpc.aio.secure_channel(config.switch, credentials, _OPTIONS)
    if not config.insecure and not _is_loopback(split_address(config.switch)[0]):
        raise TlsgateError(
            f"{config.switch} is not on loopback: give --ca, --cert and --key for mutual TLS, "
            "or --insecure for plaintext"
        )
    return grpc.aio.insecure_channel(config.switch, _OPTIONS)


def _explain(error: grpc.aio.AioRpcError) -> str:
    status = P4RpcStatus.from_rpc_error(error)
    detail = next((failure.message for failure in status.details.values()), error.details())
    if re.search("CERTIFICATE_VERIFY_FAILED|verification check|Peer name", str(detail), re.I):
        return "has a certificate that is not from this CA, or not for this address"
    if "WRONG_VERSION_NUMBER" in str(detail):
        return "does not speak TLS"
    if error.code() in _SILENCES:
        return f"cannot be reached ({str(detail).rpartition(': ')[2]})"
    if "assign device" in str(detail):
        return "did not take the pipeline: are the device id and the target right?"
    if "Election id already exists" in str(detail):
        return "is in the hands of another tlsgate"
    return f"refused a request ({' '.join(str(detail or error.code().name).split())})"


class Connection:
    def __init__(self, config: SwitchConfig) -> None:
        self._config = config
        self._channel = _channel(config)
        self._stub: Any = p4r_grpc.P4RuntimeStub(self._channel)
        self._device: dict[str, Any] = {"device_id": config.device_id}
        self._primary = self._device | {"election_id": ELECTION_ID}

    @contextmanager
    def _errors(self) -> Iterator[None]:
        subject = f"the switch at {self._config.switch}"
        try:
            yield
        except grpc.aio.AioRpcError as error:
            kind = UnreachableError if error.code() in _SILENCES else SwitchError
            raise kind(f"{subject} {_explain(error)}") from None
        except TimeoutError:
            raise UnreachableError(f"{subject} cannot be reached (no answer)") from None
        except (asyncio.InvalidStateError, grpc.aio.UsageError):
            raise SwitchError(f"{subject} has closed the connection") from None
        except asyncio.CancelledError:
            # This is also how gRPC ends the calls on a channel that another task has closed.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise SwitchError(f"{subject} was lost") from None

    async def aclose(self) -> None:
        await self._channel.close()

    async def check(self) -> None:
        """Reach the switch without asking to be its controller."""
        with self._errors():
            await self._stub.Capabilities(p4r.CapabilitiesRequest(), timeout=_CONNECT_SECONDS)

    async def become_primary(self) -> None:
        await self.check()
        self._stream = self._stub.StreamChannel()
        arbitration = p4r.MasterArbitrationUpdate(**self._primary)
        await self.send(p4r.StreamMessageRequest(arbitration=arbitration))
        with self._errors():
            await asyncio.wait_for(self.receive(), _CONNECT_SECONDS)

    async def send(self, message: p4r.StreamMessageRequest) -> None:
        with self._errors():
            await self._stream.write(message)

    async def receive(self) -> p4r.StreamMessageResponse:
        with self._errors():
            message: p4r.StreamMessageResponse = await self._stream.read()
            if not isinstance(message, p4r.StreamMessageResponse):
                raise asyncio.InvalidStateError
        if message.HasField("arbitration") and message.arbitration.status.code:
            raise SwitchError(f"the switch at {self._config.switch} obeys another controller")
        return message

    async def cookie(self) -> int | None:
        """That of the pipeline which the switch runs, if it runs one."""
        kind = p4r.GetForwardingPipelineConfigRequest
        request = kind(response_type=kind.COOKIE_ONLY, **self._device)
        with self._errors():
            try:
                reply = await self._stub.GetForwardingPipelineConfig(
                    request, timeout=_REQUEST_SECONDS
                )
            except grpc.aio.AioRpcError as error:
                if error.code() == grpc.StatusCode.FAILED_PRECONDITION:
                    return None
                raise
        return int(reply.config.cookie.cookie)

    async def push(self, schema: finsy.P4Schema) -> None:
        """Replace the pipeline, which wipes the switch's state."""
        kind = p4r.SetForwardingPipelineConfigRequest
        request = kind(
            action=kind.VERIFY_AND_COMMIT, config=schema.get_pipeline_config(), **self._primary
        )
        with self._errors():
            await self._stub.SetForwardingPipelineConfig(request, timeout=4 * _REQUEST_SECONDS)

    async def write(self, kind: Any, entities: Iterable[p4r.Entity]) -> None:
        updates = [p4r.Update(type=kind, entity=entity) for entity in entities]
        for start in range(0, len(updates), _BATCH):
            request = p4r.WriteRequest(updates=updates[start : start + _BATCH], **self._primary)
            with self._errors():
                await self._stub.Write(request, timeout=_REQUEST_SECONDS)

    async def put(self, entity: p4r.Entity) -> None:
        """Write an entity that may be there already."""
        try:
            await self.write(MODIFY, [entity])
        except SwitchError:
            await self.write(INSERT, [entity])

    async def read(self, *patterns: p4r.Entity) -> list[p4r.Entity]:
        request = p4r.ReadRequest(entities=patterns, **self._device)
        with self._errors():
            replies: AsyncIterator[Any] = self._stub.Read(request, timeout=_REQUEST_SECONDS)
            return [entity async for reply in replies for entity in reply.entities]
