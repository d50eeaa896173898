"""The worker's side of the channel. The test plays the server, to choose when it reads and writes."""

import asyncio
import json
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

import pytest

from a2ax import Agent, Run
from a2ax._worker import Worker

START = b'{"run":1,"taskId":"t","text":"\xc3\xa9"}\n'
CANCEL = b'{"run":1,"cancel":true}\n'
Ends = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@asynccontextmanager
async def connected(agent: Agent) -> AsyncIterator[Ends]:
    accepted: asyncio.Future[Ends] = asyncio.Future()
    worker = Worker(agent)
    with tempfile.TemporaryDirectory() as folder:
        async with await asyncio.start_unix_server(lambda *ends: accepted.set_result(ends), f"{folder}/s"):
            await worker.connect(f"{folder}/s")
            reader, writer = await accepted
            assert "hello" in json.loads(await reader.readline())
            try:
                yield reader, writer
            finally:
                writer.close()
                assert await worker.until_closed() == 0


async def echo(run: Run) -> None:
    await run.write(run.text)


def test_lines_may_come_in_any_pieces_and_unknown_ones_are_ignored() -> None:
    async def check() -> None:
        async with connected(echo) as (reader, writer):
            for byte in b'{"new":1}\n{"run":7,"cancel":true}\n' + START:
                writer.write(bytes([byte]))
                await asyncio.sleep(0)
            assert json.loads(await reader.readline())["text"] == "é"

    asyncio.run(check())


def test_text_goes_out_while_the_agent_waits() -> None:
    async def agent(run: Run) -> None:
        await run.write("a")
        await run.write("b")
        await asyncio.Event().wait()

    async def check() -> None:
        async with connected(agent) as (reader, writer):
            writer.write(START)
            assert [json.loads(await reader.readline())["text"] for _ in range(2)] == ["a", "b"]

    asyncio.run(check())


def test_a_run_that_is_canceled_before_it_starts_still_ends() -> None:
    async def check() -> None:
        async with connected(echo) as (reader, writer):
            writer.write(START + CANCEL)
            assert json.loads(await reader.readline()) == {"run": 1}
            assert json.loads(await reader.readline())["end"]

    asyncio.run(check())


def test_a_number_that_python_cannot_read_ends_only_its_own_run() -> None:
    async def check() -> None:
        async with connected(echo) as (reader, writer):
            writer.write(b'{"run":2,"taskId":"u","text":"","data":[%b]}\n' % (b"9" * 5000) + START)
            refusal = json.loads(await reader.readline())
            assert (refusal["run"], refusal["end"]) == (2, True) and "digits" in refusal["reject"]
            assert json.loads(await reader.readline())["text"] == "é"

    asyncio.run(check())


@pytest.mark.parametrize("blocking", [False, True])
def test_an_agent_gets_no_further_ahead_than_the_buffers_hold(blocking: bool) -> None:
    written = 0

    def endless(run: Run) -> Iterator[str]:
        nonlocal written
        while True:
            written += 1
            yield "x" * 10_000

    async def endless_on_the_loop(run: Run) -> None:
        for text in endless(run):
            await run.write(text)

    async def check() -> None:
        async with connected(endless if blocking else endless_on_the_loop) as (reader, writer):
            writer.write(START)
            for read in range(1000):
                await reader.readline()
                assert written - read < 200
                # A slow reader: the agent has many turns for each line.
                for _ in range(10):
                    await asyncio.sleep(0)
            writer.write(CANCEL)
            while "end" not in json.loads(await reader.readline()):
                pass

    asyncio.run(check())
