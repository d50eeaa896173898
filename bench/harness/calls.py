"""Closed loops of blocking sends, made and checked by the load generators in bench/rust."""

import json
import resource
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from .servers import LOAD_CORE, PROGRAMS, TOKEN, Server

ROUNDS, ROUND_SECONDS, CALLERS = 5, 1.0, 32


class WrongReply(Exception):
    """A server did not give the whole, right answer."""


@dataclass(frozen=True)
class Round:
    calls: int
    per_second: float
    p50: float
    p99: float
    server_cpu: float
    client_cpu: float


def params(text: str, message_id: str, parts: Sequence[object] = ()) -> dict[str, object]:
    return {"message": {"messageId": message_id, "role": "ROLE_USER", "parts": [{"text": text}, *parts]}}


def rpc(method: str, given: object) -> str:
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": given}, separators=(",", ":"))


def over_json_rpc(server: Server, parts: Sequence[object] = ()) -> list[str]:
    path = "/a2a/echo" if server.name == "LiteLLM" else "/"
    echo = "hello-0000000000-000000000000000" if server.name == "bare axum" else "@"
    token = [TOKEN] if server.name in ("LiteLLM", "a2ax, token") else []
    return ["load_http", path, rpc("SendMessage", params("@", "@", parts)), echo, *token]


def over_rest() -> list[str]:
    return ["load_http", "/message:send", json.dumps(params("@", "@")), "@"]


def over_chat() -> list[str]:
    request = {"model": "echo", "messages": [{"role": "user", "content": "@"}]}
    return ["load_http", "/v1/chat/completions", json.dumps(request), "@"]


def load(
    server: Server, how: Sequence[str], callers: int = CALLERS, seconds: float = ROUND_SECONDS, calls: int = 10**6
) -> Round:
    """`how` is a load generator and its own arguments. Times are in seconds, and CPU is per call."""
    bounds = [server.address, str(callers), str(seconds), str(calls)]
    before = server.cpu_seconds(), children_cpu()
    command = ["taskset", "-c", LOAD_CORE, f"{PROGRAMS}/{how[0]}", *bounds, *how[1:]]
    done = subprocess.run(command, capture_output=True, text=True, timeout=seconds + 60, check=False)
    if done.returncode:
        raise WrongReply(f"{server.name}: {done.stderr.strip()}")
    spent = server.cpu_seconds() - before[0], children_cpu() - before[1]
    result = json.loads(done.stdout)
    made = result["calls"]
    return Round(made, made / result["seconds"], result["p50"], result["p99"], spent[0] / made, spent[1] / made)


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def in_turns(loads: Mapping[str, Callable[[], Round]]) -> dict[str, Round]:
    """Medians after a round to warm up. Taking turns spreads the machine's noise over all alike."""
    turns = [{name: run() for name, run in loads.items()} for _ in range(ROUNDS + 1)][1:]
    return {
        name: Round(**{key: median(vars(turn[name])[key] for turn in turns) for key in vars(turns[0][name])})
        for name in loads
    }
