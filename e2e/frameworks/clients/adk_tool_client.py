"""An ADK parent that calls the remote agent as a tool, and repeats the tool's result."""

from collections.abc import AsyncGenerator

from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.tools.agent_tool import AgentTool
from google.genai import types

from adk_remote import final_response, remote_agent
from common import run


class Relays(BaseLlm):
    async def generate_content_async(
        self, request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        last = request.contents[-1].parts[0]
        if last.function_response:
            part = types.Part(text=last.function_response.response["result"])
        else:
            part = types.Part.from_function_call(name="remote", args={"request": last.text})
        yield LlmResponse(content=types.ModelContent([part]))


async def ask(card_url: str, text: str) -> str:
    parent = Agent(name="parent", model=Relays(model="relays"), tools=[AgentTool(remote_agent(card_url))])
    return await final_response(parent, text)


run(ask)
