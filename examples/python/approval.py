"""A model whose tool runs only once a person has approved the call. The task waits for that, even across restarts.

Install `openai`, set OPENAI_API_KEY, and run `python approval.py`. MODEL and OPENAI_BASE_URL choose another model.
Decide in the dashboard, or with `a2ax task reply ID --approve`.
"""

import json
import os
from typing import Any

from openai import AsyncOpenAI
from openai.types.chat import ChatCompletionToolParam

import a2ax

MODEL = os.environ.get("MODEL", "gpt-5-mini")
DEPLOY: ChatCompletionToolParam = {
    "type": "function",
    "function": {
        "name": "deploy",
        "description": "Deploys the application to a target",
        "parameters": {"type": "object", "properties": {"target": {"type": "string"}}, "required": ["target"]},
    },
}
client = AsyncOpenAI()


async def deploy(target: str) -> str:
    print(f"Deploying to {target}")
    return f"deployed {target}"


def calls_in(message: dict[str, Any]) -> list[a2ax.ToolCall]:
    calls = []
    for call in message.get("tool_calls") or []:
        calls.append(a2ax.ToolCall(call["function"]["name"], json.loads(call["function"]["arguments"]), call["id"]))
    return calls


async def result_of(call: a2ax.ToolCall, decision: a2ax.Decision) -> str:
    if not decision.approved:
        return f"The user denied this call: {decision.reason}"
    return await deploy(**decision.arguments.get(call.id, call.arguments))


async def agent(run: a2ax.Run) -> str | None:
    messages: list[Any] = run.state or [{"role": "user", "content": run.text}]
    if run.decision is not None:
        for call in calls_in(messages[-1]):
            messages.append({"role": "tool", "tool_call_id": call.id, "content": await result_of(call, run.decision)})
        # If this run is cut off later, its next attempt finds the results and does not deploy again.
        await run.save(messages)

    completion = await client.chat.completions.create(model=MODEL, messages=messages, tools=[DEPLOY])
    reply = completion.choices[0].message
    messages.append(reply.to_dict())
    if calls := calls_in(messages[-1]):
        # This run ends here. The decision starts the next one, which gets the messages back as its state.
        run.confirm(calls, reply.content, edits=True, state=messages)
    return reply.content


a2ax.serve(agent, name="Deployer", description="Deploys the application, with your approval")
