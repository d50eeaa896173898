"""A LiteLLM gateway without a database: litellm_gateway.py PORT.

PEERS_KEY is its key, and PEERS_AGENTS a JSON object of each agent's name and card.
"""

import json
import os
import sys
from pathlib import Path

# These would otherwise be fetched from the internet.
for table in ("MODEL_COST_MAP", "BLOG_POSTS", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "POLICY_TEMPLATES"):
    os.environ[f"LITELLM_LOCAL_{table}"] = "True"

port = sys.argv[1]
cards = json.loads(os.environ["PEERS_AGENTS"])
agents = [{"agent_name": name, "agent_card_params": card} for name, card in cards.items()]
config = Path(os.environ["PEER_DIR"]) / f"config-{port}.yaml"
config.write_text(json.dumps({"general_settings": {"master_key": os.environ["PEERS_KEY"]}, "agents": agents}))
program = str(Path(sys.executable).with_name("litellm"))
os.execv(program, [program, "--config", str(config), "--host", "127.0.0.1", "--port", port])
