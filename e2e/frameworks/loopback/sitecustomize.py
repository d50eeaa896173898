"""Keeps a Python framework on loopback, whatever its defaults are. Python loads this file by its name."""

import sys
from typing import Any

LOOPBACK = (None, "", "127.0.0.1", "::1", "localhost", b"127.0.0.1", b"::1", b"localhost")


def refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    host = None
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    if host not in LOOPBACK:
        raise OSError(f"the tests allow only loopback, not {host}")


sys.addaudithook(refuse_other_hosts)
# uvloop connects without telling the hook. Without it, servers fall back on asyncio's own loop.
sys.modules["uvloop"] = None
