"""Calls the agent for each run that the server starts, and writes what it returns or yields."""

import asyncio
import contextvars
import inspect
import logging
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, TypeAlias

from ._channel import DONE, Channel, Line, encode
from ._run import Run, RunEnded
from ._values import Skill

Piece: TypeAlias = str | dict[str, Any] | list[Any] | None
Answer: TypeAlias = Piece | Iterator[Piece] | AsyncIterable[Piece]
Agent: TypeAlias = Callable[[Run], Answer | Awaitable[Answer]]
"""A function or a generator, plain or async. A str that it gives is text, a dict or a list is data."""

CONCURRENCY = 256
TURNS = 20
# All that a caller learns of an exception.
FAILED = "the agent failed with an internal error"
TOO_MANY_DIGITS = "the message has a number with more digits than Python reads"
# How long runs get to clean up once the channel has closed. The server kills a worker after two seconds.
CLEANUP_SECONDS = 1

log = logging.getLogger("a2ax")


class Worker:
    def __init__(
        self,
        agent: Agent,
        *,
        name: str | None = None,
        description: str | None = None,
        skills: Sequence[Skill] = (),
        concurrency: int = CONCURRENCY,
        turns: int = TURNS,
    ) -> None:
        if not callable(agent):
            raise TypeError(f"an agent is a function that takes a Run, not {type(agent).__name__}")
        self._agent = agent
        self._may_block = not (inspect.iscoroutinefunction(agent) or inspect.isasyncgenfunction(agent))
        hello = {
            "protocol": 1,
            "name": name,
            "description": description,
            "skills": [_without_none(asdict(skill)) for skill in skills] or None,
            "concurrency": concurrency,
            "turns": turns,
        }
        self._hello = encode({"hello": _without_none(hello)})
        # A thread for each run that may need one, so that none waits for another. They start on demand.
        self._threads = ThreadPoolExecutor(concurrency, "a2ax")
        self._runs: dict[int, tuple[Run, asyncio.Task[None]]] = {}

    async def connect(self, address: str) -> Channel:
        self._loop = asyncio.get_running_loop()
        self._channel = Channel(self._receive)
        await self._channel.connect(address)
        self._channel.send(self._hello)
        return self._channel

    async def until_closed(self) -> int:
        """Works until the channel closes, and cancels what is left. Gives the number of runs that did not stop."""
        await self._channel.closed.wait()
        for run, task in self._runs.values():
            self._cancel(run, task)
        if self._runs:
            await asyncio.wait([task for _, task in self._runs.values()], timeout=CLEANUP_SECONDS)
        self._threads.shutdown(wait=False)
        return len(self._runs)

    def _receive(self, line: Line) -> None:
        if "unreadable" in line:
            self._channel.send(encode({"run": line["run"], "reject": TOO_MANY_DIGITS, "end": True}))
        elif "taskId" in line:
            run = Run(self._channel, line)
            self._runs[run._id] = run, self._loop.create_task(self._work_on(run))
        elif line.get("run") in self._runs:
            run, task = self._runs[line["run"]]
            if line.get("cancel"):
                self._cancel(run, task)
                # A thread may take long to stop, and silence would get the whole worker replaced.
                self._channel.send(encode({"run": run._id}))
            elif line.get("synced"):
                run._synced()

    def _cancel(self, run: Run, task: asyncio.Task[None]) -> None:
        if not run.canceled:
            # A task that is canceled before its first step would never write its end.
            self._loop.call_soon(task.cancel)
            run._cancel()

    async def _work_on(self, run: Run) -> None:
        try:
            answer = await self._in_thread(self._call_blocking, run) if self._may_block else self._agent(run)
            if inspect.isawaitable(answer):
                answer = await answer
            if answer is not None:
                await self._write_answer(run, answer)
        # Even `sys.exit()` in one run must not end the others.
        except BaseException as error:
            if not run.canceled and not _is_ending(error):
                log.exception("The agent failed in task %s", run.task_id)
            run._settle({"fail": FAILED})
        finally:
            del self._runs[run._id]
            run._finish()

    def _call_blocking(self, run: Run) -> object:
        answer = self._agent(run)
        if isinstance(answer, Iterator):
            # In the same thread, since what the function has opened may be tied to it.
            _write_each(run, answer)
            return None
        return answer

    async def _write_answer(self, run: Run, answer: object) -> None:
        if isinstance(answer, AsyncIterable):
            try:
                async for piece in answer:
                    await _write_piece(run, piece)
            finally:
                if inspect.isasyncgen(answer):
                    await answer.aclose()
        elif isinstance(answer, Iterator):
            await self._in_thread(_write_each, run, answer)
        else:
            await _write_piece(run, answer)

    async def _in_thread(self, work: Callable[..., object], *arguments: object) -> object:
        # A copy of the context, so that no variable carries over to the thread's next run.
        job = self._threads.submit(contextvars.copy_context().run, work, *arguments)
        try:
            await self._end_of(job)
        except asyncio.CancelledError:
            # A thread cannot be stopped, and its run takes a slot until it returns.
            await self._end_of(job)
            raise
        return job.result()

    def _end_of(self, job: Future[object]) -> Awaitable[object]:
        """Unlike `asyncio.wrap_future`, this survives whatever the job raises, `StopIteration` included."""
        ended = asyncio.Event()
        job.add_done_callback(lambda _: self._loop.is_closed() or self._loop.call_soon_threadsafe(ended.set))
        return ended.wait()


def _is_ending(error: BaseException) -> bool:
    # A task group wraps what its tasks raise.
    grouped = getattr(error, "exceptions", None)
    return all(map(_is_ending, grouped)) if isinstance(grouped, tuple) else isinstance(error, RunEnded)


def _write_each(run: Run, pieces: Iterable[object]) -> None:
    try:
        for piece in pieces:
            _write_piece(run, piece)
    finally:
        if inspect.isgenerator(pieces):
            pieces.close()


def _write_piece(run: Run, piece: object) -> Awaitable[None]:
    if isinstance(piece, str):
        return run.write(piece)
    if isinstance(piece, dict | list):
        return run.write_data(piece)
    if piece is not None:
        raise TypeError(f"an agent returns or yields a str, a dict, a list or None, not {type(piece).__name__}")
    # A model's stream has pieces without text.
    run._require_running()
    return DONE


def _without_none(values: Line) -> Line:
    return {key: value for key, value in values.items() if value is not None}
