"""Serves the README's agent with the installed wheel and calls it, so that no platform's files are released untried."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLE = Path(__file__).parent.parent / "examples" / "python" / "shout.py"
READY = "Try: a2ax send -u "

with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
    os.environ["A2AX_HOME"] = home
    serve = [sys.executable, str(EXAMPLE), "--listen", "0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            for line in server.stderr or ():
                print(line, end="")
                if line.startswith(READY):
                    break
            else:
                sys.exit("The server did not start.")
            url = line.removeprefix(READY).split()[0]
            send = [sys.executable, "-m", "a2ax", "send", "-u", url, "-o", "text", "hello"]
            answer = subprocess.check_output(send, encoding="utf-8", timeout=60)
        finally:
            server.terminate()

if answer.strip() != "HELLO":
    sys.exit(f"The agent answered {answer!r}.")
