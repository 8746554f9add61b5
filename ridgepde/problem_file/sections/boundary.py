"""The sections `boundary`, from the declarations of the conditions, and `interfaces`."""

from collections.abc import Mapping
from dataclasses import MISSING
from functools import reduce
from operator import add
from typing import Annotated, Any

from pydantic import Field, model_validator

from ridgepde.errors import InputError
from ridgepde.problem_file.sections.section import Section, optional, section_of
from ridgepde.problem_file.values import Data, Expression, Label, Labels, Point, Yes
from ridgepde.problems.boundary.pins import NOT_AT_POINTS
from ridgepde.problems.conditions.condition import BoundaryCondition
from ridgepde.problems.conditions.kinds import CONDITIONS
from ridgepde.problems.conditions.load import Load


def _condition_key(condition: type[BoundaryCondition]) -> tuple[Any, Any]:
    fields, description = condition.own_fields(), str(condition.__doc__)
    if len(fields) < 2:
        return Data if fields else Yes, optional(description)
    keys = {
        each.name.rstrip("_"): (
            Data,
            Field(description=each.metadata["description"])
            if each.default is MISSING
            else optional(f"{each.metadata['description']} Default {each.default}."),
        )
        for each in fields
    }
    return section_of(f"{condition.__name__}Schema", Section, keys, description), optional(description)


class _Condition(Section):
    """A condition on the facets that tag or where selects, or with neither on the rest of the boundary."""

    one_of = tuple(CONDITIONS)
    tag: Labels = optional("A boundary's name or number, or a list of them.")
    where: Expression = optional("A test that holds all over a facet, such as y == 1.")
    point: Point = optional("With dirichlet: a pin, which fixes a free constant or rigid motion and carries no load.")

    @model_validator(mode="before")
    @classmethod
    def _check_point(cls, data: Any) -> Any:
        if isinstance(data, dict) and "point" in data and (others := CONDITIONS.keys() - {"dirichlet"} & data.keys()):
            raise InputError(f"{NOT_AT_POINTS.format(min(others))}.", ("point",))
        return data

    @classmethod
    def _rivals(cls, given: list[str]) -> list[str]:
        loads = [kind for key in given if issubclass(kind := CONDITIONS[key], Load)]
        return [kind.key for kind in loads if not kind.is_exchange] if len(loads) == len(given) else given


class InterfaceSchema(Section):
    """A condition between the regions a and b, with n pointing from a to b."""

    between: Annotated[list[Label], Field(min_length=2, max_length=2, description="[a, b]")]
    jump: Data = optional("u in b less u in a.")
    flux_jump: Data = optional("κ ∂u/∂n in b less that in a.")
    resistance: Data = optional("R: the jump of u is R times κ ∂u/∂n in a.")


CONDITION_KEYS = {key: _condition_key(condition) for key, condition in CONDITIONS.items()}
ConditionSchema = section_of("ConditionSchema", _Condition, CONDITION_KEYS)


def condition_of(entry: Mapping[str, Any]) -> BoundaryCondition:
    return reduce(add, (_condition(CONDITIONS[key], entry) for key in entry if key in CONDITIONS))


def _condition(kind: type[BoundaryCondition], entry: Mapping[str, Any]) -> BoundaryCondition:
    names, given = [each.name for each in kind.own_fields()], entry[kind.key]
    if len(names) < 2:
        data = dict.fromkeys(names, given)
    else:
        data = {name: given[name.rstrip("_")] for name in names if name.rstrip("_") in given}
    return kind(**data, **{name: entry[name] for name in ("tag", "where", "point") if name in entry})
