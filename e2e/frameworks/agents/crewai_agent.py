"""CrewAI's card, execute() and cancel() on the SDK's server, since its open-source package has no server."""

import uvicorn
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.apps import A2AStarletteApplication
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore
from crewai import LLM, Agent
from crewai.a2a import A2AServerConfig
from crewai.a2a.utils import task
from crewai.tools import tool

from common import MODEL_URL, deploy, lookup, port, url


def new_agent() -> Agent:
    """An agent can work on only one task at a time."""
    return Agent(
        role="crewai",
        goal="Follow the script.",
        backstory="A scripted agent",
        llm=LLM(model="openai/scripted", base_url=MODEL_URL, api_key="none"),
        tools=[tool(lookup), tool(deploy)],
        a2a=A2AServerConfig(),
    )


class Executor(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        await task.execute(new_agent(), context, event_queue)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await task.cancel(context, event_queue)


handler = DefaultRequestHandler(Executor(), InMemoryTaskStore())
app = A2AStarletteApplication(new_agent().to_agent_card(url()), handler).build()
uvicorn.run(app, host="127.0.0.1", port=port(), log_level="warning")
