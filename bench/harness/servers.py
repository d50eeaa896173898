"""Starts the servers under test on loopback, pinned to cores, and reads what they cost."""

import json
import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from string import Template

HOME = Path(os.environ["BENCH_HOME"])
PROGRAMS = HOME / "target/release"
AGENTS = Path(__file__).parent.parent / "agents"
SERVER_CORE, LOAD_CORE, BOTH_CORES = "0", "1", "0,1"
TOKEN = "sk-benchmark-0123456789abcdef"

A2AX = [os.environ["A2AX"], "mock", "--listen", "{port}"]
HUB = [A2AX[0], "serve", "--listen", "{port}", "--no-auth", "--upstream", "echo={upstream}"]
GUARDED_HUB = [A2AX[0], "serve", "--listen", "{port}", "--token", f"load={TOKEN}", "--upstream", "echo={upstream}"]
WORKER = [A2AX[0], "serve", "--listen", "{port}", "--no-auth", "--worker"]
PYTHON_PACKAGE = f"PYTHONPATH={AGENTS.parent.parent}/packages/python/src"
PYTHON_WORKER = ["--env", PYTHON_PACKAGE, "--", f"{HOME}/python/bin/python", f"{AGENTS}/worker.py"]
POSTGRES = os.environ.get("A2AX_BENCH_POSTGRES", "")
COMMANDS: dict[str, list[str]] = {
    "a2ax": A2AX,
    "a2ax, SQLite": [*A2AX, "--store", "sqlite:{folder}/tasks.db"],
    "a2ax, token": [*A2AX, "--token", f"load={TOKEN}"],
    "a2ax hub": [*HUB, "--store", "memory"],
    "a2ax hub, SQLite": HUB,
    # A sync costs nothing there.
    "a2ax hub, SQLite in /dev/shm": [*HUB, "--store", "sqlite:{ram_folder}/tasks.db"],
    "A hub on SQLite": GUARDED_HUB,
    "A hub on Postgres": [*GUARDED_HUB, "--store", POSTGRES],
    "a2ax, Python worker": [*WORKER, *PYTHON_WORKER],
    "a2ax, Python worker in memory": [*WORKER, "--store", "memory", *PYTHON_WORKER],
    "a2ax, Node.js worker": [*WORKER, "--", "node", f"{AGENTS}/worker.mjs"],
    "bare axum": [f"{PROGRAMS}/ceiling", "{port}"],
    "official Rust": [f"{PROGRAMS}/official", "{port}"],
    "official Rust, HTTP+JSON": [f"{PROGRAMS}/official", "{port}", "rest"],
    "a2a-protocol-server": [f"{PROGRAMS}/protocol_server", "{port}"],
    "a2a-protocol-server, SQLite": [f"{PROGRAMS}/protocol_server", "{port}", "sqlite:{folder}/tasks.db"],
    "JavaScript": ["node", f"{AGENTS}/js.cjs", "{port}"],
    "Python": [f"{HOME}/python/bin/python", f"{AGENTS}/python.py", "{port}"],
    "nginx": ["nginx", "-p", "{folder}", "-e", "stderr", "-c", "nginx.conf"],
    "LiteLLM": [f"{HOME}/litellm/bin/litellm", "--host", "127.0.0.1", "--port", "{port}", "--config", "litellm.yaml"],
}
# Without these, LiteLLM downloads files as it starts.
LITELLM_LOCAL = ["MODEL_COST_MAP", "BLOG_POSTS", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "POLICY_TEMPLATES"]
ENVIRONMENT = {
    **os.environ,
    **{f"LITELLM_LOCAL_{name}": "True" for name in LITELLM_LOCAL},
    "NODE_ENV": "production",
    "NODE_PATH": f"{HOME}/js/node_modules",
}


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    pid: int
    workers: Sequence[int] = ()

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    def cpu_seconds(self) -> float:
        """Of all its threads, ended ones included, and of its workers. Linux derives a process's clock from its id."""
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in [self.pid, *self.workers])

    def kib(self, key: str = "VmRSS") -> int:
        return int(re.findall(rf"{key}:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0])


@contextmanager
def serving(name: str, cores: str = SERVER_CORE, upstream: Server | None = None) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port: int = spare.getsockname()[1]
    # In the cache, because /tmp is often in memory, where a sync costs nothing.
    with (
        tempfile.TemporaryDirectory(dir=HOME) as folder,
        tempfile.TemporaryDirectory(dir="/dev/shm") as ram_folder,
        open(f"{folder}/log", "wb") as log,
    ):
        url = f"http://{upstream.address}" if upstream else ""
        if name == "LiteLLM":
            agent = {"agent_name": "echo", "agent_card_params": {"name": "echo", "url": url, "protocolVersion": "1.0"}}
            settings = {"general_settings": {"master_key": TOKEN}, "agents": [agent]}
            Path(folder, "litellm.yaml").write_text(json.dumps(settings))
        if name == "nginx" and upstream:
            template = Template((AGENTS / "nginx.conf").read_text())
            Path(folder, "nginx.conf").write_text(template.substitute(port=port, upstream=upstream.address))
        words = [word.format(port=port, folder=folder, ram_folder=ram_folder, upstream=url) for word in COMMANDS[name]]
        process = subprocess.Popen(
            ["taskset", "-c", cores, *words],
            cwd=folder,
            env={**ENVIRONMENT, "A2AX_HOME": folder},
            stdout=log,
            stderr=log,
        )
        try:
            if not listens(port, process):
                raise RuntimeError(f"{name} did not start: {Path(log.name).read_text()[-2000:]}")
            yield Server(name, port, process.pid, children_of(process.pid) if "--worker" in words else ())
        finally:
            process.kill()
            process.wait()


def children_of(pid: int) -> list[int]:
    children = []
    for status in Path("/proc").glob("[0-9]*/status"):
        # Any other process may end meanwhile.
        with suppress(OSError):
            if f"\nPPid:\t{pid}\n" in status.read_text(errors="replace"):
                children.append(int(status.parent.name))
    return children


def listens(port: int, process: "subprocess.Popen[bytes]") -> bool:
    give_up_at = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < give_up_at:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return True
        time.sleep(0.02)
    return False
