"""Microsoft Agent Framework behind its A2AExecutor. With STREAM it streams the model's tokens."""

import uvicorn
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from agent_framework import Agent, tool
from agent_framework.a2a import A2AExecutor
from agent_framework.openai import OpenAIChatCompletionClient
from starlette.applications import Starlette

from common import MODEL_URL, STREAM, deploy, lookup, port, url

model = OpenAIChatCompletionClient(model="scripted", base_url=MODEL_URL, api_key="none")
agent = Agent(client=model, name="maf", tools=[tool(lookup), tool(deploy, approval_mode="always_require")])
card = AgentCard(
    name="maf",
    description="A scripted agent",
    version="1.0.0",
    default_input_modes=["text"],
    default_output_modes=["text"],
    capabilities=AgentCapabilities(streaming=True),
    # As in A2AExecutor's own example, the interface names no protocol version.
    supported_interfaces=[AgentInterface(url=url(), protocol_binding="JSONRPC")],
)
executor = A2AExecutor(agent, stream=STREAM)
handler = DefaultRequestHandler(agent_executor=executor, task_store=InMemoryTaskStore(), agent_card=card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
uvicorn.run(app, host="127.0.0.1", port=port(), log_level="warning")
