import argparse
import asyncio
import logging
import os
import signal
from contextlib import AsyncExitStack, ExitStack, closing, suppress
from pathlib import Path

from tlsgate.errors import TlsgateError
from tlsgate.policy.loading import load
from tlsgate.policy.model import Policy
from tlsgate.running import control_server, footprint, installed, systemd
from tlsgate.running.config import Config
from tlsgate.running.controller import Controller
from tlsgate.running.event_log import EventLog
from tlsgate.running.options import add_device_options, add_gate_options, read_config

LOGGER = logging.getLogger(__name__)

EXAMPLES = """\
examples:
  tlsgate run --policy baseline --inside eth1 --outside eth2
  tlsgate run --policy mine.yaml --enforce --events events.jsonl --inside eth1 --outside eth2
  tlsgate run --policy baseline --switch 127.0.0.1:9559 --ports 1:2 --fallback eth3
  tlsgate run --config /etc/tlsgate/gate.yaml

When it stops, the switch and XDP go on forwarding and enforcing; `tlsgate remove` ends that."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add_gate_options(parser)
    add_device_options(parser)


async def _start(config: Config, policy: Policy, resources: AsyncExitStack) -> Controller:
    with ExitStack() as on_failure:
        if config.events and not os.path.lexists(config.events):
            on_failure.callback(_unlink_if_empty, config.events)
        log = resources.enter_context(closing(EventLog(config.events)))
        controller = Controller(config, policy, log)
        await controller.open(resources)
        if config.metrics:
            from tlsgate.running.metrics import Metrics

            metrics = resources.enter_context(closing(Metrics(config.metrics, controller)))
        await controller.start()
        if config.metrics:
            metrics.ready = True
        on_failure.pop_all()
    return controller


def _unlink_if_empty(path: Path) -> None:
    with suppress(OSError):
        if not path.stat().st_size:
            path.unlink()


async def _serve(config: Config, policy: Policy) -> int:
    async with AsyncExitStack() as resources:
        resources.enter_context(footprint.lock(config.control))
        listener = resources.enter_context(control_server.listen(config.control))
        resources.callback(footprint.unlink_socket, config.control)
        controller = await _start(config, policy, resources)
        LOGGER.info(
            "ready: %s %s on %s",
            "enforcing" if config.enforce else "monitoring with",
            controller.policy.name,
            ", ".join(device.name for device in controller.devices if device.connected),
        )
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(controller.serve())
                tasks.create_task(control_server.serve(listener, controller))
                tasks.create_task(systemd.report_alive())
        except asyncio.CancelledError:
            installed.forget(config.control)
            if controller.policy.name != policy.name:
                LOGGER.info("the next start replaces %s", controller.policy.name)
            raise
        except Exception:
            # A controller that is partly alive is worse than one that is started again.
            LOGGER.exception("stopping on a fault of its own; the devices go on")
    return os.EX_SOFTWARE


async def _serve_until_stopped(config: Config, policy: Policy) -> int:
    serving = asyncio.create_task(_serve(config, policy))

    def stop() -> None:
        if not serving.cancelling():
            serving.cancel()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        return await serving
    LOGGER.info("stopped; the devices go on with their policy until `tlsgate remove`")
    return 0


def run(arguments: argparse.Namespace) -> int:
    config = read_config(arguments)
    if not config.policy:
        raise TlsgateError("give a policy, such as --policy baseline")
    policy = load(config.policy)
    logging.basicConfig(format="tlsgate: %(message)s", level=logging.INFO)
    # Log rotation needs no signal, and one that is sent from habit must do no harm.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.umask(0o027)
    return asyncio.run(_serve_until_stopped(config, policy))
