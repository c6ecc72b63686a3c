"""What a model may offer beyond `spec` and `reply`, and what happens where it does not."""

from __future__ import annotations

from agentcli.errors import UsageError
from agentcli.model.protocol import Model


def warm_up(model: Model) -> None:
    """Does the slow part of the first request, and fails if that is bound to. It may block."""
    if prepare := getattr(model, "warm_up", None):
        prepare()


def endpoint_of(model: Model) -> str:
    warm_up(model)
    return str(getattr(model, "endpoint", "the model's own"))


def switched(model: Model, *, name: str | None = None, effort: str | None = None) -> Model:
    """A model like this one. What is not given stays as it is."""
    if not (switch := getattr(model, "switched", None)):
        raise UsageError(f"{model.spec.id} cannot change its name or its effort.")
    other: Model = switch(name=name, effort=effort)
    return other


def helper_for(model: Model, name: str | None = None) -> Model:
    """The model that a helper runs on: the one named, a cheaper one, or else this one."""
    if not (make_helper := getattr(model, "helper", None)):
        return model
    helper: Model = make_helper(name)
    return helper


async def served_window(model: Model) -> int | None:
    ask = getattr(model, "served_window", None)
    return await ask() if ask else None
