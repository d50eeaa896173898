"""One answer through each interface of a hub, in several shapes and sizes. What each costs shows how it grows."""

import json
import os
import subprocess
import tempfile
import uuid
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection, HTTPResponse

from .calls import WrongReply, children_cpu, params, rpc
from .servers import A2AX, ENVIRONMENT, TOKEN, Server

SECONDS = 120


@dataclass(frozen=True)
class Shape:
    """What to tell the agent for an answer of some size, and the smaller of the two sizes."""

    prompt: str
    small: int
    is_one_piece: bool = False

    def last_piece(self, size: int) -> bytes:
        return b"%08d" % (0 if self.is_one_piece else size - 1)


SHAPES = {
    "Chunks": Shape("burst {} 32", 5000),
    "Artifacts": Shape("artifacts {}", 2000),
    "One piece": Shape("burst 1 {}", 1_000_000, is_one_piece=True),
}


def command(server: Server, *words: str) -> list[str]:
    return [A2AX[0], "send", "--no-color", "-u", server.address, *words]


def by_command(flags: list[str], server: Server, prompt: str) -> bytes:
    with tempfile.TemporaryDirectory() as home:
        environment = {**ENVIRONMENT, "A2AX_HOME": home}
        words = command(server, "--bearer", TOKEN, *flags, prompt)
        done = subprocess.run(words, capture_output=True, env=environment, timeout=SECONDS, check=False)
    if done.returncode:
        raise WrongReply(f"{server.name}: {done.stderr[-300:]!r}")
    return done.stdout


def posted(server: Server, path: str, body: str, read: Callable[[HTTPResponse], bytes] = HTTPResponse.read) -> bytes:
    headers = {
        "Accept": "application/json, text/event-stream",
        "Authorization": f"Bearer {TOKEN}",
        "Content-Type": "application/json",
    }
    with closing(HTTPConnection(server.address, timeout=SECONDS)) as connection:
        connection.request("POST", path, body, headers)
        reply = connection.getresponse()
        if reply.status != 200:
            raise WrongReply(f"{server.name}: {path} answered HTTP {reply.status}")
        return read(reply)


def by_blocking_send(server: Server, prompt: str) -> bytes:
    return posted(server, "/", rpc("SendMessage", params(prompt, str(uuid.uuid4()))))


def by_chat(stream: bool, server: Server, prompt: str) -> bytes:
    request = {"model": "echo", "stream": stream, "messages": [{"role": "user", "content": prompt}]}
    return posted(server, "/v1/chat/completions", json.dumps(request))


def by_mcp(server: Server, prompt: str) -> bytes:
    call = {"name": "a2a_call", "arguments": {"agent": "echo", "message": prompt}}
    return posted(server, "/mcp", rpc("tools/call", call))


def by_feed(server: Server, prompt: str) -> bytes:
    def until_completed(feed: HTTPResponse) -> bytes:
        lines = [feed.readline()]
        while lines[-1] and b"COMPLETED" not in lines[-1].upper():
            lines.append(feed.readline())
        return b"".join(lines)

    message = params(prompt, str(uuid.uuid4()))["message"]
    task = json.loads(posted(server, "/api/agents/echo/messages", json.dumps(message)))["taskId"]
    topics = [{"kind": "task", "agent": "echo", "taskId": task}]
    return posted(server, "/api/feed", json.dumps({"topics": topics}), until_completed)


INTERFACES: dict[str, Callable[[Server, str], bytes]] = {
    "`send -o text`": partial(by_command, ["-o", "text"]),
    "`send -o json`, HTTP+JSON": partial(by_command, ["-o", "json", "-p", "rest"]),
    "`send -o reading`, gRPC": partial(by_command, ["-o", "reading", "-p", "grpc"]),
    "SendMessage": by_blocking_send,
    "Chat": partial(by_chat, False),
    "Chat, streamed": partial(by_chat, True),
    "MCP": by_mcp,
    "The feed": by_feed,
}


def cpu_seconds(server: Server, interface: str, shape: Shape, size: int) -> float:
    """Of the hub, and of the command if that is the caller."""
    before = server.cpu_seconds() + children_cpu()
    answer = INTERFACES[interface](server, shape.prompt.format(size))
    spent = server.cpu_seconds() + children_cpu() - before
    # These two shorten a long answer, so only their status can be checked.
    is_right = b"COMPLETED" in answer.upper() if interface in ("MCP", "The feed") else shape.last_piece(size) in answer
    if not is_right:
        raise WrongReply(f"{server.name}: {interface} gave {answer[-300:]!r}")
    return spent


def peak_mib_of_command(server: Server, flags: list[str], megabytes: int) -> float:
    with tempfile.TemporaryDirectory() as home, open(f"{home}/answer", "wb") as answer:
        words = command(server, *flags, f"burst {megabytes * 100} 10000")
        process = subprocess.Popen(words, stdout=answer, env={**ENVIRONMENT, "A2AX_HOME": home})
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode or os.path.getsize(answer.name) < megabytes * 10**6:
            raise WrongReply(f"{server.name}: the command did not print the whole answer")
    return usage.ru_maxrss / 1024
