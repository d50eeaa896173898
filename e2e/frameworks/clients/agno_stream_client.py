"""Agno's A2AClient, with stream_message()."""

from agno_remote import client_for
from common import HEADERS, run


async def ask(card_url: str, text: str) -> str:
    answer = ""
    async for event in client_for(card_url).stream_message(text, headers=HEADERS):
        if event.is_content:
            answer += event.content
    return answer


run(ask)
