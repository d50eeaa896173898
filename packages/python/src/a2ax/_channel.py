"""The connection to the server: JSON lines both ways, written in batches and with backpressure."""

import asyncio
import json
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine, Generator
from json.encoder import encode_basestring
from time import monotonic
from typing import Any, cast

Line = dict[str, Any]

MAX_LINE_BYTES = 32 << 20
BATCH_BYTES = 64 << 10
BATCH_SECONDS = 0.005

_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_from_json = json.JSONDecoder().raw_decode


def encode(line: Line) -> bytes:
    """Refuses here, within the run at fault, what would make the server restart the whole worker."""
    # Half a surrogate pair is not UTF-8, and becomes a question mark.
    encoded = f"{_to_json(line)}\n".encode(errors="replace")
    if len(encoded) >= MAX_LINE_BYTES:
        raise ValueError("this value is over 32 MiB as JSON; send it in smaller pieces")
    return encoded


def _decode(line: str) -> Line:
    try:
        return cast(Line, _from_json(line)[0])
    except ValueError:
        # Python refuses an integer of over 4,300 digits, and one caller's message must not end the others' runs.
        return {**json.loads(line, parse_int=_short_int), "unreadable": True}


def _short_int(digits: str) -> int:
    return int(digits[:100])


def encode_text(run: int, text: str) -> bytes:
    """The same for a chunk of text, at a fraction of the cost."""
    return f'{{"run":{run},"text":{encode_basestring(text)}}}\n'.encode(errors="replace")


class _Done:
    """Awaiting it costs nothing, and not awaiting it gives no warning."""

    def __await__(self) -> Generator[Any, None, None]:
        yield from ()


DONE: Awaitable[None] = _Done()


class Channel(asyncio.Protocol):
    """Any thread may call `send`, `room` and `wait`. All else belongs to the event loop's thread."""

    def __init__(self, receive: Callable[[Line], None]) -> None:
        self._receive = receive
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._unread = bytearray()
        self._unsent = bytearray()
        self._unsent_lock = threading.Lock()
        # The run whose text is the last of the unsent lines.
        self._last_text_of: int | None = None
        self._flush_by = 0.0
        self._is_flush_due = False
        self._timer: asyncio.TimerHandle | None = None
        self._writable = asyncio.Event()
        self._writable.set()
        self.closed = asyncio.Event()

    async def connect(self, address: str) -> None:
        if sys.platform == "win32":
            await cast(asyncio.ProactorEventLoop, self._loop).create_pipe_connection(lambda: self, address)
        else:
            await self._loop.create_unix_connection(lambda: self, address)

    def close(self) -> None:
        self._transport.abort()

    def send(self, line: bytes, text_of: int | None = None) -> None:
        """The lines of one turn of the event loop go out in one write, and so do texts that come in quick order."""
        with self._unsent_lock:
            starts_batch = not self._unsent
            self._unsent += line
            self._last_text_of = text_of
        if threading.get_ident() != self._loop_thread:
            if starts_batch or text_of is None:
                self._loop.call_soon_threadsafe(self._flush)
        elif monotonic() > self._flush_by:
            # Not left to the timer, which a coroutine that blocks between its tokens would hold up.
            self._flush()
        elif text_of is None:
            self._flush_soon()
        elif self._timer is None:
            self._timer = self._loop.call_later(BATCH_SECONDS, self._flush_on_timer)

    def send_end(self, run: int) -> None:
        """Joins the run's last text if that is still here, since the server commits one line at once."""
        with self._unsent_lock:
            if self._last_text_of == run:
                self._unsent[-len(b"}\n") :] = b',"end":true}\n'
            else:
                self._unsent += b'{"run":%d,"end":true}\n' % run
            self._last_text_of = None
        self._flush_soon()

    def room(self) -> Awaitable[None]:
        """Backpressure: waits while the server is behind."""
        if len(self._unsent) < BATCH_BYTES and self._writable.is_set():
            return DONE
        return self.wait(self._drain())

    def wait(self, work: Coroutine[Any, Any, None]) -> Awaitable[None]:
        """On the event loop the caller awaits the work. Any other thread blocks here until it is done."""
        if threading.get_ident() == self._loop_thread:
            return work
        asyncio.run_coroutine_threadsafe(work, self._loop).result()
        return DONE

    async def _drain(self) -> None:
        self._flush()
        # Other runs, and a cancel of this one, get their turn even if the server keeps up.
        await asyncio.sleep(0)
        await self._writable.wait()

    def _flush_soon(self) -> None:
        if not self._is_flush_due:
            self._is_flush_due = True
            self._loop.call_soon(self._flush)

    def _flush_on_timer(self) -> None:
        self._timer = None
        self._flush()

    def _flush(self) -> None:
        self._is_flush_due = False
        with self._unsent_lock:
            batch, self._unsent = self._unsent, bytearray()
            self._last_text_of = None
        if batch and not self._transport.is_closing():
            self._transport.write(batch)
        self._flush_by = monotonic() + BATCH_SECONDS

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._flush_by = monotonic() + BATCH_SECONDS
        whole, line_break, rest = data.rpartition(b"\n")
        if line_break:
            lines = (self._unread + whole).decode().split("\n")
            self._unread.clear()
            for line in lines:
                self._receive(_decode(line))
        self._unread += rest

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._writable.set()
        self.closed.set()
