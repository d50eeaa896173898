"""An AG2 agent with an A2AConfig."""

from ag2 import Agent
from ag2.a2a import A2AConfig

from common import HEADERS, folder_of, run


async def ask(card_url: str, text: str) -> str:
    agent = Agent("remote", config=A2AConfig(card_url=folder_of(card_url), headers=HEADERS))
    reply = await agent.ask(text)
    return reply.body or ""


run(ask)
