"""`--schema`: the answer is JSON, and it is validated here whatever the API promised."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from copy import deepcopy
from fractions import Fraction
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, cast

import regex
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError
from jsonschema.validators import extend, validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from agentcli.errors import UsageError
from agentcli.events import Emit, Json
from agentcli.model.deferred import load_sdk
from agentcli.storage import read_json_file
from agentcli.text import first_line, parse_json

_SET_OR_ESCAPE = re.compile(r"\[(?:\\.|[^\]\\])+\]|\\[pP]\{[^}]*\}|\\.")
_JAVASCRIPTS = re.compile(
    r"\[\^\]|\\u\{(?P<code>[0-9a-fA-F]+)\}|\\k<(?P<name>\w+)>|\(\?<(?=\w)|\\."
)
_FENCED = re.compile(r"\s*```\w*\n(.*)\n```\s*", re.DOTALL)


class Schema:
    def __init__(self, path: Path) -> None:
        try:
            self.schema: Json = read_json_file(path)
            if not isinstance(self.schema, dict):
                raise UsageError(f"{path}: a schema has to be a JSON object.")
            kind: Any = validator_for(self.schema, Draft202012Validator)
            kind.check_schema(self.schema, format_checker=_pattern_checker())
            rules = _for_the_library(self.schema)
            # An empty registry has no way to retrieve anything, so no `$ref` is ever fetched.
            nothing: Registry[Any] = Registry()
            draft = specification_with(kind.ID_OF(kind.META_SCHEMA) or "", default=DRAFT202012)
            resolver = nothing.resolver_with_root(draft.create_resource(rules))
            _look_up_references(rules, draft, resolver)
            self._validator = extend(kind, _KEYWORDS)(rules, registry=nothing)  # type: ignore[no-untyped-call]
            self._validator.is_valid(None)
        except RecursionError:
            raise UsageError(f"{path}: a $ref leads back to itself.") from None
        except re.error as error:
            raise UsageError(f"{path}: a pattern in patternProperties fails: {error}") from error
        except SchemaError as error:
            where = error.json_path
            raise UsageError(f"{path}: not a valid schema at {where}: {error.message}") from error
        except Unresolvable as error:
            raise UsageError(
                f"{path}: $ref {error.ref} is not in this file, and is not fetched."
            ) from error

    @cached_property
    def for_the_api(self) -> Json | None:
        """None where the API's strict form would forbid answers that this schema allows."""
        if any(map(_is_open, _objects_in(self.schema))):
            return None
        try:
            return cast(Json, load_sdk("anthropic").transform_schema(self.schema))
        except (ValueError, TypeError, AssertionError, AttributeError):
            return None

    @staticmethod
    def parse(answer: str) -> Any:
        fenced = _FENCED.fullmatch(answer)
        return parse_json(fenced[1] if fenced else answer)

    async def check(self, answer: str, emit: Emit) -> str | None:
        try:
            errors = list(islice(self._validator.iter_errors(self.parse(answer)), 10))
        except ValueError as error:
            return f"The answer is not JSON ({error})."
        faults = "; ".join(f"{each.json_path}: {first_line(each.message, 200)}" for each in errors)
        return f"The answer does not fit the schema: {faults}" if errors else None


def _look_up_references(part: Any, draft: Any, resolver: Any) -> None:
    """Each from where it stands, since an `$id` changes what the references under it mean."""
    if not isinstance(part, dict):
        return
    if isinstance(reference := part.get("$ref"), str):
        resolver.lookup(reference)
    for inner in draft.subresources_of(part):
        if isinstance(inner, dict):
            below = resolver.in_subresource(draft.create_resource(inner))
            _look_up_references(inner, draft, below)


# The keywords below replace the library's, which divide floats and lack `\p{L}` in patterns.
Faults = Iterator[ValidationError]


def _for_python(pattern: str) -> str:
    """A schema's patterns are JavaScript's, which spells a few things differently."""

    def respelled(piece: re.Match[str]) -> str:
        if piece["code"]:
            return f"\\U{piece['code']:0>8}"
        if piece["name"]:
            return f"(?P={piece['name']})"
        return {"[^]": r"[\s\S]", "(?<": "(?P<"}.get(piece[0], piece[0])

    return _JAVASCRIPTS.sub(respelled, pattern)


def _pattern_checker() -> FormatChecker:
    checker = FormatChecker(formats=())
    is_pattern = checker.checks("regex", raises=regex.error)
    is_pattern(lambda value: not isinstance(value, str) or bool(regex.compile(_for_python(value))))
    return checker


def _multiple_of(validator: Any, step: float, value: Any, schema: Json) -> Faults:
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value} is not a multiple of {step}")


def _pattern(validator: Any, pattern: str, value: Any, schema: Json) -> Faults:
    if isinstance(value, str) and not regex.search(_for_python(pattern), value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


_KEYWORDS = {"multipleOf": _multiple_of, "pattern": _pattern}


def _for_the_library(schema: Json) -> Json:
    """A copy whose patterns for keys suit `re`, which several keywords of the library use."""
    rules = deepcopy(schema)
    # With `$schema`, a `$ref` to the top would go back to the library's own keywords.
    rules.pop("$schema", None)
    for part in _objects_in(rules):
        if isinstance(patterns := part.get("patternProperties"), dict):
            part["patternProperties"] = {_spelled_out(key): each for key, each in patterns.items()}
    return rules


def _spelled_out(pattern: str) -> str:
    """Each set that names a Unicode property becomes a plain list of ranges."""

    def as_ranges(piece: re.Match[str]) -> str:
        if "\\p{" not in piece[0].lower():
            return piece[0]
        everything = "".join(map(chr, range(sys.maxunicode + 1)))
        runs = regex.findall(f"{piece[0]}+", everything)
        return f"[{''.join(f'{re.escape(run[0])}-{re.escape(run[-1])}' for run in runs)}]"

    return re.compile(_SET_OR_ESCAPE.sub(as_ranges, _for_python(pattern))).pattern


def _is_open(part: Json) -> bool:
    """Whether it takes keys that it does not list, or refers to what the API won't find."""
    named, required = part.get("properties"), part.get("required")
    reference = part.get("$ref")
    return (
        (isinstance(reference, str) and not re.fullmatch(r"#/\$defs/[^/]+", reference))
        or isinstance(part.get("items"), list)
        or (
            named is None
            and "object" in str(part.get("type"))
            and not isinstance(part["type"], dict)
        )
        or (isinstance(required, list) and not set(required) <= set(named or ()))
        or part.get("additionalProperties", False) is not False
        or bool({"patternProperties", "definitions"} & set(part))
    )


def _objects_in(value: object) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _objects_in(each)
