"""A scripted model behind OpenAI's chat completions API. README.md describes the script.

python3 model.py PORT
"""

import json
import re
import sys
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby, takewhile
from typing import Any

Json = dict[str, Any]

REASON = "not on a Friday"
USAGE = {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}


@dataclass
class Hold:
    """The point in mid-answer at which the model waits for a test."""

    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)
    calls: int = 0


@dataclass
class Answer:
    text: str = ""
    thought: str = ""
    tool_calls: list[Json] = field(default_factory=list)
    hold: Hold | None = None
    text_during_hold: str = ""
    text_after_hold: str = ""


HOLDS: dict[str, Hold] = defaultdict(Hold)
HOLDS_LOCK = threading.Lock()
# The target of each real run of an agent's `deploy`.
DEPLOYED: list[str] = []


def hold_named(name: str) -> Hold:
    with HOLDS_LOCK:
        return HOLDS[name]


def tokens(text: str) -> list[str]:
    return re.findall(r"\S+\s*|\s+", text)


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)


def requests_in(messages: list[Json]) -> list[str]:
    requests = []
    # LangGraph and Pydantic AI make a message of each part.
    for role, adjacent in groupby(messages, key=lambda message: message["role"]):
        if role == "user":
            requests.append(unwrapped("\n".join(text_of(message) for message in adjacent)))
    return requests


def unwrapped(text: str) -> str:
    # An ADK parent tells its sub-agent what it has done so far.
    text = text.partition("For context:")[0].strip()
    # CrewAI and BeeAI wrap the message in a prompt of their own.
    wrapped = re.search(r"(?:Current Task|Your task): (.*)", text)
    return wrapped.group(1) if wrapped else text


def images_in(messages: list[Json]) -> list[str]:
    urls = []
    for message in messages:
        if isinstance(message.get("content"), list):
            urls += [part["image_url"]["url"] for part in message["content"] if part["type"] == "image_url"]
    return urls


def call_of(tool: str, **arguments: str) -> Json:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"id": f"call_{uuid.uuid4().hex[:8]}", "type": "function", "function": function}


def answer_after_tools(verb: str, messages: list[Json]) -> Answer:
    # Each framework wraps a tool's result in its own way.
    results = [text_of(message) for message in takewhile(lambda message: message["role"] == "tool", messages[::-1])]
    if verb == "remember":
        return Answer("noted")
    if all("deployed prod" in result for result in results):
        return Answer("deployed")
    # A refusal may quote a call's id, which can hold any digits.
    if verb not in ("confirm", "ask") and "42" in results[0]:
        return Answer("found 42")
    if any(REASON in result for result in results):
        return Answer(f"the tool did not run: {REASON}")
    return Answer("the tool did not run")


def answer_to(messages: list[Json]) -> Answer | None:
    """Gives None where the script says to fail."""
    said = " ".join(text_of(message) for message in messages if message["role"] == "user")
    if marks := re.findall(r"PART-\d", said):
        return Answer(" ".join(dict.fromkeys(marks)))
    requests = requests_in(messages)
    verb, _, rest = requests[-1].partition(" ")
    if messages[-1]["role"] == "tool":
        return answer_after_tools(verb, messages)
    match verb:
        case "echo":
            return Answer(rest)
        case "hold":
            return Answer("do not deploy ", hold=hold_named(rest), text_after_hold="to prod today")
        case "ramble":
            return Answer("on ", hold=hold_named(rest), text_during_hold="and on ", text_after_hold="to the end")
        case "recall":
            return Answer(requests[-2] if len(requests) > 1 else "nothing")
        case "remember":
            return Answer(tool_calls=[call_of("remember", fact=rest)])
        case "known":
            known = re.search(r"\[(.+?)\]", text_of(messages[0]))
            return Answer(known.group(1) if known else "nothing")
        case "think":
            return Answer("the answer", thought="SECRET THOUGHT")
        case "tool":
            return Answer(rest, tool_calls=[call_of("lookup", key="x")])
        case "confirm":
            return Answer(tool_calls=[call_of("deploy", target=target) for target in rest.split() or ["prod"]])
        case "ask":
            return Answer(tool_calls=[call_of("ask_and_deploy", target=target) for target in rest.split()])
        case "files":
            return Answer(" ".join(images_in(messages)) or "no files")
        case "fail":
            return None
    return Answer(f"unscripted: {requests[-1][:200]}")


