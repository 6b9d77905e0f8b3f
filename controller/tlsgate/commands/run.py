import argparse
import asyncio
import logging
import os
import signal
from contextlib import AsyncExitStack, closing, suppress

from tlsgate.errors import TlsgateError
from tlsgate.policy.loading import load
from tlsgate.policy.model import Policy
from tlsgate.running import control_server, footprint
from tlsgate.running.config import Config
from tlsgate.running.controller import Controller
from tlsgate.running.event_log import EventLog
from tlsgate.running.options import add_device_options, read_config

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
    option = parser.add_argument
    option("--policy", metavar="P", help="a shipped policy's name, or a file")
    option("--enforce", action="store_const", const=True, help="block; the default is to monitor")
    option("--events", metavar="FILE", help="append events here (default: standard output)")
    option("--metrics", metavar="[HOST:]PORT", help="serve Prometheus metrics (on 127.0.0.1)")
    option("--timeout", metavar="SECONDS", help="how long a handshake may take (default: 60)")
    option("--flows", metavar="N", help="handshakes under way at once (default: 65536)")
    option(
        "--one-way", action="store_const", const=True, help="only the servers' packets pass here"
    )
    add_device_options(parser)


async def _serve(config: Config, policy: Policy) -> None:
    async with AsyncExitStack() as resources:
        resources.enter_context(footprint.lock(config.control))
        log = resources.enter_context(closing(EventLog(config.events)))
        controller = Controller(config, policy, log)
        await controller.open(resources)
        listener = resources.enter_context(control_server.listen(config.control))
        resources.callback(config.control.unlink, missing_ok=True)
        if config.metrics:
            from tlsgate.running.metrics import Metrics

            metrics = resources.enter_context(closing(Metrics(config.metrics, controller)))
        await controller.start()
        if config.metrics:
            metrics.ready = True
        LOGGER.info(
            "ready: %s %s on %s",
            "enforcing" if config.enforce else "monitoring with",
            policy.name,
            ", ".join(device.name for device in controller.devices),
        )
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(controller.serve())
            tasks.create_task(control_server.serve(listener, controller))


async def _serve_until_stopped(config: Config, policy: Policy) -> None:
    serving = asyncio.create_task(_serve(config, policy))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    with suppress(asyncio.CancelledError):
        await serving
    LOGGER.info("stopped; the devices go on with their policy until `tlsgate remove`")


def run(arguments: argparse.Namespace) -> int:
    config = read_config(arguments)
    if not config.policy:
        raise TlsgateError("give a policy, such as --policy baseline")
    policy = load(config.policy)
    logging.basicConfig(format="tlsgate: %(message)s", level=logging.INFO)
    # Log rotation needs no signal, and one that is sent from habit must do no harm.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.umask(0o027)
    asyncio.run(_serve_until_stopped(config, policy))
    return 0
