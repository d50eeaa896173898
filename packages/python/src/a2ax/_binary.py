"""Finds the a2ax binary, and hands this process over to it."""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

NAME = "a2ax.exe" if sys.platform == "win32" else "a2ax"


def find_binary() -> str:
    """The path of a2ax: `A2AX_BINARY`, or else the one that came with this package, or else the one on PATH."""
    if chosen := os.environ.get("A2AX_BINARY"):
        if not os.path.isfile(chosen):
            raise FileNotFoundError(f"A2AX_BINARY is {chosen}, which is not a file; correct it or unset it")
        return os.path.abspath(chosen)
    for folder in _script_folders():
        if (folder / NAME).is_file():
            return str(folder / NAME)
    if on_path := shutil.which(NAME):
        return os.path.abspath(on_path)
    raise FileNotFoundError("cannot find the a2ax binary; install the a2ax wheel, or set A2AX_BINARY to its path")


def _script_folders() -> list[Path]:
    """Where an installer may have put the wheel's binary."""
    packages = Path(__file__).parent.parent
    # `pip install --target` puts it among the packages.
    folders = [packages / "bin"]
    # With `--prefix` or `uv run --with`, the packages' environment is not the interpreter's.
    if packages.match("lib*/python*/site-packages"):
        folders.append(packages.parents[2] / "bin")
    elif packages.match("Lib/site-packages"):
        folders.append(packages.parents[1] / "Scripts")
    folders.append(Path(sysconfig.get_path("scripts")))
    folders.append(Path(sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))))
    return folders


def become_binary(arguments: Sequence[str]) -> NoReturn:
    try:
        command = [find_binary(), *arguments]
        sys.stdout.flush()
        sys.stderr.flush()
        if sys.platform == "win32":
            # Windows cannot replace a process. The child gets Ctrl-C from the console by itself.
            signal.signal(signal.SIGINT, lambda *_: None)
            sys.exit(subprocess.call(command))
        else:
            os.execv(command[0], command)
    except OSError as error:
        sys.exit(f"cannot start a2ax: {error}")
