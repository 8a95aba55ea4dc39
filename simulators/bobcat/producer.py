"""A GenTL producer with one interface, on which it finds one camera."""

import ctypes
import threading
from dataclasses import replace
from enum import IntEnum
from pathlib import Path

from genicam.gentl import DEVICE_INFO_CMD_LIST as DEVICE
from genicam.gentl import GC_ERROR_LIST as ERROR
from genicam.gentl import PORT_INFO_CMD_LIST as PORT
from genicam.gentl import TL_INFO_CMD_LIST as SYSTEM
from genicam.gentl import URL_INFO_CMD_LIST as URL

from devices.triggered import ETHERNET_MTU
from simulators.bobcat.registers import Registers
from simulators.bobcat.shim import Int, Word, answer, put, text, uint32
from simulators.bobcat.stream import Stream
from simulators.camera import Breakdown, Shot

Handle = IntEnum("Handle", ["SYSTEM", "INTERFACE", "DEVICE", "CAMERA", "STREAM"])

XML_ADDRESS = 0x10000
MODULE_XML = Path(__file__).with_name("module.xml").read_bytes()
SYSTEM_INFO = {
    SYSTEM.TL_INFO_ID: text("swirbox"),
    SYSTEM.TL_INFO_TLTYPE: text("Custom"),
    SYSTEM.TL_INFO_GENTL_VER_MAJOR: uint32(1),
    SYSTEM.TL_INFO_GENTL_VER_MINOR: uint32(5),
}


class Producer(Stream):
    """The rest of GenTL's functions. Each declares its arguments up to the last that it uses."""

    def __init__(self, registers: Registers, serial: str) -> None:
        super().__init__()
        self.registers = registers
        self._info = {
            DEVICE.DEVICE_INFO_ID: text(serial),
            DEVICE.DEVICE_INFO_SERIAL_NUMBER: text(serial),
            DEVICE.DEVICE_INFO_TLTYPE: text("Custom"),
        }
        self._reporting = threading.Lock()
        self._open = False

    def receive(self, shot: Shot) -> None:
        if sent := self.registers.process(shot):
            fits = self.registers["GevSCPSPacketSize"] <= ETHERNET_MTU
            self.fill(replace(sent, complete=sent.complete and fits))

    def break_down(self, how: Breakdown) -> None:
        self.broken.add(how)
        self._update()

    def _update(self) -> None:
        with self._reporting:
            self.registers.update(plugged_in="unplug" not in self.broken)

    def _description(self, port: int) -> bytes:
        return self.registers.xml if port == Handle.CAMERA else MODULE_XML

    def _succeed(self) -> None:
        pass

    GCInitLib = GCCloseLib = TLClose = IFClose = _succeed

    def GCGetLastError(self, code: Word, data: Word, size: Word) -> int | None:
        put(code, ERROR.GC_ERR_ERROR, ctypes.c_int32)
        cause = "No reply from the camera" if "unplug" in self.broken else "Refused"
        return answer(text(cause), 0, data, size)

    def GCGetInfo(self, query: Int, kind: Word, data: Word, size: Word) -> int | None:
        return answer(SYSTEM_INFO.get(query), kind, data, size)

    def TLOpen(self, out: Word) -> None:
        put(out, Handle.SYSTEM)

    def TLGetInfo(self, _: Word, query: Int, kind: Word, data: Word, size: Word) -> int | None:
        return self.GCGetInfo(query, kind, data, size)

    def TLUpdateInterfaceList(self, _: Word, changed: Word) -> None:
        put(changed, True, ctypes.c_bool)

    IFUpdateDeviceList = TLUpdateInterfaceList

    def TLGetNumInterfaces(self, _: Word, out: Word) -> None:
        put(out, 1, ctypes.c_uint32)

    DevGetNumDataStreams = GCGetNumPortURLs = TLGetNumInterfaces

    def TLGetInterfaceID(self, _: Word, index: Int, data: Word, size: Word) -> int | None:
        return answer(text("only"), 0, data, size)

    DevGetDataStreamID = TLGetInterfaceID

    def TLOpenInterface(self, _: Word, name: Word, out: Word) -> None:
        put(out, Handle.INTERFACE)

    def IFGetInfo(self, _: Word, query: Int, kind: Word, data: Word, size: Word) -> int | None:
        return answer(text("only"), kind, data, size)

    def IFGetNumDevices(self, _: Word, out: Word) -> None:
        put(out, "unplug" not in self.broken, ctypes.c_uint32)

    def IFGetDeviceID(self, _: Word, index: Int, data: Word, size: Word) -> int | None:
        return answer(self._info[DEVICE.DEVICE_INFO_ID], 0, data, size)

    def IFGetDeviceInfo(
        self, _: Word, name: Word, query: Int, kind: Word, data: Word, size: Word
    ) -> int | None:
        return answer(self._info.get(query), kind, data, size)

    def IFOpenDevice(self, _: Word, name: Word, access: Int, out: Word) -> int | None:
        if self._open or "claimed" in self.broken:
            return ERROR.GC_ERR_ACCESS_DENIED
        self._open = True
        put(out, Handle.DEVICE)
        return None

    def DevGetInfo(self, _: Word, query: Int, kind: Word, data: Word, size: Word) -> int | None:
        return answer(self._info.get(query), kind, data, size)

    def DevGetPort(self, _: Word, out: Word) -> None:
        put(out, Handle.CAMERA)

    def DevOpenDataStream(self, _: Word, name: Word, out: Word) -> None:
        put(out, Handle.STREAM)

    def DevClose(self) -> None:
        self._open = False
        self.registers["Acquiring"] = 0
        self._update()

    def GCGetPortInfo(self, _: Word, query: Int, kind: Word, data: Word, size: Word) -> int | None:
        return answer(
            text("Device") if query == PORT.PORT_INFO_PORTNAME else None, kind, data, size
        )

    def GCGetPortURLInfo(
        self, port: Word, index: Int, query: Int, kind: Word, data: Word, size: Word
    ) -> int | None:
        url = text(f"local:description.xml;{XML_ADDRESS:x};{len(self._description(port)):x}")
        return answer(url if query == URL.URL_INFO_URL else None, kind, data, size)

    def GCReadPort(self, port: Word, address: Word, data: Word, size: Word) -> int | None:
        if port == Handle.CAMERA and "unplug" in self.broken:
            return ERROR.GC_ERR_IO
        length = ctypes.c_size_t.from_address(size).value
        if address >= XML_ADDRESS:
            found = self._description(port)[address - XML_ADDRESS :][:length]
        else:
            found = self.registers.read(address, length)
        return answer((0, found), 0, data, size)

    def GCWritePort(self, _: Word, address: Word, data: Word, size: Word) -> int | None:
        if "unplug" in self.broken:
            return ERROR.GC_ERR_IO
        self.registers.write(
            address, ctypes.string_at(data, ctypes.c_size_t.from_address(size).value)
        )
        self._update()
        return None
