"""Signs and verifies cards with a2a-sdk 1.x. README.md has the arguments."""

import asyncio
import json
import socket
import sys
from pathlib import Path

import httpx
import jwt
import uvicorn
from a2a import types as t
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.server import routes, tasks
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.utils.signing import create_agent_card_signer, create_signature_verifier
from google.protobuf.json_format import ParseDict
from starlette.applications import Starlette

import common


class Echo(AgentExecutor):
    async def execute(self, context: object, event_queue: object) -> None:
        await event_queue.enqueue_event(new_text_message(context.get_user_input()))

    async def cancel(self, context: object, event_queue: object) -> None:
        raise NotImplementedError


async def serve(card_text: str, key_file: str, algorithm: str) -> None:
    listener = socket.create_server((common.HOST, 0))
    url = f"http://{common.HOST}:{listener.getsockname()[1]}"
    fields = json.loads(card_text.replace("BASE", url))
    sign = create_agent_card_signer(Path(key_file).read_bytes(), {"alg": algorithm, "kid": "peer", "typ": "JOSE"})
    card = sign(ParseDict(fields, t.AgentCard()))
    extended = sign(ParseDict({**fields, "name": "extended"}, t.AgentCard()))
    handler = DefaultRequestHandler(Echo(), tasks.InMemoryTaskStore(), card, extended_agent_card=extended)
    app = Starlette(
        routes=routes.create_agent_card_routes(card)
        + routes.create_jsonrpc_routes(handler, "/")
        + routes.create_rest_routes(handler, path_prefix="/rest")
    )
    print(url, flush=True)
    await uvicorn.Server(uvicorn.Config(app, log_level="warning")).serve([listener])


async def verify(url: str, jwks_url: str, token: str) -> None:
    keys = jwt.PyJWKClient(jwks_url)
    verifier = create_signature_verifier(
        lambda kid, _jku: keys.get_signing_key(kid), ["ES256", "ES384", "EdDSA", "RS256"]
    )
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as http:
        client = await create_client(url, ClientConfig(httpx_client=http), signature_verifier=verifier)
        extended = await client.get_extended_agent_card(t.GetExtendedAgentCardRequest(), signature_verifier=verifier)
    print(f"verified {extended.name}")


asyncio.run({"serve": serve, "verify": verify}[sys.argv[1]](*sys.argv[2:]))
