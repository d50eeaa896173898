"""A LangGraph agent with a tool. The server keeps the conversation, so the graph needs no checkpointer.

Install `langchain` and `langchain-openai`, set OPENAI_API_KEY, and run `python langgraph_agent.py`.
MODEL and OPENAI_BASE_URL choose another model.
"""

import os
from typing import Any

from langchain.agents import create_agent
from langchain.messages import AIMessageChunk, ToolMessage
from langchain_openai import ChatOpenAI

import a2ax


def lookup(key: str) -> str:
    """Gives the number of items in stock for a product key."""
    return "42"


graph = create_agent(ChatOpenAI(model=os.environ.get("MODEL", "gpt-5-mini")), tools=[lookup])


async def agent(run: a2ax.Run) -> None:
    roles = {"user": "user", "agent": "assistant"}
    messages: list[Any] = [(roles[earlier.role], earlier.text) for earlier in run.conversation]
    messages.append(("user", run.text))

    async for message, _ in graph.astream({"messages": messages}, stream_mode="messages"):
        if isinstance(message, AIMessageChunk):
            await run.write(message.text)
        elif isinstance(message, ToolMessage):
            await run.progress(f"Called {message.name}")


a2ax.serve(agent, name="Stock", description="Says how many items are in stock")
