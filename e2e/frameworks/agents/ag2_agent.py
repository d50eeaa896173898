"""AG2 behind its A2AServer."""

import uvicorn
from ag2 import Agent, tool
from ag2.a2a import A2AServer
from ag2.config import OpenAIConfig
from ag2.middleware import approval_required

from common import MODEL_URL, deploy, lookup, port, url

config = OpenAIConfig("scripted", base_url=MODEL_URL, api_key="none", streaming=True)
tools = [tool(lookup), tool(deploy, middleware=[approval_required()])]
agent = Agent("ag2", "Follow the script.", config=config, tools=tools)
uvicorn.run(A2AServer(agent).build_jsonrpc(url=url()), host="127.0.0.1", port=port(), log_level="warning")
