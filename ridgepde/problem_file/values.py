"""The kinds of value in a problem file. Each has its own check, so that a mistake gets one plain message."""

from __future__ import annotations

import difflib
import math
import os
import reprlib
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

from pydantic import PlainValidator, WithJsonSchema

from ridgepde.errors import InputError
from ridgepde.problem_file import slips


def suggestion(word: object, known: Iterable[str]) -> str:
    """The nearest of `known`, if one is near, and all of them."""
    known = list(known)
    nearest = difflib.get_close_matches(str(word)[:100].lower(), known, n=1)
    return (f"Did you mean '{nearest[0]}'? " if nearest else "") + f"The choices are {', '.join(known)}."


def unexpected(value: Any, wanted: str) -> InputError:
    if value is None:
        return InputError(f"the value is missing. Give {wanted}.")
    slip = isinstance(value, str) and slips.decimal_comma(value)
    return InputError(f"{slip}." if slip else f"expected {wanted}, not {reprlib.repr(value)}.")


def _number(value: Any) -> float:
    try:
        number = float(value.replace("−", "-") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        raise unexpected(value, "a number") from None
    if isinstance(value, bool) or not math.isfinite(number):
        raise unexpected(value, "a finite number")
    return number


def _whole(value: Any) -> int:
    if not (number := _number(value)).is_integer():
        raise unexpected(value, "a whole number")
    return value if isinstance(value, int) else int(number)


def _switch(value: Any) -> bool:
    if str(value).strip().lower() not in ("true", "false"):
        raise unexpected(value, "true or false")
    return str(value).strip().lower() == "true"


def _yes(value: Any) -> bool:
    if not _switch(value):
        raise InputError("this condition takes only true. To do without it, remove the entry.")
    return True


def _path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise unexpected(value, "the path of a file")
    if any(character < " " for character in str(value)):
        raise InputError("in double quotes a backslash starts an escape. Use single quotes or forward slashes.")
    return str(value).strip().replace("\\", "/")


def _label(value: Any) -> str | int:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise unexpected(value, "a name or a whole number (in quotes, if a name reads as something else)")
    return value


def _data(value: Any) -> Any:
    """What it means is for the equation to check. From Python it may also be a callable or UFL."""
    if value is None or isinstance(value, bool):
        raise unexpected(value, "a number or an expression")
    return value


def _coordinate(value: Any) -> float | str:
    try:
        return _number(value)
    except InputError:
        if isinstance(value, str):
            return value
        raise


def _one_or_list(check: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: [check(item) for item in value] if isinstance(value, list) else check(value)


def choice(*words: str) -> PlainValidator:
    """One of `words`, in any case."""

    def check(value: Any) -> str:
        if (word := "-".join(str(value).lower().replace("_", " ").split())) in words:
            return word
        cause = "the value is missing" if value is None else f"{reprlib.repr(value)} is not known here"
        raise InputError(f"{cause}. {suggestion(value, words)}")

    return PlainValidator(check, json_schema_input_type=Literal[words])


_SCALAR = {"type": ["number", "string"]}
_LABEL = {"type": ["integer", "string"]}

Number = Annotated[float, PlainValidator(_number), WithJsonSchema({"type": "number"})]
Whole = Annotated[int, PlainValidator(_whole), WithJsonSchema({"type": "integer"})]
Switch = Annotated[bool, PlainValidator(_switch), WithJsonSchema({"type": "boolean"})]
Yes = Annotated[bool, PlainValidator(_yes), WithJsonSchema({"const": True})]
FilePath = Annotated[str, PlainValidator(_path), WithJsonSchema({"type": "string"})]
Label = Annotated[Any, PlainValidator(_label), WithJsonSchema(_LABEL)]
Labels = Annotated[
    Any,
    PlainValidator(_one_or_list(_label)),
    WithJsonSchema({"type": ["integer", "string", "array"], "items": _LABEL}),
]
Counts = Annotated[
    Any,
    PlainValidator(_one_or_list(_whole)),
    WithJsonSchema({"type": ["integer", "array"], "items": {"type": "integer"}}),
]
Expression = Annotated[Any, PlainValidator(_data), WithJsonSchema(_SCALAR)]
Data = Annotated[Any, PlainValidator(_data), WithJsonSchema({"type": ["number", "string", "array", "object"]})]
Point = list[Annotated[Any, PlainValidator(_coordinate), WithJsonSchema(_SCALAR)]]
