"""A Xenics Bobcat, through harvesters, for those who own a GenTL producer."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from genicam import genapi, gentl

from devices import gige
from devices.errors import DeviceError
from devices.features import Features, reason
from devices.profile import Setting
from devices.triggered import Buffer, TriggeredCamera

with warnings.catch_warnings():  # it changes the warning filters
    from harvesters.core import Harvester, ParameterKey, ParameterSet

POLL_S = 0.001
VALUED = (genapi.IBoolean, genapi.IEnumeration, genapi.IFloat, genapi.IInteger, genapi.IString)
HELD = (gentl.AccessDeniedException, gentl.ResourceInUseException, gentl.BusyException)


class GenApiFeatures(Features):
    refusals = (
        AttributeError,
        genapi.GenericException,
        # What the XML allows, the camera itself may still refuse.
        gentl.AccessDeniedException,
        gentl.ErrorException,
        gentl.InvalidAddressException,
        gentl.InvalidParameterException,
        gentl.InvalidValueException,
    )

    def __init__(self, remote_device: Any) -> None:
        self._map = remote_device.node_map
        self._port = remote_device.port

    def names(self) -> list[str]:
        return [
            n.node.name for n in self._map.nodes if isinstance(n, VALUED) and n.node.is_feature()
        ]

    def has(self, name: str) -> bool:
        with suppress(AttributeError, genapi.LogicalErrorException):
            return genapi.is_implemented(self._map.get_node(name))
        return False

    def read(self, name: str) -> Setting:
        node = self._map.get_node(name)
        if isinstance(node, genapi.IEnumeration):
            return node.to_string(False, True)
        return node.get_value(False, True)  # verify, ignore the cache

    def write(self, name: str, value: Setting) -> None:
        self._map.get_node(name).set_value(value)

    def execute(self, name: str) -> Callable[[], bool]:
        command = self._map.get_node(name)
        command.execute()
        return command.is_done

    def xml(self) -> str:
        url = self._port.url_info_list[0].url
        return gige.read_xml(url, lambda address, size: self._port.read(address, size)[1])

    def choices(self, name: str) -> list[str]:
        node = self._map.get_node(name)
        return list(node.symbolics) if isinstance(node, genapi.IEnumeration) else []


class Bobcat(TriggeredCamera):
    library = f"harvesters {version('harvesters')}"
    failures = (genapi.GenericException, gentl.GenericException)

    def _connect(self, connection: ExitStack, to_capture: bool) -> Features:
        # A new Harvester loads the producer anew: some never see a replugged camera otherwise.
        harvester = connection.enter_context(Harvester())
        harvester.add_file(self._producer())
        harvester.update()
        found = harvester.device_info_list
        if not found:
            self._try_producer()
        index = self._choose([str(device.property_dict["serial_number"]) for device in found])
        config = ParameterSet(
            {
                ParameterKey.NUM_BUFFERS_FOR_FETCH_CALL: self.profile.buffers,
                ParameterKey.ENABLE_AUTO_CHUNK_DATA_UPDATE: False,
            }
        )
        on_interrupt = signal.getsignal(signal.SIGINT)
        try:
            self._acquirer = connection.enter_context(harvester.create(index, config=config))
        except HELD:
            raise self._in_use() from None
        finally:
            if threading.current_thread() is threading.main_thread():  # where `create` takes it
                signal.signal(signal.SIGINT, on_interrupt)
        return GenApiFeatures(self._acquirer.remote_device)

    def _producer(self) -> str:
        path = self.profile.transport
        if not Path(path).is_file():
            raise self._no_producer(f"there is no file {path}" if path else "none is given")
        return path

    def _try_producer(self) -> None:
        """harvesters passes over a producer that does not load, as if it had found no camera."""
        try:
            with gentl.GenTLProducer.create_producer() as producer:
                producer.open(self.profile.transport)
        except gentl.ResourceInUseException:
            pass  # it has loaded already
        except gentl.GenericException as error:
            raise self._no_producer(
                f"{self.profile.transport} does not load: {reason(error)}"
            ) from None

    def _no_producer(self, cause: str) -> DeviceError:
        folders = filter(None, os.environ.get("GENICAM_GENTL64_PATH", "").split(os.pathsep))
        found = sorted(str(file) for folder in folders for file in Path(folder).glob("*.cti"))
        return DeviceError(
            self.name,
            "producer_missing",
            f"a GenTL producer is needed, and {cause} (found {', '.join(found) or 'none'} on "
            f'GENICAM_GENTL64_PATH). Set cameras.{self.name}.driver = "aravis" in the profile, '
            f"which needs none, or cameras.{self.name}.transport to a producer's .cti file.",
        )

    def _start(self) -> None:
        self._acquirer.start()

    def _stop(self) -> None:
        self._acquirer.stop()

    @contextmanager
    def _borrow(self, timeout_s: float) -> Iterator[Buffer | None]:
        stream = self._acquirer.data_streams[0].module
        deadline = time.monotonic() + timeout_s
        # genicam holds the GIL while it waits, so fetch only what is there.
        while not stream.num_awaiting_delivery:
            left_s = deadline - time.monotonic()
            if left_s <= 0:
                yield None
                return
            time.sleep(min(left_s, POLL_S))
        # With a buffer waiting, None means an incomplete one, which harvesters has queued again.
        # `fetch` would hand over the next frame in its place.
        buffer = self._acquirer.try_fetch(timeout=1, is_raw=True)
        if buffer is None:
            yield Buffer(damage="packets were lost")
            return
        try:
            padding = 0
            with suppress(gentl.NotImplementedException, gentl.NotAvailableException):
                padding = buffer.padding_x
            data = memoryview(buffer.raw_buffer)[: buffer.size_filled]
            yield Buffer(data, buffer.frame_id, buffer.timestamp, padding)
        finally:
            stream.queue_buffer(buffer)
