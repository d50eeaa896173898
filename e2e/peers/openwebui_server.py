"""A real Open WebUI on loopback, with its data in the current folder: openwebui_server.py PORT.

It is installed without torch, so it gets no local models. Its connection comes from its own variables.
"""

import os
import sys
from pathlib import Path

os.environ.update(
    DATA_DIR=str(Path.cwd()),
    STATIC_DIR=str(Path.cwd() / "static"),
    OFFLINE_MODE="true",
    ENABLE_OLLAMA_API="false",
    RAG_EMBEDDING_ENGINE="openai",
    RAG_OPENAI_API_BASE_URL=os.environ["OPENAI_API_BASE_URL"],
    ANONYMIZED_TELEMETRY="false",
    BYPASS_MODEL_ACCESS_CONTROL="true",
    PYTHONPATH=str(Path(__file__).parents[1] / "frameworks/loopback"),
)
program = str(Path(sys.executable).with_name("open-webui"))
os.execv(program, [program, "serve", "--host", "127.0.0.1", "--port", sys.argv[1]])
