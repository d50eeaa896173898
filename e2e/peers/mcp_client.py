"""Calls an MCP server's tools with the official client: mcp_client.py MODE COMMAND [ARG...].

Each line of input is {"name", "arguments"}. The first line of output lists the tools, and each
later one is a result with the progress that came before it. A line with "user" gives the response to
the call's dialog, whose text is then in the result.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters, types


class User:
    """Stands in for the person at the host's dialog."""

    def __init__(self) -> None:
        self.response: object = None
        self.shown: list[str] = []

    async def respond(self, _context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        self.shown.append(params.message)
        return types.ElicitResult.model_validate(self.response)


async def call(client: Client, name: str, arguments: dict[str, object]) -> dict[str, object]:
    progress: list[str | None] = []

    async def note(_done: float, _total: float | None, message: str | None) -> None:
        progress.append(message)

    result = await client.call_tool(name, arguments, progress_callback=note)
    return {"isError": result.is_error, "result": json.loads(result.content[0].text), "progress": progress}


async def main(mode: str, command: str, *args: str) -> None:
    server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    user = User()
    async with Client(server, mode=mode, elicitation_callback=user.respond) as client:
        print(json.dumps([tool.name for tool in (await client.list_tools()).tools]), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            request = json.loads(line)
            user.response = request.pop("user", {"action": "cancel"})
            user.shown = []
            result = await call(client, **request)
            print(json.dumps(result | {"dialogs": user.shown}), flush=True)


asyncio.run(main(*sys.argv[1:]))
