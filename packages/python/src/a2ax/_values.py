"""The plain values that an agent reads and writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Message:
    """An earlier message of the conversation."""

    role: Literal["user", "agent"]
    text: str


@dataclass(frozen=True)
class File:
    """A file of the message. It has either `content` or a `url`, which nothing has fetched."""

    name: str | None
    """The caller chose it, so it is not safe to use as a path."""
    media_type: str | None
    content: bytes | None = field(repr=False)
    url: str | None


@dataclass(frozen=True)
class ToolCall:
    """A call that waits for a decision. Without an id, it gets its place in the list, from "1"."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    id: str = ""


@dataclass(frozen=True)
class Decision:
    """What was decided about all the calls of `Run.confirm`."""

    kind: Literal["approved", "denied", "answered"]
    arguments: Mapping[str, Mapping[str, Any]]
    """The new arguments of each call that was changed, by its id."""
    reason: str
    """Why the calls were denied. It may be empty."""

    @property
    def approved(self) -> bool:
        return self.kind == "approved"

    def __bool__(self) -> bool:
        # Otherwise `if run.decision:` would take a denial for a yes.
        return self.approved


@dataclass(frozen=True)
class Skill:
    """Something that the agent's card offers."""

    name: str
    description: str | None = None
    id: str | None = None
    tags: Sequence[str] = ()
    examples: Sequence[str] = ()
