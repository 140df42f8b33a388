"""Messages between a worker and the C++ side, and the loop that answers requests.

A frame is two little-endian 64-bit lengths, then that much JSON, then that many raw bytes.
"""

from __future__ import annotations

import importlib
import json
import socket
import struct
import sys
import traceback
from typing import Any, Dict, NamedTuple

Json = Dict[str, Any]

_LENGTHS = struct.Struct("<QQ")


class Message(NamedTuple):
    head: Json
    blob: bytes = b""


class BadRequest(Exception):
    """The user's input is at fault. The text reaches them as it is, with exit status 2."""


class MachineTrouble(Exception):
    """The machine is at fault. A row of oracles/judge/excuses.cpp knows this class by its name."""


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection

    def send(self, head: Json, blob: bytes = b"") -> None:
        """Sends at once, so that the message survives a crash. JSON has no NaN or infinity, and the key
        "end" is reserved."""
        text = json.dumps(head, allow_nan=False, ensure_ascii=False).encode(errors="replace")
        self.connection.sendall(_LENGTHS.pack(len(text), len(blob)) + text)
        if blob:
            self.connection.sendall(blob)

    def receive(self) -> Json:
        """Raises EOFError once the other end is closed."""
        text_size, _ = _LENGTHS.unpack(self._read(_LENGTHS.size))
        request: Json = json.loads(self._read(text_size))
        return request

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            chunk = self.connection.recv(size - len(data))
            if not chunk:
                raise EOFError
            data += chunk
        return bytes(data)


def serve(channel: Channel) -> None:
    """Answers requests until the other end closes. Each answer ends with a message that has an "end"."""
    while True:
        try:
            envelope = channel.receive()
        except (EOFError, ConnectionError):
            return
        ending = _answer(envelope, channel)
        for stream in (sys.__stdout__, sys.__stderr__):
            if stream is not None and not stream.closed:
                stream.flush()
        channel.send(ending)


def _answer(envelope: Json, channel: Channel) -> Json:
    module, _, function = envelope["handler"].rpartition(".")
    try:
        handler = getattr(importlib.import_module(f"{__package__}.{module}"), function)
        handler(envelope["request"], channel)
    except BadRequest as error:
        return {"end": "bad-request", "message": str(error)}
    except Exception:
        return {"end": "error", "message": traceback.format_exc()}
    return {"end": "done"}
