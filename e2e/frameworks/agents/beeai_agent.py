"""BeeAI Framework's RequirementAgent behind its A2AServer."""

from beeai_framework.adapters.a2a.serve.server import A2AServer, A2AServerConfig
from beeai_framework.adapters.openai import OpenAIChatModel
from beeai_framework.agents.requirement import RequirementAgent
from beeai_framework.tools import tool

from common import MODEL_URL, deploy, lookup, port

model = OpenAIChatModel("scripted", base_url=MODEL_URL, api_key="none")
agent = RequirementAgent(llm=model, name="beeai", description="A scripted agent", tools=[tool(lookup), tool(deploy)])
server = A2AServer(config=A2AServerConfig(host="127.0.0.1", port=port()))
server.register(agent, send_trajectory=True).serve()
