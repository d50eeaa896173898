"""What the Python agents share: their settings and their two tools."""

import os
import sys

MODEL_URL = os.environ["MODEL_URL"]
STREAM = bool(os.environ.get("STREAM"))


def port() -> int:
    return int(sys.argv[1])


def url() -> str:
    return f"http://127.0.0.1:{port()}/"


def lookup(key: str) -> str:
    """Looks a key up."""
    return "42"


def deploy(target: str) -> str:
    """Deploys to a target."""
    return f"deployed {target}"
