"""Streams and single large requests, read to their end and checked."""

import base64
import json
import random
import re
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse

from .calls import WrongReply, params, rpc
from .servers import Server

STREAM_SECONDS = 20
PACED_CHUNKS, PAUSE_MS = 160, 25


@dataclass(frozen=True)
class Spent:
    wall: float
    cpu: float


@contextmanager
def posted(server: Server, body: str) -> Iterator[HTTPResponse]:
    with closing(HTTPConnection(server.address, timeout=STREAM_SECONDS)) as connection:
        try:
            connection.request("POST", "/", body, {"Content-Type": "application/json", "A2A-Version": "1.0"})
            yield connection.getresponse()
        except (OSError, HTTPException) as error:
            raise WrongReply(f"{server.name}: broke off ({type(error).__name__})") from error


def streaming(text: str) -> str:
    return rpc("SendStreamingMessage", params(text, str(uuid.uuid4())))


def drain(reply: HTTPResponse) -> bytes:
    pieces, give_up_at = [], time.monotonic() + STREAM_SECONDS
    while time.monotonic() < give_up_at and (piece := reply.read1(1 << 20)):
        pieces.append(piece)
    return b"".join(pieces)


def check_chunks(server: Server, events: bytes, count: int) -> None:
    indexes = [int(index) for index in re.findall(rb'"text": ?"(\d{8})x', events)]
    if indexes != list(range(count)) or b"TASK_STATE_COMPLETED" not in events:
        why = "an error" if b'"error"' in events else f"the limit of {STREAM_SECONDS} s"
        raise WrongReply(f"{server.name}: {len(indexes):,} of {count:,} chunks, then {why}")


def burst(server: Server, count: int, yielding: bool = False) -> Spent:
    """A `yielding` agent gives way between chunks, without which the Rust peers cut the stream."""
    cpu, started = server.cpu_seconds(), time.perf_counter()
    with posted(server, streaming(f"burst {count} 32{' 0' if yielding else ''}")) as reply:
        events = drain(reply)
    spent = Spent(time.perf_counter() - started, server.cpu_seconds() - cpu)
    check_chunks(server, events, count)
    return spent


def wait_for_turn(index: int, count: int) -> None:
    """Streams that are in step would share their commits, so they begin evenly spread over a pause."""
    time.sleep(index / count * 21 * PAUSE_MS / 1000)


def paced(server: Server, count: int) -> float:
    """The CPU time for one chunk, while so many paced streams run."""

    def read(index: int) -> bytes:
        wait_for_turn(index, count)
        with posted(server, streaming(f"burst {PACED_CHUNKS} 12 {PAUSE_MS}")) as reply:
            return drain(reply)

    cpu = server.cpu_seconds()
    with ThreadPoolExecutor(count) as pool:
        received = list(pool.map(read, range(count)))
    spent = server.cpu_seconds() - cpu
    for events in received:
        check_chunks(server, events, PACED_CHUNKS)
    return spent / (count * PACED_CHUNKS)


def delays(server: Server, count: int) -> list[float]:
    """The seconds from when the agent wrote each chunk of so many paced streams until its caller had it, sorted."""

    def read(index: int) -> list[float]:
        wait_for_turn(index, count)
        with posted(server, streaming(f"clock {PACED_CHUNKS} {PAUSE_MS}")) as reply:
            written = (int(at) for line in reply for at in re.findall(rb"at (\d+)", line))
            return [(time.monotonic_ns() - at) / 1e9 for at in written]

    with ThreadPoolExecutor(count) as pool:
        found = sorted(delay for stream in pool.map(read, range(count)) for delay in stream)
    if len(found) != count * PACED_CHUNKS:
        raise WrongReply(f"{server.name}: {len(found):,} of {count * PACED_CHUNKS:,} chunks")
    return found


def kib_per_idle_stream(server: Server, count: int) -> float:
    burst(server, 20, yielding=True)
    before = server.kib()
    with ExitStack() as held:
        for _ in range(count):
            opening = held.enter_context(posted(server, streaming("slow 600"))).readline()
            if b"TASK_STATE_" not in opening and not opening.startswith((b"event:", b"id:")):
                raise WrongReply(f"{server.name}: {opening[:200]!r}")
        return (server.kib() - before) / count


def fan_out(server: Server, subscribers: int, chunks: int) -> Spent:
    """Each must get every chunk: in the task that opens their stream, or after it."""
    with ExitStack() as held:
        opening = held.enter_context(posted(server, streaming(f"burst {chunks} 32 10"))).readline()
        task = json.loads(opening.removeprefix(b"data:"))["result"]["task"]["id"]
        cpu, started = server.cpu_seconds(), time.perf_counter()
        subscribe = rpc("SubscribeToTask", {"id": task})
        replies = [held.enter_context(posted(server, subscribe)) for _ in range(subscribers)]
        with ThreadPoolExecutor(subscribers) as pool:
            received = list(pool.map(drain, replies))
        spent = Spent(time.perf_counter() - started, server.cpu_seconds() - cpu)
    for events in received:
        check_chunks(server, events, chunks)
    return spent


def echo_file(server: Server, size: int) -> Spent:
    content = base64.b64encode(random.randbytes(size)).decode()
    body = rpc("SendMessage", params("here", str(uuid.uuid4()), [{"raw": content, "filename": "random.bin"}]))
    cpu, started = server.cpu_seconds(), time.perf_counter()
    with posted(server, body) as reply:
        answer = reply.read()
    spent = Spent(time.perf_counter() - started, server.cpu_seconds() - cpu)
    if reply.status != 200 or b'"artifacts"' not in answer:
        raise WrongReply(f"{server.name}: refused with HTTP {reply.status}")
    if json.loads(answer)["result"]["task"]["artifacts"][0]["parts"][-1].get("raw") != content:
        raise WrongReply(f"{server.name}: the file came back changed")
    return spent
