"""The graph that langgraph_agent.py serves."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI

from common import MODEL_URL, deploy, lookup

model = ChatOpenAI(model="scripted", base_url=MODEL_URL, api_key="none")
graph = create_agent(model, [lookup, deploy], middleware=[HumanInTheLoopMiddleware({"deploy": True})])
