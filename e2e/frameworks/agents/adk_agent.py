"""Google ADK behind to_a2a(). With STREAM it streams the model's tokens, through ADK's newer executor."""

import traces
import uvicorn
from a2a.server.agent_execution import RequestContext
from google.adk.a2a.converters.part_converter import A2APartToGenAIPartConverter
from google.adk.a2a.converters.request_converter import AgentRunRequest, convert_a2a_request_to_agent_run_request
from google.adk.a2a.executor.a2a_agent_executor import A2aAgentExecutor
from google.adk.a2a.executor.config import A2aAgentExecutorConfig
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import Agent
from google.adk.agents.run_config import StreamingMode
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import Runner
from google.adk.tools import FunctionTool

from common import MODEL_URL, STREAM, deploy, lookup, port


def streaming_request(context: RequestContext, part_converter: A2APartToGenAIPartConverter) -> AgentRunRequest:
    request = convert_a2a_request_to_agent_run_request(context, part_converter)
    request.run_config.streaming_mode = StreamingMode.SSE
    return request


def streaming_executor(runner: Runner) -> A2aAgentExecutor:
    config = A2aAgentExecutorConfig(request_converter=streaming_request)
    return A2aAgentExecutor(runner=runner, config=config, force_new_version=True)


traces.export_as("adk")
agent = Agent(
    name="adk",
    description="A scripted agent",
    instruction="Follow the script.",
    model=LiteLlm(model="openai/scripted", api_base=MODEL_URL, api_key="none"),
    tools=[lookup, FunctionTool(deploy, require_confirmation=True)],
)
app = to_a2a(agent, host="127.0.0.1", port=port(), agent_executor_factory=streaming_executor if STREAM else None)
uvicorn.run(app, host="127.0.0.1", port=port(), log_level="warning")
