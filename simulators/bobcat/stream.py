"""The producer's data stream: buffers that the host lends, and frames that fill them."""

import ctypes
import itertools
import threading
from collections import deque
from dataclasses import dataclass, field

import numpy as np
from genicam.gentl import ACQ_QUEUE_TYPE_LIST as FLUSH
from genicam.gentl import BUFFER_INFO_CMD_LIST as BUFFER
from genicam.gentl import EVENT_INFO_CMD_LIST as EVENT
from genicam.gentl import EVENT_TYPE_LIST as EVENT_TYPE
from genicam.gentl import GC_ERROR_LIST as ERROR
from genicam.gentl import STREAM_INFO_CMD_LIST as STREAM

from simulators.bobcat.description import TICK_HZ
from simulators.bobcat.shim import (
    Info,
    Int,
    Word,
    answer,
    flag,
    int32,
    pointer,
    put,
    size_t,
    text,
    uint64,
)
from simulators.breakdown import hang_or_crash
from simulators.camera import Breakdown, Shot

NEW_BUFFER_EVENT = 100  # its handle; those of buffers follow


@dataclass
class HostBuffer:
    address: int
    size: int
    private: int
    info: dict[int, Info] = field(default_factory=dict)


class Stream:
    """GenTL's DS and Event functions, under their own names."""

    def __init__(self) -> None:
        self.broken: set[Breakdown] = set()
        self.buffers: dict[int, HostBuffer] = {}
        self.empty: deque[int] = deque()
        self.filled: deque[int] = deque()
        self._grabbing = False
        self._handles = itertools.count(NEW_BUFFER_EVENT + 1)
        self._arrival = threading.Condition()  # also keeps a buffer from being revoked in use

    def fill(self, shot: Shot) -> None:
        """With no empty buffer the frame is lost, as on the wire."""
        pixels = np.ascontiguousarray(shot.pixels, "<u2")
        with self._arrival:
            if not (self._grabbing and self.empty):
                return
            handle = self.empty.popleft()
            buffer = self.buffers[handle]
            size = min(pixels.nbytes if shot.complete else pixels.nbytes // 2, buffer.size)
            ctypes.memmove(buffer.address, pixels.ctypes.data, size)
            buffer.info |= {
                BUFFER.BUFFER_INFO_FRAMEID: uint64(shot.id),
                BUFFER.BUFFER_INFO_TIMESTAMP: uint64(shot.t_us * TICK_HZ // 1_000_000),
                BUFFER.BUFFER_INFO_IS_INCOMPLETE: flag(not shot.complete),
                BUFFER.BUFFER_INFO_SIZE_FILLED: size_t(size),
            }
            self.filled.append(handle)
            self._arrival.notify()

    def DSGetInfo(self, _: Word, query: Int, kind: Word, data: Word, size: Word) -> int | None:
        if query == STREAM.STREAM_INFO_NUM_AWAIT_DELIVERY:
            hang_or_crash(self.broken)
            return answer(size_t(len(self.filled)), kind, data, size)
        info = {
            STREAM.STREAM_INFO_ID: text("stream"),
            STREAM.STREAM_INFO_DEFINES_PAYLOADSIZE: flag(False),
            STREAM.STREAM_INFO_BUF_ANNOUNCE_MIN: size_t(1),
            STREAM.STREAM_INFO_IS_GRABBING: flag(self._grabbing),
        }
        return answer(info.get(query), kind, data, size)

    def DSAnnounceBuffer(
        self, _: Word, address: Word, size: Word, private: Word, out: Word
    ) -> None:
        handle = next(self._handles)
        info = {
            BUFFER.BUFFER_INFO_BASE: pointer(address),
            BUFFER.BUFFER_INFO_SIZE: size_t(size),
            BUFFER.BUFFER_INFO_USER_PTR: pointer(private),
            BUFFER.BUFFER_INFO_XPADDING: size_t(0),
        }
        self.buffers[handle] = HostBuffer(address, size, private, info)
        put(out, handle)

    def DSRevokeBuffer(
        self, _: Word, handle: Word, address_out: Word, private_out: Word
    ) -> int | None:
        with self._arrival:
            if handle in self.empty or handle in self.filled:
                return ERROR.GC_ERR_BUSY
            buffer = self.buffers.pop(handle)
        put(address_out, buffer.address)
        put(private_out, buffer.private)
        return None

    def DSQueueBuffer(self, _: Word, handle: Word) -> None:
        self.empty.append(handle)

    def DSGetBufferInfo(
        self, _: Word, handle: Word, query: Int, kind: Word, data: Word, size: Word
    ) -> int | None:
        return answer(self.buffers[handle].info.get(query), kind, data, size)

    def DSFlushQueue(self, _: Word, operation: Int) -> int | None:
        if operation != FLUSH.ACQ_QUEUE_ALL_DISCARD:
            return ERROR.GC_ERR_NOT_IMPLEMENTED
        with self._arrival:
            self.empty.clear()
            self.filled.clear()
        return None

    def DSStartAcquisition(self) -> None:
        self._grabbing = True

    def DSStopAcquisition(self) -> None:
        hang_or_crash(self.broken)
        self._grabbing = False

    def DSClose(self) -> None:
        self.DSFlushQueue(0, FLUSH.ACQ_QUEUE_ALL_DISCARD)
        self._grabbing = False
        self.buffers.clear()

    def GCRegisterEvent(self, _: Word, kind: Int, out: Word) -> int | None:
        if kind != EVENT_TYPE.EVENT_NEW_BUFFER:
            return ERROR.GC_ERR_NOT_IMPLEMENTED
        put(out, NEW_BUFFER_EVENT)
        return None

    def GCUnregisterEvent(self) -> None:
        pass

    def EventGetInfo(self, _: Word, query: Int, kind: Word, data: Word, size: Word) -> int | None:
        info = {
            EVENT.EVENT_EVENT_TYPE: int32(EVENT_TYPE.EVENT_NEW_BUFFER),
            EVENT.EVENT_SIZE_MAX: size_t(16),
        }
        return answer(info.get(query), kind, data, size)

    def EventGetData(self, _: Word, data: Word, size: Word, timeout_ms: Word) -> int | None:
        with self._arrival:
            if not self._arrival.wait_for(lambda: self.filled, timeout_ms / 1000):
                return ERROR.GC_ERR_TIMEOUT
            handle = self.filled.popleft()
        put(data, handle)
        put(data + 8, self.buffers[handle].private)
        put(size, 16)
        return None

    def EventFlush(self) -> None:
        self.filled.clear()
