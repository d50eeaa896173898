"""Serves a function as an A2A agent. The a2ax binary does all that is A2A, and this package is its worker."""

from ._binary import find_binary
from ._run import Run
from ._serve import serve
from ._values import Decision, File, Message, Skill, ToolCall
from ._worker import Agent

__all__ = ["Agent", "Decision", "File", "Message", "Run", "Skill", "ToolCall", "find_binary", "serve"]
