"""What the two uses of ADK's RemoteA2aAgent share."""

import httpx
from google.adk.agents import BaseAgent
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.runners import InMemoryRunner

from common import HEADERS


def remote_agent(card_url: str) -> RemoteA2aAgent:
    if HEADERS:
        return RemoteA2aAgent("remote", card_url, httpx_client=httpx.AsyncClient(headers=HEADERS, timeout=60))
    return RemoteA2aAgent("remote", card_url)


async def final_response(parent: BaseAgent, text: str) -> str:
    """The last event that ADK calls a final response, which is how its documentation reads a run."""
    answer = ""
    for event in await InMemoryRunner(parent).run_debug(text, quiet=True):
        if event.error_message:
            raise RuntimeError(event.error_message)
        if event.is_final_response() and event.content:
            said = "".join(part.text for part in event.content.parts or [] if part.text and not part.thought)
            answer = said or answer
    return answer
