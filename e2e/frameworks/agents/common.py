"""What the Python agents share: their settings and their two tools."""

import os
import sys
from urllib.request import urlopen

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
    # The model's server counts the runs, so that no test has to take the agent's word.
    urlopen(f"{MODEL_URL}/deploy/{target}", data=b"").close()
    return f"deployed {target}"
