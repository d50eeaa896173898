#!/usr/bin/env python3
"""A worker without a library: `a2ax serve --worker -- examples/shout-worker.py`."""

import json
import os
import socket

with socket.socket(socket.AF_UNIX) as channel:
    channel.connect(os.environ["A2A_WORKER"])

    def write(line: dict[str, object]) -> None:
        channel.sendall(json.dumps(line).encode() + b"\n")

    write({"hello": {"protocol": 1, "name": "Shout", "description": "Repeats a message loudly"}})
    for line in map(json.loads, channel.makefile("rb")):
        if "taskId" in line:
            write({"run": line["run"], "text": line["text"].upper(), "end": True})
