"""Puts the a2ax binary into the wheel, where pip installs it as a command.

`release/pack` gives a binary that is built already. An install from a checkout or a git URL builds one.
"""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BinaryHook(BuildHookInterface[BuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if stage := os.environ.get("A2AX_WHEEL_STAGE"):
            [binary] = Path(stage, "bin").iterdir()
            notices = Path(stage, "share/doc/a2ax").glob("licenses-*")
            build_data["extra_metadata"] = {str(notice): notice.name for notice in notices}
        else:
            binary = build_binary(Path(self.root))
        this_machine = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["shared_scripts"] = {str(binary): binary.name}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{os.environ.get('A2AX_WHEEL_PLATFORM') or this_machine}"


def build_binary(inside_checkout: Path) -> Path:
    if not shutil.which("cargo"):
        raise RuntimeError("building a2ax from source needs Rust; install it, or install one of a release's wheels")
    command = ["cargo", "build", "--release", "--locked", "--package", "a2ax-cli"]
    command.append("--message-format=json-render-diagnostics")
    built = subprocess.run(command, cwd=inside_checkout, stdout=subprocess.PIPE, check=True)
    [binary] = [path for line in built.stdout.splitlines() if (path := json.loads(line).get("executable"))]
    return Path(binary)
