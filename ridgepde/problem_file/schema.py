"""The structure of a problem file. What the values mean is checked by the domain and the equation."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, model_validator

from ridgepde.errors import InputError
from ridgepde.problem_file import values
from ridgepde.problem_file.values import (
    Counts,
    Data,
    Expression,
    FilePath,
    Label,
    Labels,
    Number,
    Point,
    Switch,
    Whole,
    Yes,
    choice,
)
from ridgepde.problems.conditions.condition import BoundaryCondition
from ridgepde.problems.conditions.kinds import CONDITIONS
from ridgepde.problems.equations.kinds import EQUATIONS
from ridgepde.problems.keywords import SOLVE, SPACE, SolveKeywords, SpaceKeywords
from ridgepde.problems.settings import Setting

EQUATION_KEYS = {kind: (*each.coefficients, *each.choices) for kind, each in EQUATIONS.items()}
_TYPES = {float: Number, int: Whole, bool: Switch, Sequence[int]: Counts, Mapping[str, Any]: dict[str, Any], Any: Data}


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
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} cannot go together. Keep one of them.", (given[1],))
        return data

    @classmethod
    def _remedy(cls, name: str) -> str:
        if ":" in name:
            return "Put a space after the colon."
        homes = [home for home, section in _SECTIONS.items() if name in section.model_fields]
        if name in ProblemSchema.model_fields:
            return "It belongs at the top level: check the indentation."
        if homes:
            return f"It belongs under {' or '.join(homes)}. The keys here are {', '.join(cls.model_fields)}."
        return values.suggestion(name, cls.model_fields)


class DomainSchema(Section):
    """A mesh file, a box or a polygon."""

    one_of = ("mesh", "box", "polygon")
    mesh: FilePath = optional("A mesh file, relative to this file.")
    box: Annotated[list[Point], Field(min_length=2, max_length=2)] = optional(
        "[lower corner, upper corner]. The sides are xmin, xmax, ymin, ymax, zmin and zmax."
    )
    polygon: list[Point] = optional("Vertices in either orientation. Side i starts at vertex i, counted from 1.")
    holes: list[list[Point]] = optional("Polygons cut out of the polygon.")
    axisymmetric: Switch = optional("Whether a plane domain is revolved about the y axis. Default false.")

    @model_validator(mode="after")
    def _check_holes(self) -> "DomainSchema":
        if self.holes is not None and self.polygon is None:
            raise InputError("holes go with 'polygon' only. Give the outer boundary as a polygon.", ("holes",))
        return self


def _section(name: str, base: type[Section], fields: Mapping[str, Any], description: str | None = None) -> Any:
    return create_model(name, __base__=base, __doc__=description or base.__doc__, **fields)


def _setting(setting: Setting) -> tuple[Any, Any]:
    kind = Annotated[str, choice(*setting.choices)] if setting.choices else _TYPES[setting.type]
    return kind, optional(setting.description)


def _equation_keys() -> dict[str, Any]:
    """The first equation that has a key describes it."""
    keys: dict[str, Any] = {}
    for equation in EQUATIONS.values():
        for name, each in equation.coefficients.items():
            default = "" if each.default is None else f" Default {each.default:g}."
            keys.setdefault(name, (Data, optional(each.description + default)))
        keys |= {name: _setting(setting) for name, setting in equation.choices.items()}
    return keys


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
    return _section(f"{condition.__name__}Schema", Section, keys, description), optional(description)


class _Equation(Section):
    """The kind of equation and its coefficients. Each may be a map from region to value."""

    kind: Annotated[str, choice(*EQUATION_KEYS)]

    @model_validator(mode="after")
    def _check_kind(self) -> "_Equation":
        for name in sorted(self.model_fields_set - {"kind", *EQUATION_KEYS[self.kind]}):
            kinds = " or ".join(kind for kind, keys in EQUATION_KEYS.items() if name in keys)
            own = ", ".join(EQUATION_KEYS[self.kind])
            raise InputError(f"the kind {self.kind} has no '{name}', only {own}. Use the kind {kinds}.", (name,))
        return self


class _Condition(Section):
    """A condition on the facets that tag or where selects, or with neither on the rest of the boundary."""

    one_of = tuple(CONDITIONS)
    tag: Labels = optional("A boundary's name or number, or a list of them.")
    where: Expression = optional("A test that holds all over a facet, such as y == 1.")


class InterfaceSchema(Section):
    """A condition between the regions a and b, with n pointing from a to b."""

    between: Annotated[list[Label], Field(min_length=2, max_length=2, description="[a, b]")]
    jump: Data = optional("u in b less u in a.")
    flux_jump: Data = optional("κ ∂u/∂n in b less that in a.")
    resistance: Data = optional("R: the jump of u is R times κ ∂u/∂n in a.")


_CONDITION_KEYS = {key: _condition_key(condition) for key, condition in CONDITIONS.items()}
EquationSchema = _section("EquationSchema", _Equation, _equation_keys())
ConditionSchema = _section("ConditionSchema", _Condition, _CONDITION_KEYS)
SolveSchema = _section("SolveSchema", Section, {k: _setting(s) for k, s in SOLVE.items()}, SolveKeywords.__doc__)
SpaceSchema = _section("SpaceSchema", Section, {k: _setting(s) for k, s in SPACE.items()}, SpaceKeywords.__doc__)


class QuantitySchema(Section):
    """A number to report."""

    one_of = ("value", "integral", "mean", "max", "min", "flux")
    value: Point = optional("The point at which to evaluate u, or the expression under 'of'.")
    of: Data = optional("The expression of a value, such as u_x or von_mises. Default u.")
    integral: Data = optional("An expression to integrate over the domain, a region or a tag.")
    mean: Data = optional("An expression to average over the domain, a region or a tag.")
    max: Data = optional("An expression whose largest value is sought in the domain, a region or a tag.")
    min: Data = optional("An expression whose least value is sought in the domain, a region or a tag.")
    flux: Labels = optional("The tag over which to integrate κ ∂u/∂n, with n outward.")
    tag: Labels = optional("The facets of an integral, a mean or an extreme.")
    region: Labels = optional("The cells of an integral, a mean or an extreme. On an interface, the side; n leaves it.")
    tolerance: Number = optional("The bar to reach, relative to the quantity's size.")
    direction: Point = optional("Orients n on inner facets within one region.")


class ProblemSchema(Section):
    """A problem for ridgepde."""

    model_config = ConfigDict(title="ridgepde problem file")
    domain: DomainSchema
    define: dict[Label, Data] = optional("Named expressions, each of which may use the earlier ones.")
    exact: Data = optional("The known solution, or a map from region to it, for errors and data given as 'exact'.")
    equation: EquationSchema  # type: ignore[valid-type]
    boundary: list[ConditionSchema] = optional("Zero flux holds where none does.")  # type: ignore[valid-type]
    interfaces: list[InterfaceSchema] = optional("Conditions between regions. By default u and flux are continuous.")
    solve: SolveSchema = optional(str(SolveKeywords.__doc__))  # type: ignore[valid-type]
    space: SpaceSchema = optional(str(SpaceKeywords.__doc__))  # type: ignore[valid-type]
    report: dict[Label, QuantitySchema] = optional("Named numbers to report.")


_SECTIONS: dict[str, type[Section]] = {
    "domain": DomainSchema,
    "equation": EquationSchema,
    "boundary": ConditionSchema,
    **{key: kind for key, (kind, _) in _CONDITION_KEYS.items() if len(CONDITIONS[key].own_fields()) > 1},
    "interfaces": InterfaceSchema,
    "solve": SolveSchema,
    "space": SpaceSchema,
    "a name in report": QuantitySchema,
}
_MAY_BE_EMPTY = ("define", "boundary", "interfaces", "solve", "space", "report")  # as when all is commented out


def validated(data: dict[Any, Any]) -> dict[str, Any]:
    """The keys that `data` gives, with numbers and choices in their plain form."""
    data = {name: value for name, value in data.items() if value is not None or name not in _MAY_BE_EMPTY}
    try:
        return _given(ProblemSchema.model_validate(data))
    except ValidationError as error:
        raise _explained(error.errors()[0]) from None


def _given(value: Any) -> Any:
    if isinstance(value, Section):
        return {name: _given(item) for name, item in value if name in value.model_fields_set}
    if isinstance(value, dict):
        return {name: _given(item) for name, item in value.items()}
    return [_given(item) for item in value] if isinstance(value, list) else value


def _explained(detail: Any) -> InputError:
    key, value, cause = tuple(detail["loc"]), detail["input"], detail.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return InputError(str(cause), key + cause.key)
    if detail["type"] == "missing":
        return InputError(f"the key '{key[-1]}' is missing. Add it.", key)
    wanted = {
        "list_type": "a list, in square brackets or with a dash before each entry",
        "dict_type": "'name: value' pairs",
        "too_short": "a list of two",
        "too_long": "a list of two",
        "string_type": "a name",
    }
    return InputError(str(values.unexpected(value, wanted.get(detail["type"], detail["msg"]))), key)


def json_schema() -> dict[str, Any]:
    """The JSON Schema, for completion in editors."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **ProblemSchema.model_json_schema()}
