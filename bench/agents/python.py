"""The scripted agent on a2a-sdk, with its default settings. Argument: PORT."""

import asyncio
import sys

import uvicorn
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, Part, Task, TaskState, TaskStatus
from starlette.applications import Starlette


class Scripted(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        verb, *numbers = context.get_user_input().split(" ")
        working = TaskStatus(state=TaskState.TASK_STATE_WORKING)
        task = Task(id=context.task_id, context_id=context.context_id, history=[context.message], status=working)
        await event_queue.enqueue_event(task)
        out = TaskUpdater(event_queue, context.task_id, context.context_id)
        if verb == "burst":
            count, *rest = map(int, numbers)
            for index in range(count):
                for pause in rest[1:]:
                    await asyncio.sleep(pause / 1000)
                part = Part(text=f"{index:08}".ljust(rest[0] if rest else 32, "x"))
                await out.add_artifact([part], "out", append=index > 0, last_chunk=index + 1 == count)
        elif verb == "slow":
            await asyncio.sleep(int(numbers[0]))
        else:
            await out.add_artifact(list(context.message.parts), "out", last_chunk=True)
        await out.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


card = AgentCard(name="echo", description="echo", version="0", capabilities=AgentCapabilities(streaming=True))
handler = DefaultRequestHandler(agent_executor=Scripted(), task_store=InMemoryTaskStore(), agent_card=card)
uvicorn.run(
    Starlette(routes=create_jsonrpc_routes(handler, "/")),
    host="127.0.0.1",
    port=int(sys.argv[1]),
    loop="uvloop",
    http="httptools",
    access_log=False,
    log_level="warning",
)
