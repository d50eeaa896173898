"""Pydantic AI behind fasta2a's bridge."""

import uvicorn
from fasta2a.pydantic_ai import agent_to_a2a
from pydantic_ai import Agent, DeferredToolRequests, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from common import MODEL_URL, deploy, lookup, port, url

agent = Agent(
    OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=MODEL_URL, api_key="none")),
    name="pydantic",
    tools=[Tool(lookup), Tool(deploy, requires_approval=True)],
    output_type=[str, DeferredToolRequests],
)
uvicorn.run(agent_to_a2a(agent, url=url()), host="127.0.0.1", port=port(), log_level="warning")
