"""Agno's A2AClient, with send_message()."""

from agno_remote import client_for
from common import HEADERS, run


async def ask(card_url: str, text: str) -> str:
    result = await client_for(card_url).send_message(text, headers=HEADERS)
    return result.content


run(ask)
