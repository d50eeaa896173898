"""Tests an agent through a real server. The agent runs in the test's process, so mocks and breakpoints work."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._binary import find_binary
from ._values import ToolCall
from ._worker import TURNS, Agent, Worker

__all__ = ["Client", "Task", "serving"]

# The server's worker only says where the channel is, and this process connects in its place.
_ADDRESS = "The worker's address is "
_STAND_IN = f"import os, time; print({_ADDRESS!r} + os.environ['A2A_WORKER']); time.sleep(86400)"
_READY = "Try: a2ax send -u "
# An agent that ignores its cancel holds up the test no longer than this.
_STOP_SECONDS = 5


@dataclass(frozen=True)
class Task:
    """A task as its caller sees it."""

    id: str
    context_id: str
    state: str
    """Such as `completed`, `failed`, `rejected`, `canceled`, `input-required` or `working`."""
    answer: str
    """The text, or the data as JSON if there is no text."""
    data: list[Any]
    """The data that came beside text."""
    files: dict[str, bytes]
    question: str | None
    calls: list[ToolCall]
    reason: str | None
    progress: str | None


class Client:
    """Calls the agent with the a2ax command. Each call waits until the task ends or pauses, and returns it."""

    def __init__(self, url: str, home: str) -> None:
        self.url = url
        self._home = home

    def send(
        self,
        text: str = "",
        *,
        data: Sequence[Any] = (),
        files: Mapping[str, bytes] | None = None,
        after: Task | None = None,
        wait: bool = True,
    ) -> Task:
        """Starts a task, in the conversation of `after` if that is given."""
        conversation = ["--context-id", after.context_id] if after else []
        return self._call(["send", *conversation, *([] if wait else ["--async"])], text, data, files)

    def reply(
        self, task: Task, text: str = "", *, data: Sequence[Any] = (), files: Mapping[str, bytes] | None = None
    ) -> Task:
        return self._call(["task", "reply", task.id], text, data, files)

    def approve(self, task: Task, arguments: Mapping[str, Any] | None = None) -> Task:
        """Approves the task's tool calls, with other `arguments` for the only one if they are given."""
        decision = ["--approve"] if arguments is None else ["--arguments", json.dumps(dict(arguments))]
        return self._call(["task", "reply", task.id, *decision])

    def deny(self, task: Task, reason: str) -> Task:
        return self._call(["task", "reply", task.id, f"--deny={reason}"])

    def wait(self, task: Task) -> Task:
        return self._call(["task", "get", "--wait", task.id])

    def cancel(self, task: Task) -> Task:
        return self._call(["task", "cancel", task.id])

    def _call(
        self, words: list[str], text: str = "", data: Sequence[Any] = (), files: Mapping[str, bytes] | None = None
    ) -> Task:
        with tempfile.TemporaryDirectory(dir=self._home) as folder:
            for name, content in (files or {}).items():
                attached = Path(folder, Path(name).name)
                attached.write_bytes(content)
                words += ["--file", str(attached)]
            for value in data:
                words += ["--data", json.dumps(value)]
            printed = self._a2ax([*words, "-o", "reading", *(["-"] if text else [])], text)
        reading = json.loads(printed.splitlines()[-1])
        asked = reading.get("asked", {})
        return Task(
            id=reading["taskId"],
            context_id=reading["contextId"],
            state=reading["state"],
            answer=reading["answer"],
            data=reading.get("data", []),
            files=self._download(reading["taskId"]) if "files" in reading else {},
            question=asked.get("text"),
            calls=[ToolCall(call["name"], call["arguments"], call["id"]) for call in asked.get("calls", ())],
            reason=reading.get("reason"),
            progress=reading.get("progress"),
        )

    def _download(self, task_id: str) -> dict[str, bytes]:
        with tempfile.TemporaryDirectory(dir=self._home) as folder:
            self._a2ax(["task", "download", task_id, "--dir", folder])
            return {path.name: path.read_bytes() for path in Path(folder).iterdir()}

    def _a2ax(self, words: Sequence[str], text: str = "") -> bytes:
        command = [find_binary(), "-u", self.url, *words]
        environment = _environment(self._home)
        ran = subprocess.run(command, input=text.encode(), capture_output=True, cwd=self._home, env=environment)
        # From 6 to 9, the status says how the task stands.
        if ran.returncode not in (0, 6, 7, 8, 9):
            raise RuntimeError(f"a2ax {words[0]} failed: {ran.stderr.decode().strip()}")
        return ran.stdout


@contextmanager
def serving(agent: Agent, *flags: str, turns: int = TURNS) -> Iterator[Client]:
    """Serves the agent on a free port, with its tasks in memory. `flags` are those of `a2ax serve`."""
    worker = Worker(agent, turns=turns)
    command = [find_binary(), "serve", "--worker", "--stop-on-eof", "--listen", "127.0.0.1:0", "--store", "memory"]
    command += [*flags, "--", sys.executable, "-S", "-c", _STAND_IN]
    url: Future[str] = Future()
    with tempfile.TemporaryDirectory(prefix="a2ax-") as home:
        environment = _environment(home)
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stderr=pipe, encoding="utf-8", env=environment) as server:
            follower = threading.Thread(target=_follow, args=(server.stderr, worker, url), daemon=True)
            follower.start()
            try:
                yield Client(url.result(), home)
            finally:
                # A gentler end would wait for the runs that a test has left behind.
                server.kill()
                follower.join()


def _follow(log: Iterable[str], worker: Worker, url: Future[str]) -> None:
    """Reads the server's log to its end, and runs the worker meanwhile."""
    greeting = ""
    working = None
    for line in log:
        if url.done():
            sys.stderr.write(line)
        elif line.startswith(_ADDRESS):
            address = line.removeprefix(_ADDRESS).rstrip("\r\n")
            working = threading.Thread(target=asyncio.run, args=(_work(worker, address),), daemon=True)
            working.start()
        elif line.startswith(_READY):
            url.set_result(line.removeprefix(_READY).split()[0])
        else:
            greeting += line
    if not url.done():
        url.set_exception(RuntimeError(f"the server did not start:\n{greeting}"))
    if working:
        working.join(_STOP_SECONDS)


async def _work(worker: Worker, address: str) -> None:
    await worker.connect(address)
    await worker.until_closed()


def _environment(home: str) -> dict[str, str]:
    """Without the developer's own settings for a2ax, and with no proxy on the way to loopback."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("A2A_", "A2AX_", "OTEL_"))}
    return kept | {"A2AX_HOME": home, "NO_PROXY": "*", "no_proxy": "*"}
