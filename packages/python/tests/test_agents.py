"""The kinds of function that can be an agent, and how their runs are kept apart."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar

import pytest

from a2ax import Agent, Run
from a2ax.testing import serving


def plain(run: Run) -> str:
    run.write("a")
    run.save(1)
    return "b"


def generator(run: Run) -> Iterator[str | None]:
    yield from ["a", None, "", "b"]


async def coroutine(run: Run) -> str:
    await run.write("a")
    return "b"


async def async_generator(run: Run) -> AsyncIterator[str | None]:
    for piece in generator(run):
        yield piece


async def returns_a_blocking_stream(run: Run) -> Iterator[str | None]:
    return generator(run)


async def writes_from_a_thread(run: Run) -> str:
    return await asyncio.to_thread(plain, run)


class Callable:
    async def __call__(self, run: Run) -> AsyncIterator[str | None]:
        return async_generator(run)


@pytest.mark.parametrize(
    "agent", [plain, generator, coroutine, async_generator, returns_a_blocking_stream, writes_from_a_thread, Callable()]
)
def test_each_kind_of_function_answers(agent: Agent) -> None:
    with serving(agent) as client:
        task = client.send("go")
    assert (task.state, task.answer) == ("completed", "ab")


def test_a_dict_is_data() -> None:
    with serving(lambda _: {"n": 1}) as client:
        assert client.send("go").answer == '{"n":1}'


def test_blocking_functions_run_side_by_side() -> None:
    # More than a default thread pool has on a small machine.
    together = threading.Barrier(10)

    def agent(run: Run) -> str:
        return str(together.wait())

    with serving(agent) as client:
        tasks = [client.send("go", wait=False) for _ in range(10)]
        assert sorted(client.wait(task).answer for task in tasks) == list("0123456789")


def test_a_context_variable_does_not_reach_the_next_run() -> None:
    user = ContextVar("user", default="nobody")

    def agent(run: Run) -> str:
        before = user.get()
        user.set(run.text)
        return before

    with serving(agent) as client:
        assert [client.send(name).answer for name in ("alice", "bob")] == ["nobody", "nobody"]


def misbehave(run: Run) -> object:
    match run.text:
        case "raise":
            raise ValueError("SECRET")
        case "exit":
            sys.exit("SECRET")
        case "stop":
            raise StopIteration("SECRET")
        case "cancel":
            raise asyncio.CancelledError("SECRET")
        case "bytes":
            return b"SECRET"
    return "fine"


async def misbehave_on_the_loop(run: Run) -> object:
    return misbehave(run)


@pytest.mark.parametrize("agent", [misbehave, misbehave_on_the_loop])
def test_an_exception_fails_its_task_and_goes_only_to_the_log(agent: Agent, caplog: pytest.LogCaptureFixture) -> None:
    with serving(agent) as client:
        for text in ("raise", "exit", "stop", "cancel", "bytes"):
            task = client.send(text)
            assert (task.state, task.reason) == ("failed", "the agent failed with an internal error")
            assert "SECRET" not in repr(task)
            assert task.id in caplog.text
        assert client.send("go").answer == "fine"
    assert "ValueError: SECRET" in caplog.text


def test_a_cancel_reaches_a_coroutine(caplog: pytest.LogCaptureFixture) -> None:
    started, stopped = threading.Event(), threading.Event()

    async def agent(run: Run) -> None:
        try:
            started.set()
            await asyncio.Event().wait()
        finally:
            stopped.set()

    with serving(agent) as client:
        task = client.send("go", wait=False)
        started.wait()
        assert client.cancel(task).state == "canceled"
        stopped.wait()
    assert not caplog.text


def test_a_cancel_closes_a_blocking_generator() -> None:
    started, go_on, closed = threading.Event(), threading.Event(), threading.Event()

    def agent(run: Run) -> Iterator[None]:
        try:
            started.set()
            go_on.wait()
            while True:
                yield None
        finally:
            closed.set()

    with serving(agent) as client:
        task = client.send("go", wait=False)
        started.wait()
        assert client.cancel(task).state == "canceled"
        go_on.set()
        closed.wait()


def test_a_server_that_cannot_start_says_why() -> None:
    with pytest.raises(RuntimeError, match="--no-such-flag"), serving(plain, "--no-such-flag"):
        pass
