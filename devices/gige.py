"""What is asked of a GigE Vision camera apart from its library: where it is, and if it answers."""

import io
import socket
import struct
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

PORT = 3956
HEADER = struct.Struct(">BBHHH")  # key, flags, command, length, id
KEY, WANTS_ANSWER, MAY_BROADCAST_ANSWER = 0x42, 0x01, 0x10
DISCOVER, READ_REGISTER = 0x02, 0x80
DISCOVERY_BYTES = 256  # of an answer: its header, then the camera's first registers
ANSWER_S = 1.0  # the standard's limit for an answer to discovery
PING_S, PINGS = 0.4, 4
IP_PKTINFO, IP_MTU = 8, 14  # Linux's; Python has no names for them
FIRST_URL, URL_BYTES = 0x200, 512


class Found(NamedTuple):
    serial: str
    address: str


class Link(NamedTuple):
    """This computer's side of the way to a camera."""

    address: str
    mtu: int


def discover() -> Iterator[Found]:
    """Broadcasts on every interface. Unlike the libraries, it also hears other subnets' cameras."""
    request = HEADER.pack(KEY, WANTS_ANSWER | MAY_BROADCAST_ANSWER, DISCOVER, 0, 1)
    with socket.socket(type=socket.SOCK_DGRAM) as line:
        line.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, True)
        for index, _ in socket.if_nameindex():
            through = socket.IPPROTO_IP, IP_PKTINFO, struct.pack("i8x", index)
            with suppress(OSError):  # it is down
                line.sendmsg([request], [through], 0, ("255.255.255.255", PORT))
        deadline = time.monotonic() + ANSWER_S
        with suppress(TimeoutError):
            while (left_s := deadline - time.monotonic()) > 0:
                line.settimeout(left_s)
                if found := _found(line.recv(1024)):
                    yield found


def _found(answer: bytes) -> Found | None:
    if len(answer) < DISCOVERY_BYTES or answer[:4] != bytes([0, 0, 0, DISCOVER + 1]):
        return None
    registers = answer[HEADER.size :]
    serial = registers[0xD8:0xE8].partition(b"\0")[0].decode(errors="replace").strip()
    mac = registers[0x0A:0x10].hex(":")  # a serial number is optional
    return Found(serial or mac, socket.inet_ntoa(registers[0x24:0x28]))


def link_to(address: str) -> Link | None:
    """None unless one of this computer's interfaces is in the address's subnet. Sends nothing."""
    with socket.socket(type=socket.SOCK_DGRAM) as line, suppress(OSError):
        line.setsockopt(socket.SOL_SOCKET, socket.SO_DONTROUTE, True)
        line.connect((address, PORT))
        return Link(line.getsockname()[0], line.getsockopt(socket.IPPROTO_IP, IP_MTU))
    return None


def answers(address: str) -> bool:
    """Reads one register, which needs no control of the camera."""
    with socket.socket(type=socket.SOCK_DGRAM) as line:
        line.settimeout(PING_S)
        for number in range(1, PINGS + 1):
            with suppress(OSError):
                line.connect((address, PORT))
                line.send(HEADER.pack(KEY, WANTS_ANSWER, READ_REGISTER, 4, number) + bytes(4))
                return bool(line.recv(64))
    return False


def read_xml(url: str, read: Callable[[int, int], bytes]) -> str:
    """The description in a camera's memory, at a URL such as Local:name.zip;address;length."""
    scheme, _, place = url.partition("?")[0].partition(":")
    if scheme.lower() != "local":
        raise ValueError(f"its XML is not in its memory, but at {url!r}")
    _, address, length = place.split(";")
    size = int(length, 16)
    data = read(int(address, 16), size + -size % 4)[:size]
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            data = archive.read(archive.namelist()[0])
    return data.decode(errors="replace")
