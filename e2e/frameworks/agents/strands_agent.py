"""Strands Agents behind its A2AServer. Tokens are status messages, or with STREAM the chunks of an artifact."""

from strands import Agent, ToolContext, tool
from strands.models.openai import OpenAIModel
from strands.multiagent.a2a import A2AServer
from strands.vended_interventions.hitl import HumanInTheLoop

from common import MODEL_URL, STREAM, deploy, lookup, port


@tool(context=True)
def ask_and_deploy(target: str, tool_context: ToolContext) -> str:
    """Asks in its own words, and deploys to a target."""
    if tool_context.interrupt("approve-deploy", reason=f"Deploy to {target}?") != "yes":
        return "refused"
    return deploy(target)


def agent_for(_context_id: str) -> Agent:
    return Agent(
        name="strands",
        description="A scripted agent",
        model=OpenAIModel(model_id="scripted", client_args={"base_url": MODEL_URL, "api_key": "none"}),
        tools=[tool(lookup), tool(deploy), ask_and_deploy],
        interventions=[HumanInTheLoop(allowed_tools=["lookup", "ask_and_deploy"])],
        callback_handler=None,
    )


server = A2AServer(agent_factory=agent_for, host="127.0.0.1", port=port(), enable_a2a_compliant_streaming=STREAM)
server.serve(log_level="warning")
