"""LangGraph behind `langgraph dev`, at /a2a/ASSISTANT_ID. The id follows from the graph's name, "agent"."""

import json
import os
import sys
import tempfile
from pathlib import Path

from common import port

here = Path(__file__).resolve().parent
# The server keeps its state in the folder that it starts in.
os.chdir(tempfile.mkdtemp(prefix="langgraph-"))
config = {"dependencies": [str(here)], "graphs": {"agent": f"{here}/langgraph_graph.py:graph"}}
Path("langgraph.json").write_text(json.dumps(config))

os.environ["LOG_LEVEL"] = "WARNING"
cli = Path(sys.executable).with_name("langgraph")
options = ["--no-browser", "--no-reload", "--n-jobs-per-worker", "10", "--host", "127.0.0.1", "--port", str(port())]
os.execv(cli, [cli, "dev", *options])
