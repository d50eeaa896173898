"""Calls an MCP server's tools with the official client: mcp_client.py MODE COMMAND [ARG...].

Each line of input is {"name", "arguments"}. The first line of output lists the tools, and each
later one is a result with the progress that came before it.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def call(client: Client, name: str, arguments: dict[str, object]) -> dict[str, object]:
    progress: list[str | None] = []

    async def note(_done: float, _total: float | None, message: str | None) -> None:
        progress.append(message)

    result = await client.call_tool(name, arguments, progress_callback=note)
    return {"isError": result.is_error, "result": json.loads(result.content[0].text), "progress": progress}


async def main(mode: str, command: str, *args: str) -> None:
    server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        print(json.dumps([tool.name for tool in (await client.list_tools()).tools]), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(json.dumps(await call(client, **json.loads(line))), flush=True)


asyncio.run(main(*sys.argv[1:]))
