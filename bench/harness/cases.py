"""What is measured, on whom. Each case yields figures."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import median

from . import growth, streams
from .calls import Round, WrongReply, in_turns, load, over_chat, over_json_rpc, over_rest
from .servers import BOTH_CORES, LOAD_CORE, POSTGRES, SERVER_CORE, Server, serving
from .soak import soaked

OFFICIAL, PROTOCOL = "official Rust", "a2a-protocol-server"
BURST, YIELDING = "10,000 chunks", "10,000 chunks, yielding"
CPU, STREAM_CPU, STREAM_WALL, RATE = "CPU, µs", "CPU, ms", "Wall, ms", "Per second"
PYTHON_WORKER, NODE_WORKER = "a2ax, Python worker", "a2ax, Node.js worker"
QUICK_WORKER = "a2ax, Python worker in memory"
HUBS = ["a2ax hub", "a2ax hub, SQLite"]
GATEWAYS = ["nginx", *HUBS]
COMPLETION, HUB_SEND, IDLE = "A chat completion", "A SendMessage beside it", "p50 when idle, ms"
FUNCTION_SEND, FUNCTION_STREAM = "SendMessage to a function", "10,000 chunks from a function"


@dataclass(frozen=True)
class Figure:
    work: str
    subject: str
    # By heading. Empty if a peer failed, and then the note says how.
    values: dict[str, float]
    note: str = ""


def of_round(work: str, subject: str, result: Round) -> Figure:
    return Figure(work, subject, {CPU: result.server_cpu * 1e6, RATE: result.per_second, "p99, ms": result.p99 * 1e3})


def sends(
    work: str, names: Sequence[str], how: Callable[[Server], list[str]] = over_json_rpc, cores: str = SERVER_CORE
) -> Iterator[Figure]:
    with ExitStack() as stack:
        servers = [stack.enter_context(serving(name, cores)) for name in names]
        results = in_turns({server.name: partial(load, server, how(server)) for server in servers})
    return (of_round(work, name, result) for name, result in results.items())


def each(work: str, names: Sequence[str], measure: Callable[[Server], dict[str, float]]) -> Iterator[Figure]:
    """A peer's failure is a result. One of a2ax ends the benchmark."""
    for name in names:
        try:
            with serving(name) as server:
                yield Figure(work, name, measure(server))
        except WrongReply as failure:
            if name.startswith("a2ax"):
                raise
            yield Figure(work, name, {}, str(failure).removeprefix(f"{name}: "))


def medians(once: Callable[[], streams.Spent]) -> dict[str, float]:
    runs = [once()]
    runs += [once() for _ in range(0 if runs[0].wall > 5 else 8)]
    return {STREAM_CPU: median(run.cpu for run in runs) * 1e3, STREAM_WALL: median(run.wall for run in runs) * 1e3}


def send() -> Iterator[Figure]:
    return sends("SendMessage", ["bare axum", "a2ax", "a2ax, token", OFFICIAL, PROTOCOL, "JavaScript", "Python"])


def sqlite() -> Iterator[Figure]:
    return sends("SendMessage", ["a2ax, SQLite", f"{PROTOCOL}, SQLite"])


def bindings() -> Iterator[Figure]:
    yield from sends("SendMessage over HTTP+JSON", ["a2ax", f"{OFFICIAL}, HTTP+JSON"], lambda _: over_rest())
    yield from sends("SendMessage over gRPC", ["a2ax"], lambda _: ["load_a2ax", "grpc"])


def data() -> Iterator[Figure]:
    rows = [{"id": index, "name": f"item {index:04}", "price": index + 0.5, "tags": ["a", "b"]} for index in range(172)]
    how = partial(over_json_rpc, parts=[{"data": {"rows": rows}}])
    return sends("SendMessage with 10 kB of data", ["a2ax", OFFICIAL, PROTOCOL], how)


def cores() -> Iterator[Figure]:
    return sends("SendMessage on two cores", ["a2ax", "a2ax, SQLite", OFFICIAL, PROTOCOL], cores=BOTH_CORES)


def stream() -> Iterator[Figure]:
    def measure(count: int, yielding: bool, server: Server) -> dict[str, float]:
        return medians(partial(streams.burst, server, count, yielding))

    ours = ["a2ax", "a2ax, SQLite"]
    peers = [PROTOCOL, f"{PROTOCOL}, SQLite", OFFICIAL, "JavaScript", "Python"]
    yield from each(BURST, [*ours, PROTOCOL], partial(measure, 10_000, False))
    yield from each(YIELDING, ours + peers, partial(measure, 10_000, True))
    yield from each("100,000 chunks", ours, partial(measure, 100_000, False))


def workers() -> Iterator[Figure]:
    """A worker shares its core with its server, which is on SQLite. The official SDKs keep their tasks in memory."""
    names = [PYTHON_WORKER, "Python", NODE_WORKER, "JavaScript"]
    yield from sends(FUNCTION_SEND, names)
    yield from each(FUNCTION_STREAM, names, lambda server: medians(partial(streams.burst, server, 10_000, True)))


def idle() -> Iterator[Figure]:
    def measure(count: int, server: Server) -> dict[str, float]:
        return {"KiB each": streams.kib_per_idle_stream(server, count)}

    yield from each("2,000 idle streams", ["a2ax", OFFICIAL, PROTOCOL, "JavaScript", "Python"], partial(measure, 2000))
    yield from each("10,000 idle streams", ["a2ax", OFFICIAL], partial(measure, 10_000))


def file() -> Iterator[Figure]:
    def measure(server: Server) -> dict[str, float]:
        first = streams.echo_file(server, 10**7)
        peak = server.kib("VmHWM") / 1024
        return medians(lambda: first if first.wall > 1 else streams.echo_file(server, 10**7)) | {"Peak, MiB": peak}

    return each("A 10 MB file, echoed", ["a2ax", "a2ax, SQLite", OFFICIAL, PROTOCOL, "JavaScript", "Python"], measure)


