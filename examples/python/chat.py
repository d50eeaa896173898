"""A model that streams its answer and remembers the conversation, even after a restart.

Install `openai`, set OPENAI_API_KEY, and run `python chat.py`. MODEL and OPENAI_BASE_URL choose another model.
"""

import os
from collections.abc import AsyncIterator

from openai import AsyncOpenAI
from openai.types.chat import ChatCompletionMessageParam

import a2ax

MODEL = os.environ.get("MODEL", "gpt-5-mini")
client = AsyncOpenAI()


async def agent(run: a2ax.Run) -> AsyncIterator[str | None]:
    messages: list[ChatCompletionMessageParam] = [{"role": "system", "content": "Answer briefly."}]
    for earlier in run.conversation:
        if earlier.role == "user":
            messages.append({"role": "user", "content": earlier.text})
        else:
            messages.append({"role": "assistant", "content": earlier.text})
    messages.append({"role": "user", "content": run.text})

    # A cancel leaves this block, which closes the request, so the model stops too.
    async with await client.chat.completions.create(model=MODEL, messages=messages, stream=True) as stream:
        async for chunk in stream:
            for choice in chunk.choices:
                yield choice.delta.content


a2ax.serve(agent, name="Chat", description="Answers questions, and remembers the conversation")
