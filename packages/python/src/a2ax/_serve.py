"""`serve`: a program starts the server, and the server starts the same program as its worker."""

import asyncio
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from ._binary import become_binary
from ._values import Skill
from ._worker import CONCURRENCY, TURNS, Agent, Worker


def serve(
    agent: Agent,
    *,
    name: str | None = None,
    description: str | None = None,
    skills: Sequence[Skill] = (),
    concurrency: int = CONCURRENCY,
    turns: int = TURNS,
) -> None:
    """Serves the agent. The program's arguments are the flags of `a2ax serve`.

    `name`, `description` and `skills` are for the card. `concurrency` is how many runs one process takes at once, and
    `turns` is how far back `Run.conversation` goes.

    At the top level of a module that is being imported, as by a test or by `multiprocessing`, this does nothing.
    """
    caller = sys._getframe(1)
    if caller.f_code.co_name == "<module>" and caller.f_globals.get("__name__") != "__main__":
        return
    name = name or _own_name()
    worker = Worker(agent, name=name, description=description, skills=skills, concurrency=concurrency, turns=turns)
    # Removed, so that no child process takes it for its own.
    address = os.environ.pop("A2A_WORKER", None)
    if address is None:
        become_binary(["serve", "--worker", "--inherit-env", *sys.argv[1:], "--", *_own_command()])
    asyncio.run(_work(worker, address))


def _own_name() -> str | None:
    """`app` for app.py, and a package's name for its __main__.py."""
    script = Path(getattr(sys.modules["__main__"], "__file__", ""))
    return (script.parent.name if script.stem == "__main__" else script.stem) or None


def _own_command() -> list[str]:
    """What starts this program again, with the interpreter's options and without the program's arguments."""
    main = sys.modules["__main__"]
    words = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    if main.__spec__ is not None or sys.argv[0] == "-c":
        return [sys.executable, *words]
    script = getattr(main, "__file__", "")
    if not os.path.isfile(script):
        raise RuntimeError("serve starts this program again, so put it in a file; in a notebook, use a2ax.testing")
    return [sys.executable, *words[:-1], os.path.abspath(script)]


async def _work(worker: Worker, address: str) -> None:
    channel = await worker.connect(address)
    if sys.platform != "win32":
        loop = asyncio.get_running_loop()
        # SIGTERM follows the closing of the channel at once, and would cut the program's own cleanup short.
        signal.signal(signal.SIGTERM, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(channel.close))
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    if await worker.until_closed():
        # Python would wait for their threads, and so outlive the server.
        os._exit(1)
