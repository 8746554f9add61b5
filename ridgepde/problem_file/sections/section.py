"""What all sections share: optional keys, and advice on unknown ones."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, create_model, model_validator

from ridgepde.errors import InputError
from ridgepde.problem_file import values
from ridgepde.problem_file.values import Counts, Data, Number, Switch, Whole, choice
from ridgepde.problems.settings import Setting

_TYPES = {float: Number, int: Whole, bool: Switch, Sequence[int]: Counts, Mapping[str, Any]: dict[str, Any], Any: Data}
TOP = ""
# Where each section stands in a file, for telling where a misplaced key belongs. The whole schema fills it.
HOMES: dict[str, type["Section"]] = {}


def optional(description: str) -> Any:
    """A key that may be left out. Defaults live with the code that uses them, so only given keys are passed on."""
    return Field(default=None, description=description, json_schema_extra=_without_default)


def _without_default(schema: dict[str, Any]) -> None:
    schema.pop("default", None)


class Section(BaseModel):
    # Only the whole file's validator is ever built, when it is first used.
    model_config = ConfigDict(extra="forbid", defer_build=True)
    one_of: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise values.unexpected(data, f"'key: value' pairs from {', '.join(cls.model_fields)}")
        for name in data:
            if name not in cls.model_fields:
                raise InputError(f"unknown key '{name}'. {cls._remedy(str(name))}", (name,))
        given = [name for name in data if name in cls.one_of]
        if cls.one_of and not given:
            raise InputError(f"one of {', '.join(cls.one_of)} is needed here. Add it, and check the indentation.")
        if len(given := cls._rivals(given)) > 1:
            raise InputError(f"{' and '.join(given)} cannot go together. Keep one of them.", (given[1],))
        return data

    @classmethod
    def _rivals(cls, given: list[str]) -> list[str]:
        """Those of the given keys of `one_of` that exclude one another."""
        return given

    @classmethod
    def _remedy(cls, name: str) -> str:
        if ":" in name:
            return "Put a space after the colon."
        homes = [home for home, section in HOMES.items() if name in section.model_fields]
        if TOP in homes:
            return "It belongs at the top level: check the indentation."
        if homes:
            return f"It belongs under {' or '.join(homes)}. The keys here are {', '.join(cls.model_fields)}."
        return values.suggestion(name, cls.model_fields)


def section_of(name: str, base: type[Section], fields: Mapping[str, Any], description: str | None = None) -> Any:
    return create_model(name, __base__=base, __doc__=description or base.__doc__, **fields)


def key_of(setting: Setting) -> tuple[Any, Any]:
    kind = Annotated[str, choice(*setting.choices)] if setting.choices else _TYPES[setting.type]
    return kind, optional(setting.description)
