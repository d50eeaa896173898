"""BeeAI Framework's A2AAgent."""

from beeai_framework.adapters.a2a.agents.agent import A2AAgent, A2AAgentParameters, HttpxAsyncClientParameters
from beeai_framework.memory import UnconstrainedMemory

from common import HEADERS, run


async def ask(card_url: str, text: str) -> str:
    folder, _, file = card_url.rpartition("/")
    parameters = A2AAgentParameters(httpx_async_client=HttpxAsyncClientParameters(headers=HEADERS))
    agent = A2AAgent(url=folder, agent_card_path=file, memory=UnconstrainedMemory(), parameters=parameters)
    output = await agent.run(text)
    return output.last_message.text


run(ask)
