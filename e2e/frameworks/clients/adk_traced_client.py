"""The official Python client, which ADK installs, with its OpenTelemetry plugin. It gives the state that it ends in."""

import uuid

import httpx
import traces
from a2a.client import ClientConfig, create_client
from a2a.types import Message, Part, Role, SendMessageRequest, TaskState

import common


async def ask(card_url: str, text: str) -> str:
    state = TaskState.TASK_STATE_UNSPECIFIED
    async with httpx.AsyncClient(headers=common.HEADERS, timeout=None) as http:
        client = await create_client(common.folder_of(card_url), ClientConfig(httpx_client=http))
        message = Message(message_id=str(uuid.uuid4()), role=Role.ROLE_USER, parts=[Part(text=text)])
        async for event in client.send_message(SendMessageRequest(message=message)):
            if event.HasField("status_update"):
                state = event.status_update.status.state
    return str(TaskState.Name(state))


traces.export_as("client")
common.run(ask)
