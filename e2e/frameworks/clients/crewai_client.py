"""The call with which a CrewAI agent delegates to an A2A agent."""

from crewai.a2a.auth import BearerTokenAuth
from crewai.a2a.utils.delegation import aexecute_a2a_delegation

from common import TOKEN, run


async def ask(card_url: str, text: str) -> str:
    auth = BearerTokenAuth(token=TOKEN) if TOKEN else None
    outcome = await aexecute_a2a_delegation(card_url, auth, 60, text)
    if outcome.get("error"):
        raise RuntimeError(outcome["error"])
    return outcome.get("result") or ""


run(ask)
