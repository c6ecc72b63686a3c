"""JSON that can be sent, saved and read back."""

from __future__ import annotations

import json
import math
from typing import Any

from agentcli.text.escaping import scrub


def scrub_json(value: Any, levels: int = 190) -> Any:
    """A copy that can be saved and read back, which nothing nested 200 deep can."""
    if isinstance(value, str):
        return scrub(value)
    if not levels:
        raise ValueError("it is nested too deeply")
    if isinstance(value, dict):
        return {scrub(key): scrub_json(each, levels - 1) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [scrub_json(each, levels - 1) for each in value]
    return value


def to_json(value: Any, **options: Any) -> bytes:
    import pydantic_core  # which the REPL's first screen need not wait for

    return pydantic_core.to_json(value, **options)


def parse_json(text: str, *, strict: bool = True) -> Any:
    """No number that JSON cannot write back, and no lone surrogate.

    Unless `strict`, a string may hold line breaks and tabs as they are.
    """

    def finite(digits: str) -> float:
        if not math.isfinite(number := float(digits)):
            raise ValueError(f"{digits} is not a finite number")
        return number

    try:
        value = json.loads(text, parse_float=finite, parse_constant=finite, strict=strict)
        return scrub_json(value, levels=100)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
