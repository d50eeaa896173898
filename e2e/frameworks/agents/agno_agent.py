"""Agno behind AgentOS, at /a2a/agents/agno."""

import tempfile

import uvicorn
from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.openai.like import OpenAILike
from agno.os import AgentOS
from agno.tools import tool

from common import MODEL_URL, deploy, lookup, port

with tempfile.TemporaryDirectory(prefix="agno-") as folder:
    agent = Agent(
        id="agno",
        name="agno",
        description="A scripted agent",
        model=OpenAILike(id="scripted", base_url=MODEL_URL, api_key="none"),
        tools=[lookup, tool(requires_confirmation=True)(deploy)],
        db=SqliteDb(db_file=f"{folder}/agno.db"),
        add_history_to_context=True,
        telemetry=False,
    )
    app = AgentOS(agents=[agent], a2a_interface=True, telemetry=False).get_app()
    uvicorn.run(app, host="127.0.0.1", port=port(), log_level="warning")
