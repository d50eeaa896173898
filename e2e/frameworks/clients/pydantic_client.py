"""fasta2a's A2AClient. Pydantic AI has no other, and this one leaves waiting and reading to its caller."""

import asyncio
import uuid

import httpx
from fasta2a.client import A2AClient

from common import HEADERS, endpoint_in, run


async def ask(card_url: str, text: str) -> str:
    client = A2AClient(endpoint_in(card_url), httpx.AsyncClient(headers=HEADERS, timeout=60))
    reply = await client.send_message({"message_id": str(uuid.uuid4()), "role": "user", "parts": [{"text": text}]})
    task = reply["result"]["task"]
    while task["status"]["state"] in ("submitted", "working"):
        await asyncio.sleep(0.1)
        task = (await client.get_task(task["id"]))["result"]
    return "".join(part.get("text", "") for artifact in task.get("artifacts", []) for part in artifact["parts"])


run(ask)
