"""Strands Agents' A2AAgent."""

import httpx
from a2a.client import ClientConfig
from strands.agent.a2a_agent import A2AAgent

from common import HEADERS, folder_of, run


async def ask(card_url: str, text: str) -> str:
    config = ClientConfig(httpx_client=httpx.AsyncClient(headers=HEADERS, timeout=60))
    agent = A2AAgent(folder_of(card_url), client_config=config)
    return str(await agent.invoke_async(text))


run(ask)
