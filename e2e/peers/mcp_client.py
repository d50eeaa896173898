"""Calls an MCP server's tools with the official client: mcp_client.py MODE (COMMAND [ARG...] | URL...).

Several URLs are replicas, which take the requests in turn. MCP_TOKEN is their bearer token. Without it, the client
signs in as MCP_PERSON at the test issuer that the server names.

Each line of input is {"name", "arguments"}. The first line of output lists the tools, and each
later one is a result with the progress that came before it. A line with "user" gives the response to
the call's dialog, whose text is then in the result. {"describe": TOOL} gets what a model is told before any call.
"""

import asyncio
import itertools
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client


class User:
    """Stands in for the person at the host's dialog."""

    def __init__(self) -> None:
        self.response: object = None
        self.shown: list[str] = []

    async def respond(self, _context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        self.shown.append(params.message)
        return types.ElicitResult.model_validate(self.response)


class Replicas(httpx2.AsyncHTTPTransport):
    """Stands in for a load balancer that keeps no client on one replica."""

    def __init__(self, urls: list[str]) -> None:
        super().__init__()
        self.ports = itertools.cycle([httpx2.URL(url).port for url in urls])

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url.copy_with(port=next(self.ports))
        moved = httpx2.Request(
            request.method, url, headers=request.headers, stream=request.stream, extensions=request.extensions
        )
        return await super().handle_async_request(moved)


class Browser:
    """Stands in for the person who signs in."""

    visit: asyncio.Task[None]

    async def open(self, url: str) -> None:
        self.visit = asyncio.create_task(self.sign_in(url))

    async def sign_in(self, url: str) -> None:
        async with httpx2.AsyncClient(timeout=None) as http:
            authorize = httpx2.URL((await http.get(url)).headers["location"])
            visit = {"url": str(authorize), "person": os.environ["MCP_PERSON"]}
            await http.get((await http.post(authorize.join("/test/visit"), json=visit)).json()["redirect"])


def http_client(urls: list[str]) -> httpx2.AsyncClient:
    if token := os.environ.get("MCP_TOKEN"):
        return httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, transport=Replicas(urls), timeout=None)
    return httpx2.AsyncClient(auth=BrowserAuth("a2ax tests", open_url=Browser().open), timeout=None)


async def call(client: Client, name: str, arguments: dict[str, object]) -> dict[str, object]:
    progress: list[str | None] = []

    async def note(_done: float, _total: float | None, message: str | None) -> None:
        progress.append(message)

    result = await client.call_tool(name, arguments, progress_callback=note)
    return {"isError": result.is_error, "result": json.loads(result.content[0].text), "progress": progress}


async def describe(client: Client, name: str) -> dict[str, object]:
    [tool] = [tool for tool in (await client.list_tools()).tools if tool.name == name]
    return {"version": client.protocol_version, "instructions": client.instructions, "description": tool.description}


async def main(mode: str, first: str, *rest: str) -> None:
    if first.startswith("http://"):
        server = streamable_http_client(first, http_client=http_client([first, *rest]))
    else:
        server = StdioServerParameters(command=first, args=list(rest), env=dict(os.environ))
    user = User()
    async with Client(server, mode=mode, elicitation_callback=user.respond) as client:
        print(json.dumps([tool.name for tool in (await client.list_tools()).tools]), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            request = json.loads(line)
            user.response = request.pop("user", {"action": "cancel"})
            user.shown = []
            result = await (describe(client, request["describe"]) if "describe" in request else call(client, **request))
            print(json.dumps(result | {"dialogs": user.shown}), flush=True)


asyncio.run(main(*sys.argv[1:]))
