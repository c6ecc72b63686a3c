"""Every way in which a turn or a tool call can fail, and the exit code of each."""

from __future__ import annotations

from typing import Any, ClassVar, Literal

Status = Literal[
    "ok", "error", "usage", "auth", "api", "limit", "refusal", "denied", "unverified", "interrupted"
]
Parameter = Literal[
    "cache",
    "echo",
    "effort",
    "no reasoning",
    "no signature",
    "output limit",
    "pdf",
    "reasoning with tools",
    "usage",
]
"""What a host may object to in a request, and that can be put in another form."""
EXIT_CODES: dict[Status, int] = {
    "ok": 0,
    "error": 1,
    "usage": 2,
    "auth": 3,
    "api": 4,
    "limit": 5,
    "refusal": 6,
    "denied": 7,
    "unverified": 8,
    "interrupted": 130,
}


class AgentError(Exception):
    """Ends a turn or a command. The message names the cause and the next step."""

    status: ClassVar[Status] = "error"


class UsageError(AgentError):
    status = "usage"


class AuthError(AgentError):
    status = "auth"


class ApiError(AgentError):
    status = "api"


class LimitError(AgentError):
    status = "limit"


class RefusalError(AgentError):
    status = "refusal"


class UnverifiedError(AgentError):
    status = "unverified"


class MergeConflict(AgentError):
    """A lasting draft and the real files have both changed the same thing."""


class Paused(BaseException):
    """A model that has no reply yet raises this. The turn goes on later from `state`."""

    def __init__(self) -> None:
        self.state: dict[str, Any] = {}


class ReplyCutOff(LimitError):
    """The reply reached the model's limit on output."""


class ParameterRejected(ApiError):
    def __init__(self, message: str, parameter: Parameter) -> None:
        super().__init__(message)
        self.parameter = parameter


# The loop recovers from the next four, whichever model raises them.


class TransientError(ApiError):
    """The same request may well succeed later. The message is a clause, with no full stop."""

    def __init__(
        self, message: str, retry_after: float | None = None, is_rate_limit: bool = False
    ) -> None:
        super().__init__(message)
        self.retry_after, self.is_rate_limit = retry_after, is_rate_limit


class SchemaRejected(ApiError):
    """The API cannot enforce the answer's schema."""


class HistoryRejected(ApiError):
    """The API refused something in the conversation that can be left out of it."""

    def __init__(self, message: str, part: Literal["thinking", "media"]) -> None:
        super().__init__(message)
        self.part = part


class RequestTooLarge(HistoryRejected):
    """It has more bytes than the host takes. Images and PDFs are the likely cause."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "media")


class PromptTooLong(LimitError):
    """`window` is the size of the context window, if the API named it."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


class ToolError(Exception):
    """Fails one tool call. The model reads the message, so it says what to do instead."""


class Denied(ToolError):
    """A rule or the user refused the call."""


class RefusedByMode(Denied):
    """The mode refused it, so the task is probably not done."""


def explain(error: BaseException) -> str:
    """One plain line for any exception."""
    if isinstance(error, BaseExceptionGroup):
        return explain(error.exceptions[0])
    if isinstance(error, AgentError | ToolError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"
