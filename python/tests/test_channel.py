"""The frames between a worker and the C++ side, over a pair of sockets."""

import json
import socket
import struct
import sys
import types

import pytest

from diverge.channel import BadRequest, Channel, serve


@pytest.fixture
def ends():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        yield Channel(ours), Channel(theirs)


def test_a_frame_is_two_lengths_then_json_then_bytes(ends):
    sender, receiver = ends
    sender.send({"é": 1}, b"\x00\xff")
    assert receiver.connection.recv(100) == struct.pack("<QQ", 9, 2) + '{"é": 1}'.encode() + b"\x00\xff"


def test_a_frame_may_arrive_a_byte_at_a_time():
    text = json.dumps({"run": 3}).encode()
    chunks = iter(bytes([byte]) for byte in struct.pack("<QQ", len(text), 0) + text)
    assert Channel(types.SimpleNamespace(recv=lambda size: next(chunks))).receive() == {"run": 3}


def test_a_frame_that_is_cut_short_is_the_end(ends):
    sender, receiver = ends
    sender.connection.sendall(struct.pack("<QQ", 10, 0) + b"{")
    sender.connection.close()
    with pytest.raises(EOFError):
        receiver.receive()


def test_only_valid_json_in_utf8_is_sent(ends):
    sender, receiver = ends
    with pytest.raises(ValueError):
        sender.send({"value": float("nan")})
    sender.send({"path": "a\udcffb"})
    assert receiver.receive() == {"path": "a?b"}


def test_each_request_is_answered_whatever_its_handler_does(ends, monkeypatch):
    def refuse(request, channel):
        raise BadRequest("no such file")

    handlers = types.SimpleNamespace(
        refuse=refuse, fail=lambda *_: 1 / 0, echo=lambda request, channel: channel.send(request)
    )
    monkeypatch.setitem(sys.modules, "diverge.handlers", handlers)
    client, worker = ends
    for name in ("refuse", "fail", "echo"):
        client.send({"handler": f"handlers.{name}", "request": {"n": 1}})
    client.connection.shutdown(socket.SHUT_WR)

    serve(worker)

    refused, failed, echoed, done = (client.receive() for _ in range(4))
    assert refused == {"end": "bad-request", "message": "no such file"}
    assert failed["end"] == "error"
    assert failed["message"].endswith("ZeroDivisionError: division by zero\n")
    assert (echoed, done) == ({"n": 1}, {"end": "done"})