def subscribers() -> Iterator[Figure]:
    def measure(server: Server) -> dict[str, float]:
        spent = streams.fan_out(server, 1000, 500)
        return {STREAM_CPU: spent.cpu * 1e3, STREAM_WALL: spent.wall * 1e3, "Peak, MiB": server.kib("VmHWM") / 1024}

    return each("1,000 subscribers, 500 chunks 10 ms apart", ["a2ax", "a2ax, SQLite"], measure)


@contextmanager
def in_front(names: Sequence[str], agent: str = "a2ax") -> Iterator[list[Server]]:
    """The agent itself, and gateways to another such agent that shares the load's core."""
    with ExitStack() as stack:
        upstream = stack.enter_context(serving(agent, LOAD_CORE))
        yield [stack.enter_context(serving(name, upstream=upstream)) for name in [agent, *names]]


def forwarded(work: str, names: Sequence[str]) -> Iterator[Figure]:
    with in_front(names) as servers:
        busy = in_turns({server.name: partial(load, server, over_json_rpc(server)) for server in servers})
        quiet = in_turns({server.name: partial(load, server, over_json_rpc(server), 1, 0.5) for server in servers})
    for name, result in busy.items():
        yield Figure(work, name, of_round(work, name, result).values | {IDLE: quiet[name].p50 * 1e3})


def hub() -> Iterator[Figure]:
    return forwarded("Through a gateway", GATEWAYS)


def chat() -> Iterator[Figure]:
    """Each call opens a conversation. Both kinds take turns on one hub."""
    with in_front(HUBS) as servers:
        for server in servers[1:]:
            ways = {COMPLETION: over_chat(), HUB_SEND: over_json_rpc(server)}
            busy = in_turns({work: partial(load, server, how) for work, how in ways.items()})
            quiet = in_turns({work: partial(load, server, how, 1, 0.5) for work, how in ways.items()})
            for work, result in busy.items():
                values = of_round(work, server.name, result).values | {IDLE: quiet[work].p50 * 1e3}
                yield Figure(work, server.name, values)


def paced() -> Iterator[Figure]:
    """Chunks that come as a model's do, too far apart to share a write."""
    with in_front(GATEWAYS) as servers:
        for count in (200, 20):
            turns = [[streams.paced(server, count) for server in servers] for _ in range(3)]
            for server, costs in zip(servers, zip(*turns, strict=True), strict=True):
                yield Figure(paced_work(count), server.name, {CPU: median(costs) * 1e6})


def delay() -> Iterator[Figure]:
    with in_front([*GATEWAYS, "a2ax hub, SQLite in /dev/shm"], QUICK_WORKER) as servers:
        for server in servers[1:]:
            found = streams.delays(server, 20)
            values = {"p50, ms": median(found) * 1e3, "p99, ms": found[len(found) * 99 // 100] * 1e3}
            yield Figure("From the agent to its caller, 20 paced streams", server.name, values)


def sizes() -> Iterator[Figure]:
    """A hub on Postgres is measured too if A2AX_BENCH_POSTGRES is the URL of an empty database."""
    with in_front(["A hub on SQLite", *(["A hub on Postgres"] if POSTGRES else [])], QUICK_WORKER) as servers:
        for server in servers[1:]:
            for interface in growth.INTERFACES:
                values: dict[str, float] = {}
                for name, shape in growth.SHAPES.items():
                    measure = partial(growth.cpu_seconds, server, interface, shape)
                    small, large = (min(measure(size) for _ in range(2)) for size in (shape.small, shape.small * 10))
                    values |= {f"{name}, ms": large * 1e3, f"{name}, growth": large / small}
                yield Figure(server.name, interface, values)


def answer() -> Iterator[Figure]:
    with serving("a2ax") as server:
        for flags in (["-o", "text"], ["-o", "text", "--stream"], ["-o", "json"]):
            peak = growth.peak_mib_of_command(server, flags, 100)
            yield Figure("An answer of 100 MB", f"`send {' '.join(flags)}`", {"Peak, MiB": peak})


def paced_work(count: int) -> str:
    return f"A chunk of {count} paced streams"


def litellm() -> Iterator[Figure]:
    return (figure for figure in forwarded("Through a gateway", ["LiteLLM"]) if figure.subject == "LiteLLM")


def client() -> Iterator[Figure]:
    clients = {"a2ax": ["load_a2ax", "jsonrpc"], OFFICIAL: ["load_official"]}
    with serving("a2ax") as server:
        results = in_turns({name: partial(load, server, how) for name, how in clients.items()})
    return (Figure("Client call", name, {CPU: result.client_cpu * 1e6}) for name, result in results.items())


def million() -> Iterator[Figure]:
    with serving("a2ax, SQLite") as server:
        sent = 0
        for total in (100_000, 250_000, 500_000, 1_000_000):
            result = load(server, over_json_rpc(server), seconds=600, calls=total - sent)
            sent += result.calls
            figure = of_round("Tasks stored on SQLite", f"{sent:,}", result)
            yield Figure(figure.work, figure.subject, figure.values | {"Memory, MiB": server.kib() / 1024})


def soak() -> Iterator[Figure]:
    return (Figure("Soak of a hub", f"Quarter {n}", medians) for n, medians in enumerate(soaked(), 1))


USUAL = [send, sqlite, bindings, data, cores, stream, workers, idle, file, subscribers]
USUAL += [hub, chat, paced, delay, sizes, answer, client, million]
BY_NAME = {case.__name__: case for case in [*USUAL, litellm, soak]}
