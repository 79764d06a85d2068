"""When the user made the call, which is when a time limit starts to count."""

from contextvars import ContextVar

called_at: ContextVar[float | None] = ContextVar("called_at", default=None)
