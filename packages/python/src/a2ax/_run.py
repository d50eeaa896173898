"""What an agent can read and do while it works on one message."""

import asyncio
import base64
from collections import deque
from collections.abc import Awaitable, Sequence
from functools import cached_property
from typing import Any, NoReturn

from ._channel import DONE, Channel, Line, encode, encode_text
from ._values import Decision, File, Message, ToolCall

MAX_FILE_BYTES = 23 << 20
CHUNK_CHARACTERS = 1 << 20


class RunEnded(BaseException):
    """Unwinds an agent that has asked, failed or rejected. `except Exception` lets it pass."""


class Run:
    """The work on one message.

    A coroutine awaits the methods that write. A plain function just calls them, and they block its thread instead.
    The methods that end the run do not return.
    """

    def __init__(self, channel: Channel, start: Line) -> None:
        self._channel = channel
        self._start = start
        self._id: int = start["run"]
        self._ending: bytes | None = None
        self._is_over = False
        self._syncs: deque[asyncio.Future[None]] | None = None

        self.text: str = start["text"]
        """The message's text parts, joined with line breaks."""
        self.state: Any = start.get("state")
        """What was last saved for this task, or None."""
        self.conversation_state: Any = start.get("conversationState")
        """What was last saved for this conversation, or None."""
        self.canceled = False
        """Whether the server has stopped this run. A plain function that writes nothing for long should look."""

    @cached_property
    def data(self) -> list[Any]:
        """The message's data parts."""
        return list(self._start.get("data", ()))

    @cached_property
    def files(self) -> list[File]:
        """The message's files and links."""
        files = []
        for file in self._start.get("files", ()):
            content = base64.b64decode(file["bytes"]) if "bytes" in file else None
            files.append(File(file.get("name"), file.get("mediaType"), content, file.get("url")))
        return files

    @cached_property
    def conversation(self) -> list[Message]:
        """The conversation's earlier messages, oldest first, as far back as `serve`'s `turns`."""
        return [Message(message["role"], message["text"]) for message in self._start.get("conversation", ())]

    @cached_property
    def decision(self) -> Decision | None:
        """What was decided about the calls of `confirm`, in the run that follows it."""
        decided = self._start.get("decision")
        if decided is None:
            return None
        return Decision(decided["kind"], decided.get("arguments", {}), decided.get("reason", ""))

    @cached_property
    def follow_up(self) -> bool:
        """Whether the message answers a question of this task."""
        return bool(self._start.get("followUp"))

    @cached_property
    def caller(self) -> str:
        """The authenticated caller."""
        return str(self._start["caller"])

    @cached_property
    def tenant(self) -> str | None:
        """The tenant that the caller named."""
        return self._start.get("tenant")

    @cached_property
    def task_id(self) -> str:
        return str(self._start["taskId"])

    @cached_property
    def context_id(self) -> str:
        """The conversation's id. Two callers can choose the same one, so keep state under `context_key`."""
        return str(self._start["contextId"])

    @cached_property
    def context_key(self) -> str:
        """A name for the conversation that no other caller shares."""
        return str(self._start["contextKey"])

    @cached_property
    def attempt(self) -> int:
        """The number of this attempt at the message, from 1."""
        return int(self._start["attempt"])

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """The request's metadata."""
        return dict(self._start.get("metadata", ()))

    @cached_property
    def message_metadata(self) -> dict[str, Any]:
        return dict(self._start.get("messageMetadata", ()))

    @cached_property
    def traceparent(self) -> str | None:
        """The W3C trace context under which to record this run's own spans."""
        return self._start.get("traceparent")

    def write(self, text: str) -> Awaitable[None]:
        """Adds a chunk to the answer."""
        if not isinstance(text, str):
            raise TypeError(f"write takes a str, not {type(text).__name__}; see write_data and write_file")
        self._require_running()
        for offset in range(0, len(text), CHUNK_CHARACTERS):
            self._channel.send(encode_text(self._id, text[offset : offset + CHUNK_CHARACTERS]), self._id)
        return self._channel.room()

    def write_data(self, data: Any, name: str | None = None) -> Awaitable[None]:
        """Sends a JSON value as an artifact."""
        self._send({"data": _not_none(data), "name": name})
        return self._channel.room()

    def write_file(self, name: str, content: bytes, media_type: str | None = None) -> Awaitable[None]:
        """Sends a file of up to 23 MiB. By default its media type follows from its name."""
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"{name} is over 23 MiB; send it in several files, or send a link to it")
        self._send({"bytes": base64.b64encode(content).decode(), "name": name, "mediaType": media_type})
        return self._channel.room()

    def progress(self, note: str) -> Awaitable[None]:
        """Tells the caller how the work is going."""
        self._send({"progress": note})
        return self._channel.room()

    def save(self, state: Any) -> Awaitable[None]:
        """Saves a JSON value for this task's next run or attempt, and waits until that is durable."""
        self._send({"state": _not_none(state)})
        self.state = state
        return self._channel.wait(self._sync())

    def save_conversation(self, state: Any) -> Awaitable[None]:
        """Saves a JSON value of up to 1 MiB for the conversation's later runs. It is committed with the run's end."""
        self._send({"conversationState": _not_none(state)})
        self.conversation_state = state
        return DONE

    def ask(self, question: str, *, state: Any = None) -> NoReturn:
        """Pauses the task, and saves `state` with the pause. The reply is a new run."""
        self._end_with({"ask": _words(question), "state": state})

    def need_auth(self, question: str, *, state: Any = None) -> NoReturn:
        """Pauses the task as `ask` does, for authorization."""
        self._end_with({"auth": _words(question), "state": state})

    def confirm(
        self,
        calls: Sequence[ToolCall],
        question: str | None = None,
        *,
        edits: bool = False,
        answers: bool = False,
        state: Any = None,
    ) -> NoReturn:
        """Pauses the task until somebody decides about these calls. The next run has the `decision`.

        With `edits` they may change a call's arguments, and with `answers` they may reply in words instead.
        """
        listed = [{"id": call.id or None, "name": call.name, "arguments": dict(call.arguments)} for call in calls]
        accepts = {"edits": edits, "answers": answers}
        self._end_with({"confirm": listed, "ask": question, "accepts": accepts, "state": state})

    def fail(self, reason: str) -> NoReturn:
        """Fails the task. The caller reads the reason."""
        self._end_with({"fail": _words(reason)})

    def reject(self, reason: str) -> NoReturn:
        """Declines the task. The caller reads the reason."""
        self._end_with({"reject": _words(reason)})

    def retry(self, reason: str) -> NoReturn:
        """Asks for another attempt. If there is none left, the task fails with this reason."""
        self._end_with({"retry": _words(reason)})

    def _require_running(self) -> None:
        if self.canceled:
            raise asyncio.CancelledError
        if self._is_over:
            raise RuntimeError("this run has ended; wait for what writes to it before the agent returns")

    def _send(self, line: Line) -> None:
        self._require_running()
        self._channel.send(encode({"run": self._id, **line}))

    def _end_with(self, line: Line) -> NoReturn:
        self._require_running()
        self._settle(line)
        raise RunEnded

    async def _sync(self) -> None:
        self._send({"sync": True})
        synced = asyncio.get_running_loop().create_future()
        if self._syncs is None:
            self._syncs = deque()
        self._syncs.append(synced)
        await synced

    # The worker calls the rest, on the event loop.

    def _settle(self, line: Line) -> None:
        """The first ending counts, even if the agent catches `RunEnded`."""
        if self._ending is None:
            self._ending = encode({"run": self._id, **line, "end": True})

    def _synced(self) -> None:
        if self._syncs and not (synced := self._syncs.popleft()).done():
            synced.set_result(None)

    def _cancel(self) -> None:
        self.canceled = True
        self._abandon_syncs()

    def _finish(self) -> None:
        self._is_over = True
        self._abandon_syncs()
        if self._ending is None:
            self._channel.send_end(self._id)
        else:
            self._channel.send(self._ending)

    def _abandon_syncs(self) -> None:
        while self._syncs:
            self._syncs.pop().cancel()


def _not_none(value: Any) -> Any:
    # The server ignores a null, so the call would do nothing.
    if value is None:
        raise TypeError("None cannot be sent or saved; use an empty value such as {}")
    return value


def _words(text: str) -> str:
    # With a null here, the task would complete.
    if not isinstance(text, str):
        raise TypeError(f"a question or a reason is a str, not {type(text).__name__}")
    return text
