"""What callers do to a hub in front of the mock, well and badly. Each visit checks its replies."""

import base64
import json
import socket
import struct
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPResponse
from random import Random
from typing import Any

from .calls import WrongReply, params, rpc
from .servers import Server
from .streams import check_chunks, streaming

PATIENCE = 60
HEADERS = {"Content-Type": "application/json"}


@contextmanager
def requested(hub: Server, path: str, body: str | None = None) -> Iterator[HTTPResponse]:
    with closing(HTTPConnection(hub.address, timeout=PATIENCE)) as connection:
        connection.request("GET" if body is None else "POST", path, body, HEADERS)
        yield connection.getresponse()


def fetch(hub: Server, path: str, body: str | None = None) -> bytes:
    with requested(hub, path, body) as reply:
        return reply.read()


def call(hub: Server, method: str, given: object) -> Any:
    reply = json.loads(fetch(hub, "/", rpc(method, given)))
    expect("result" in reply, reply)
    return reply["result"]


def expect(is_right: bool, reply: object) -> None:
    if not is_right:
        raise WrongReply(f"{reply!r:.600}")


def message(text: str, **more: object) -> dict[str, object]:
    return {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}], **more}


def send(hub: Server, text: str, state: str, **more: object) -> Any:
    task = call(hub, "SendMessage", {"message": message(text, **more)})["task"]
    expect(task["status"]["state"] == f"TASK_STATE_{state}", task)
    return task


def start(hub: Server, text: str) -> Any:
    given = {"message": message(text), "configuration": {"returnImmediately": True}}
    return call(hub, "SendMessage", given)["task"]["id"]


def text_of(task: Any) -> str:
    return "".join(part["text"] for artifact in task["artifacts"] for part in artifact["parts"])


def blocking(hub: Server, dice: Random) -> None:
    word = str(dice.random())
    task = send(hub, f"echo {word}", "COMPLETED", contextId=f"conversation-{dice.randrange(50)}")
    expect(text_of(task) == word, task)
    expect(json.loads(fetch(hub, f"/tasks/{task['id']}")) == task, task)


def old_version(hub: Server, dice: Random) -> None:
    given = {"message": message("burst 20", kind="message", role="user", parts=[{"kind": "text", "text": "burst 20"}])}
    events = fetch(hub, "/", rpc(dice.choice(["message/send", "message/stream"]), given))
    expect(b'"state":"completed"' in events and all(events.count(b"%08dx" % n) == 1 for n in range(20)), events)


def direct(hub: Server, dice: Random) -> None:
    reply = json.loads(fetch(hub, "/message:send", json.dumps({"message": message("say hello")})))
    expect(reply["message"]["parts"] == [{"text": "hello"}], reply)
    send(hub, *dice.choice([("fail", "FAILED"), ("reject", "REJECTED")]))


def stream(hub: Server, dice: Random) -> None:
    count = dice.randrange(1, 100)
    check_chunks(hub, fetch(hub, "/", streaming(f"burst {count} 32 {dice.choice([0, 0, 20])}")), count)


def listing(hub: Server, dice: Random) -> None:
    context = f"conversation-{dice.randrange(50)}"
    page = call(hub, "ListTasks", {"contextId": context, "pageSize": 20})
    expect([task["contextId"] for task in page["tasks"]] == [context] * min(20, page["totalSize"]), page)
    expect("prompts" in json.loads(inbox := fetch(hub, "/api/approvals?pageSize=20")), inbox)


def cancel(hub: Server, dice: Random) -> None:
    task = call(hub, "CancelTask", {"id": start(hub, dice.choice(["slow 600", "ask", "auth"]))})
    expect(task["status"]["state"] == "TASK_STATE_CANCELED", task)


def file(hub: Server, dice: Random) -> None:
    content = base64.b64encode(dice.randbytes(dice.randrange(1, 256 << 10))).decode()
    task = call(hub, "SendMessage", params("here", str(uuid.uuid4()), [{"raw": content}]))["task"]
    expect(task["artifacts"][0]["parts"][-1]["raw"] == content, "the file came back changed")


def bad_request(hub: Server, dice: Random) -> None:
    body, code = dice.choice(
        [
            ('{"jsonrpc":', -32700),
            (rpc("Nothing", {}), -32601),
            (rpc("GetTask", {"id": str(dice.random())}), -32001),
            (rpc("SendMessage", {"message": message("", parts=[])}), -32602),
            (rpc("SendMessage", {"message": message("", parts=[{"text": "a"}] * 1025)}), -32000),
            (streaming("").replace('"text":""', '"raw":"","mediaType":"application/x-unsupported-tck-type"'), -32005),
        ]
    )
    reply = fetch(hub, "/", body)
    expect(b'"code":%d' % code in reply, reply)


def dropped(hub: Server, dice: Random) -> None:
    """Hangs up within the request, before the reply or within it, politely or with a reset."""
    method = dice.choice(["SendMessage", "SendStreamingMessage"])
    body = rpc(method, {"message": message(dice.choice(["echo bye", "chunks 10", "slow 2", "ask"]))})
    head = f"POST / HTTP/1.1\r\nHost: {hub.address}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    request = f"{head}\r\n\r\n{body}".encode()
    with socket.create_connection(("127.0.0.1", hub.port), PATIENCE) as connection:
        connection.sendall(request[: dice.randrange(3 * len(request))])
        time.sleep(dice.choice([0, 0.002, 0.02, 0.2]))
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", dice.randrange(2), 0))


def rejoined(hub: Server, dice: Random) -> None:
    """A task whose stream was dropped still gets every chunk."""
    with requested(hub, "/", streaming("burst 20 32 50")) as reply:
        task = json.loads(reply.readline().removeprefix(b"data:"))["result"]["task"]
        time.sleep(dice.random() / 2)
    fetch(hub, "/", rpc("SubscribeToTask", {"id": task["id"]}))
    check_chunks(hub, fetch(hub, f"/tasks/{task['id']}"), 20)


def pause(hub: Server, dice: Random) -> Any:
    return send(hub, *dice.choice([("ask", "INPUT_REQUIRED"), ("auth", "AUTH_REQUIRED")]))


def answered(hub: Server, dice: Random) -> None:
    task = pause(hub, dice)
    # A few come after the hub has stopped following the task.
    time.sleep(70 if dice.random() < 0.05 else 0)
    done = send(hub, "yes", "COMPLETED", taskId=task["id"])
    expect(text_of(done) == "got yes", done)


def abandoned(hub: Server, dice: Random) -> None:
    task = pause(hub, dice)
    with requested(hub, "/", rpc("SubscribeToTask", {"id": task["id"]})) as reply:
        opening = reply.readline()
    expect(task["status"]["state"].encode() in opening, opening)


Visit = Callable[[Server, Random], None]
SHARES: dict[Visit, int] = {
    blocking: 4,
    old_version: 2,
    direct: 1,
    stream: 2,
    listing: 1,
    cancel: 1,
    file: 1,
    bad_request: 2,
    dropped: 3,
    rejoined: 1,
    answered: 1,
    abandoned: 1,
}
