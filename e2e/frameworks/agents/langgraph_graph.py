"""The graph that langgraph_agent.py serves."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from langgraph.types import interrupt

from common import MODEL_URL, deploy, lookup


def ask_and_deploy(target: str) -> str:
    """Asks in its own words, and deploys to a target."""
    # As in LangGraph's own guide. Any text passes for a yes here, even "no".
    if interrupt(f"Deploy to {target}?"):
        return deploy(target)
    return "refused"


model = ChatOpenAI(model="scripted", base_url=MODEL_URL, api_key="none")
tools = [lookup, deploy, ask_and_deploy]
graph = create_agent(model, tools, middleware=[HumanInTheLoopMiddleware({"deploy": True})])
