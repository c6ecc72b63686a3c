"""A tool is a typed function, its docstring and its effect. The effect and the mode decide."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Container, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, get_type_hints, overload

from agentcli.config.modes import Effect, Mode
from agentcli.config.permissions import Permission
from agentcli.errors import ToolError
from agentcli.events import Emit, Json
from agentcli.loop.approval import Approve, FileChange
from agentcli.loop.arguments import Understood, as_given, fit, signature
from agentcli.model import Model
from agentcli.session.output import Output
from agentcli.text import to_json
from agentcli.threads import in_thread

if TYPE_CHECKING:
    from pydantic import ValidationError

LARGEST_RESULT = 50_000


def result_room(window: int) -> int:
    """How many bytes of a result suit a window of this many tokens."""
    return min(LARGEST_RESULT - 2000, window * 3 // 4)


@dataclass(frozen=True)
class Plan:
    """A call that has been worked out but has changed nothing yet."""

    preview: str
    apply: Callable[[], Awaitable[Output]]
    is_diff: bool = False
    files: tuple[FileChange, ...] = ()
    permission: Permission | None = None


@dataclass
class Call:
    """The running call. A tool gets it by having a parameter of this type."""

    id: str
    turn: str
    """The id of its turn, under which its changes are undone."""
    mode: Mode
    model: Model
    emit: Emit
    room: int
    """How many bytes the result may take."""
    seen: Mapping[str, Json]
    """The `saw` of earlier outputs: which files the model has read, in which state."""
    just_read: Container[str] = ()
    """Those that count as read only by this same reply, whose results the model has yet to see."""
    earlier_results: Callable[[], str] = str
    """This tool's recent results, oldest first, as far as the model will still have them."""
    approve: Approve | None = None
    """For what only running the call can show. None where nobody can be asked."""
    effect: Effect = "read"
    """What it has been allowed."""
    partial_output: str = ""
    """Shown to the model if the call is interrupted."""


@dataclass(frozen=True)
class Tool:
    definition: Json
    """As the API takes it."""
    plan: Callable[[Json, Call], Awaitable[Plan]]
    effect: Callable[[Json, Mode], Effect]
    timeout: float | None = None
    in_order: bool = False
    """Never runs beside other calls, even when it needs no approval."""
    works_on_a_draft: bool = False
    """It runs in any mode, and sees to it itself that the mode decides what lands."""
    aliases: Container[str] = ()
    """Other names that a call may give it, folded by `arguments.folded`."""
    understand: Callable[[str, Json], Understood] = as_given
    """Puts a call's arguments into this tool's own terms, given the name that it came under."""

    @property
    def name(self) -> str:
        return str(self.definition["name"])


Function = Callable[..., Any]
EffectRule = Effect | Callable[[dict[str, Any], Mode], Effect]


@overload
def tool(function: Function, /) -> Tool: ...
@overload
def tool(
    *, effect: EffectRule = "read", timeout: float | None = 30
) -> Callable[[Function], Tool]: ...
def tool(
    function: Function | None = None, /, *, effect: EffectRule = "read", timeout: float | None = 30
) -> Tool | Callable[[Function], Tool]:
    """Makes a tool of a typed function, plain or async.

    A function that is annotated to return a `Plan` runs before approval, and its plan after.
    """
    if function is None:
        return partial(_declare, effect=effect, timeout=timeout)
    return _declare(function, effect, timeout)


def _declare(function: Function, effect: EffectRule, timeout: float | None) -> Tool:
    from pydantic import ValidationError

    hints = get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    injected = [name for name in parameters if hints.get(name) is Call]
    fields: dict[str, Any] = {
        name: (hints.get(name, Any), ... if each.default is each.empty else each.default)
        for name, each in parameters.items()
        if name not in injected
    }
    try:
        shape, schema = _shape_of(function.__name__, tuple(fields.items()))
    except TypeError:  # a default such as a list cannot be a key
        shape, schema = _shape_of.__wrapped__(function.__name__, tuple(fields.items()))

    async def plan(arguments: Json, call: Call) -> Plan:
        try:
            checked = dict(shape.model_validate(arguments))
        except ValidationError as error:
            raise ToolError(_complaint(error, schema)) from error
        bound = partial(function, **checked, **dict.fromkeys(injected, call))

        async def invoke() -> Any:
            return await (bound() if inspect.iscoroutinefunction(function) else in_thread(bound))

        async def apply() -> Output:
            if isinstance(value := await invoke(), Output):
                return value
            return Output(
                value if isinstance(value, str) else to_json(value, fallback=str).decode()
            )

        if hints.get("return") is Plan:
            planned: Plan = await invoke()
            return planned
        return Plan(to_json(arguments, indent=2).decode(), apply)

    definition: Json = {
        "name": function.__name__,
        "description": " ".join((function.__doc__ or function.__name__).split()),
        "input_schema": schema,
    }
    if hints.get("return") is Plan:
        # Otherwise the API is silent for as long as the model writes a large argument.
        definition["eager_input_streaming"] = True
    rule = effect if callable(effect) else lambda arguments, mode: effect

    def understand(name: str, arguments: Json) -> Understood:
        return Understood(fit(arguments, schema))

    return Tool(definition, plan, rule, timeout, understand=understand)


@lru_cache(maxsize=64)
def _shape_of(name: str, fields: tuple[tuple[str, Any], ...]) -> tuple[Any, Json]:
    """Kept, since each task of a batch declares the tools anew."""
    from pydantic import create_model

    shape = create_model(name, __config__={"extra": "forbid"}, **dict(fields))
    return shape, _lean(shape.model_json_schema())


def with_unlisted(tool: Tool, parameter: str) -> Tool:
    """Leaves a rare parameter out of every request. The result that calls for it names it."""
    schema = tool.definition["input_schema"]
    listed = {name: each for name, each in schema["properties"].items() if name != parameter}
    definition = tool.definition | {"input_schema": schema | {"properties": listed}}
    return replace(tool, definition=definition)


def _complaint(error: ValidationError, schema: Json) -> str:
    faults = "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5]
    )
    return f"Bad arguments ({faults}). The parameters are: {signature(schema)}."


def _lean(schema: Any, *, is_schema: bool = True) -> Any:
    """Drops what costs tokens on every request and tells the model nothing."""
    if isinstance(schema, list):
        return [_lean(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if not is_schema:
        return {name: _lean(each) for name, each in schema.items()}
    lean = {
        key: value if key == "default" else _lean(value, is_schema=key != "properties")
        for key, value in schema.items()
        if key not in ("title", "additionalProperties") or isinstance(value, dict)
    }
    if "default" in lean and lean["default"] in (None, False, ""):
        del lean["default"]
        if lean.get("anyOf", [])[1:] == [{"type": "null"}]:
            lean |= lean.pop("anyOf")[0]
    return lean
