"""A station's counts and readings, for Prometheus and the log. Nothing here names a person."""

import logging
from collections import defaultdict
from contextlib import suppress
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from acquisition.capture import lockouts
from acquisition.capture.attempt import Attempt
from acquisition.capture.faults import Faults
from acquisition.outcomes import Decision
from acquisition.recording import drift
from acquisition.storage.outages import Unavailable
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from devices.box import Box
from devices.errors import DeviceError

LATENCY_BUCKETS = 0.25, 0.5, 1, 1.1, 1.15, 1.2, 1.3, 1.5, 2, 3, 5
FRAME_FAULTS = {"frame_lost": "lost", "frame_missing": "lost", "incomplete_frame": "incomplete"}
IDLE = "no_finger", "busy", "cancelled"  # how a kiosk's wait ends when nobody comes

log = logging.getLogger(__name__)


class Metrics(Collector):
    def __init__(self, box: Box, store: Store, faults: Faults) -> None:
        self.light_levels: dict[str, float] = {}  # at each one's latest capture
        self.registry = registry = CollectorRegistry()
        self._box = box
        self._store = store
        self._faults = faults
        self._captures = Counter("swirbox_captures", "Stored", ["decision"], registry=registry)
        self._failures = Counter(
            "swirbox_capture_failures", "By cause", ["code", "device"], registry=registry
        )
        self._frames = Counter(
            "swirbox_bad_frames", "Lost or incomplete", ["kind", "device"], registry=registry
        )
        self._latency = Histogram(
            "swirbox_capture_seconds",
            "From a still finger to the durable capture",
            buckets=LATENCY_BUCKETS,
            registry=registry,
        )
        for decision in get_args(Decision):
            self._captures.labels(decision)
        registry.register(self)

    def stored(self, capture: Capture, seconds: float) -> None:
        self._captures.labels(capture.decision).inc()
        self._latency.observe(seconds)
        log.info("captured", extra={"capture_id": capture.id, "total_s": round(seconds, 3)})

    def failed(self, attempt: Attempt, code: str, error: Exception) -> None:
        if attempt.call.kiosk and code in IDLE and not attempt.has_finger:
            return
        device = error.device if isinstance(error, DeviceError) else ""
        self._failures.labels(code, device).inc()
        if code in FRAME_FAULTS:
            self._frames.labels(FRAME_FAULTS[code], device).inc()
        if device or code == "disk_full":  # other messages may quote what a caller sent
            log.warning("a capture failed: %s", error, extra={"code": code, "device": device})

    def counts(self) -> dict[str, dict[str, int]]:
        """Captures by decision and failures by code, since the start."""
        counts: dict[str, dict[str, int]] = {}
        for group, counter in ("captures", self._captures), ("failures", self._failures):
            counts[group] = defaultdict(int)
            for sample in next(iter(counter.collect())).samples:
                if sample.name.endswith("_total"):
                    counts[group][next(iter(sample.labels.values()))] += int(sample.value)
        return counts

    def collect(self) -> list[Metric]:
        heat = GaugeMetricFamily("swirbox_temperature_celsius", "Of a sensor", labels=["device"])
        for device, celsius in self._box.temperatures_c.items():
            heat.add_metric([device], celsius)
        levels = GaugeMetricFamily("swirbox_light_level", "1 is as calibrated", labels=["light"])
        for light, level in self.light_levels.items():
            levels.add_metric([light], level)
        due = bool(drift.due(self.light_levels))
        faults = GaugeMetricFamily("swirbox_fault", "1 while it lasts", labels=["device", "code"])
        for fault in self._faults.current():
            faults.add_metric([fault.device, fault.code], 1)
        locked = GaugeMetricFamily("swirbox_kiosks_locked_out", "After attacks")
        with suppress(Unavailable):
            locked.add_metric([], len(lockouts.locked_out(self._store)))
        return [
            heat,
            levels,
            faults,
            locked,
            GaugeMetricFamily("swirbox_calibration_due", "1 when a light has drifted", due),
            GaugeMetricFamily("swirbox_ready", "1 while there is no fault", not faults.samples),
            GaugeMetricFamily("swirbox_disk_free_bytes", "For captures", self._store.free_bytes()),
            CounterMetricFamily("swirbox_restarts", "Of the hardware process", self._box.restarts),
        ]
