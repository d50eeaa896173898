"""An ADK parent that hands the request to the remote agent as its sub-agent."""

from collections.abc import AsyncGenerator

from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.genai import types

from adk_remote import final_response, remote_agent
from common import run


class Transfers(BaseLlm):
    async def generate_content_async(self, _: LlmRequest, stream: bool = False) -> AsyncGenerator[LlmResponse, None]:
        part = types.Part.from_function_call(name="transfer_to_agent", args={"agent_name": "remote"})
        yield LlmResponse(content=types.ModelContent([part]))


async def ask(card_url: str, text: str) -> str:
    parent = Agent(name="parent", model=Transfers(model="transfers"), sub_agents=[remote_agent(card_url)])
    return await final_response(parent, text)


run(ask)
