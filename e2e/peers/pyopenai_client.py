"""Calls a chat API with the official openai package: pyopenai_client.py --token TOKEN, or --run SCRIPT.

Each line of input is {"url", "headers", "request"}, and gets one line of output. Without a request, that lists the
models. Otherwise it has the reply's content, reasoning and usage, and the error that the package raised, if any.
"""

import json
import runpy
import sys
from typing import Any

import openai


def complete(client: openai.OpenAI, request: dict[str, Any], result: dict[str, Any]) -> None:
    reply = client.chat.completions.create(**request)
    for piece in reply if request.get("stream") else [reply]:
        for choice in piece.choices:
            said = choice.delta if request.get("stream") else choice.message
            result["content"] += said.content or ""
            result["reasoning"] += getattr(said, "reasoning_content", "")
            result["finish"] = choice.finish_reason
        if piece.usage:
            result["tokens"] = piece.usage.total_tokens


def call(token: str, asked: dict[str, Any]) -> dict[str, Any]:
    result: dict[str, Any] = {"content": "", "reasoning": ""}
    with openai.OpenAI(base_url=asked["url"], api_key=token, default_headers=asked.get("headers")) as client:
        try:
            if "request" not in asked:
                return {"models": [model.id for model in client.models.list()]}
            complete(client, asked["request"], result)
        except openai.APIError as error:
            status = getattr(error, "status_code", None)
            result["error"] = {"status": status, "code": error.code, "param": error.param, "message": error.message}
    return result


if sys.argv[1] == "--run":
    runpy.run_path(sys.argv[2])
else:
    for line in sys.stdin:
        print(json.dumps(call(sys.argv[2], json.loads(line))), flush=True)
