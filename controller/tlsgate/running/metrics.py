"""Serves the gate's status to Prometheus."""

import asyncio
from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from tlsgate.errors import TlsgateError
from tlsgate.running.config import LOOPBACK, split_address
from tlsgate.running.controller import Controller

_ANSWER_SECONDS = 10


def _families(status: dict[str, Any]) -> Iterator[Metric]:
    def counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
        return CounterMetricFamily(f"tlsgate_{name}", meaning, labels=labels)

    def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"tlsgate_{name}", meaning, labels=labels)

    written = counter("events_written", "Events written to the log")
    lost = counter("events_lost", "Events that did not reach the log")
    handshakes = counter("handshakes", "Handshakes judged", "device", "verdict", "action")
    reasons = counter("reasons", "Failed checks and other reasons", "device", "reason")
    counts: dict[str, CounterMetricFamily] = {}
    used = gauge("table_used", "Entries in use", "device", "table")
    size = gauge("table_size", "Entries there is room for", "device", "table")
    up = gauge("device_up", "1 if it is connected", "device")
    info = gauge("device_info", "What it is set to do", "device", "policy", "mode", "punts_to")
    written.add_metric([], status["events"]["written"])
    lost.add_metric([], status["events"]["lost"])
    for device in status["devices"]:
        name, mode = device["name"], "enforcing" if device["enforcing"] else "monitoring"
        up.add_metric([name], int(device["connected"]))
        info.add_metric([name, device["policy"] or "", mode, device["punts_to"] or ""], 1)
        for outcome in device["handshakes"]:
            handshakes.add_metric([name, outcome["verdict"], outcome["action"]], outcome["count"])
        for reason, count in device["reasons"].items():
            reasons.add_metric([name, reason], count)
        for key, count in device["counters"].items():
            if key != "events_lost":
                family = counter(key, f"The counter {key} of `tlsgate status`", "device")
                counts.setdefault(key, family).add_metric([name], count)
        for table, use in device["tables"].items():
            used.add_metric([name, table], use["used"])
            size.add_metric([name, table], use["size"])
    yield from (written, lost, handshakes, reasons, *counts.values(), used, size, up, info)


class Metrics(Collector):
    """Listens at once, and has figures once `ready` is set."""

    def __init__(self, address: str, controller: Controller) -> None:
        self.ready = False
        self._controller, self._loop = controller, asyncio.get_running_loop()
        host, port = split_address(address, LOOPBACK)
        registry = CollectorRegistry()
        registry.register(self)
        try:
            start_http_server(port, host, registry)
        except OSError as error:
            raise TlsgateError(f"cannot serve metrics at {host}:{port}: {error.strerror}") from None

    def collect(self) -> Iterator[Metric]:
        if self.ready:
            status = asyncio.run_coroutine_threadsafe(self._controller.status(), self._loop)
            yield from _families(status.result(_ANSWER_SECONDS))

    def close(self) -> None:
        self.ready = False
