"""Microsoft Agent Framework's A2AAgent."""

import httpx
from a2a.client import A2ACardResolver
from agent_framework.a2a import A2AAgent

from common import HEADERS, run


async def ask(card_url: str, text: str) -> str:
    http = httpx.AsyncClient(headers=HEADERS, timeout=60)
    folder, _, file = card_url.rpartition("/")
    card = await A2ACardResolver(http, folder, file).get_agent_card()
    response = await A2AAgent(agent_card=card, http_client=http).run(text)
    return response.text


run(ask)