def as_final_answer(answer: Answer) -> Answer:
    """BeeAI takes an answer only as a call of its own tool."""
    if answer.tool_calls:
        return answer
    call = call_of("final_answer", response=answer.text + answer.text_after_hold)
    return Answer(thought=answer.thought, tool_calls=[call], hold=answer.hold)


def wait_at(hold: Hold | None) -> Iterator[None]:
    """Yields ten times a second until the hold is released."""
    if hold is None:
        return
    with HOLDS_LOCK:
        hold.calls += 1
    hold.reached.set()
    while not hold.released.wait(0.1):
        yield


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass

    def do_POST(self) -> None:
        match self.path.strip("/").split("/"):
            case ["holds", name, "reached"]:
                hold_named(name).reached.wait()
                self.reply(200, {})
            case ["holds", name, "release"]:
                hold_named(name).released.set()
                self.reply(200, {})
            case ["holds", name, "calls"]:
                self.reply(200, {"calls": hold_named(name).calls})
            case ["v1", "deploy", target]:
                DEPLOYED.append(target)
                self.reply(200, {})
            case ["deploys", target]:
                self.reply(200, {"runs": DEPLOYED.count(target)})
            case ["v1", "chat", "completions"]:
                self.complete(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            case _:
                self.reply(404, {"error": {"message": f"the script has no {self.path}"}})

    def reply(self, status: int, body: Json) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def complete(self, request: Json) -> None:
        answer = answer_to(request["messages"])
        if answer is None:
            self.reply(400, {"error": {"message": "scripted failure", "type": "invalid_request_error"}})
            return
        if any(tool["function"]["name"] == "final_answer" for tool in request.get("tools") or []):
            answer = as_final_answer(answer)
        head = {"id": f"chatcmpl-{uuid.uuid4().hex[:8]}", "created": int(time.time()), "model": request["model"]}
        try:
            if request.get("stream"):
                self.send_chunks(head | {"object": "chat.completion.chunk"}, answer)
            else:
                self.send_whole(head | {"object": "chat.completion"}, answer)
        except ConnectionError:
            # The framework has canceled its run.
            pass

    def send_whole(self, head: Json, answer: Answer) -> None:
        for _ in wait_at(answer.hold):
            pass
        message: Json = {"role": "assistant", "content": answer.text + answer.text_after_hold or None}
        if answer.thought:
            message["reasoning_content"] = answer.thought
        if answer.tool_calls:
            message["tool_calls"] = answer.tool_calls
        choice = {"index": 0, "message": message, "finish_reason": finish_reason(answer)}
        self.reply(200, head | {"choices": [choice], "usage": USAGE})

    def send_chunks(self, head: Json, answer: Answer) -> None:
        def send(body: Json) -> None:
            self.wfile.write(f"data: {json.dumps(head | body)}\n\n".encode())

        def send_delta(delta: Json, reason: str | None = None) -> None:
            send({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})

        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        send_delta({"role": "assistant", "content": ""})
        for token in tokens(answer.thought):
            send_delta({"reasoning_content": token})
        for token in tokens(answer.text):
            send_delta({"content": token})
        for _ in wait_at(answer.hold):
            if answer.text_during_hold:
                send_delta({"content": answer.text_during_hold})
        for token in tokens(answer.text_after_hold):
            send_delta({"content": token})
        for index, call in enumerate(answer.tool_calls):
            send_delta({"tool_calls": [call | {"index": index}]})
        send_delta({}, finish_reason(answer))
        send({"choices": [], "usage": USAGE})
        self.wfile.write(b"data: [DONE]\n\n")


def finish_reason(answer: Answer) -> str:
    return "tool_calls" if answer.tool_calls else "stop"


class Server(ThreadingHTTPServer):
    # The default backlog of 5 drops connections when many tests start at once.
    request_queue_size = 128


Server(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
