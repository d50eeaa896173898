"""Strands Agents behind its A2AServer. Tokens are status messages, or with STREAM the chunks of an artifact."""

from strands import Agent, ToolContext, tool
from strands.models.openai import OpenAIModel
from strands.multiagent.a2a import A2AServer

from common import MODEL_URL, STREAM, lookup, port


@tool(context=True)
def deploy(target: str, tool_context: ToolContext) -> str:
    """Deploys to a target."""
    if tool_context.interrupt("approve-deploy", reason=f"Deploy to {target}?") != "yes":
        return "refused"
    return f"deployed {target}"


def agent_for(_context_id: str) -> Agent:
    return Agent(
        name="strands",
        description="A scripted agent",
        model=OpenAIModel(model_id="scripted", client_args={"base_url": MODEL_URL, "api_key": "none"}),
        tools=[tool(lookup), deploy],
        callback_handler=None,
    )


server = A2AServer(agent_factory=agent_for, host="127.0.0.1", port=port(), enable_a2a_compliant_streaming=STREAM)
server.serve(log_level="warning")
