"""What the Python clients share: their command line and their output. See ../README.md."""

import asyncio
import json
import os
import sys
import urllib.request
from collections.abc import Awaitable, Callable

TOKEN = os.environ.get("TOKEN")
HEADERS = {"Authorization": f"Bearer {TOKEN}"} if TOKEN else {}

Ask = Callable[[str, str], Awaitable[str]]


def folder_of(card_url: str) -> str:
    """The address for a client that adds the well-known path itself."""
    return card_url.removesuffix("/.well-known/agent-card.json")


def endpoint_in(card_url: str) -> str:
    """The address for a client that reads no card, found as its user would."""
    with urllib.request.urlopen(urllib.request.Request(card_url, headers=HEADERS)) as reply:
        card = json.load(reply)
    return card.get("url") or card["supportedInterfaces"][0]["url"]


async def outcome_of(ask: Ask, card_url: str, text: str) -> dict[str, str]:
    try:
        return {"text": await ask(card_url, text)}
    except Exception as error:
        return {"error": repr(error)}


def run(ask: Ask) -> None:
    # CrewAI and BeeAI log to standard output, so that goes to standard error from here on.
    outcomes = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    async def ask_each() -> None:
        text, *card_urls = sys.argv[1:]
        for card_url in card_urls:
            print(json.dumps(await outcome_of(ask, card_url, text)), file=outcomes, flush=True)

    asyncio.run(ask_each())
