"""The structure of a problem file. What the values mean is checked by the domain and the equation."""

from typing import Any

from pydantic import ConfigDict, ValidationError

from ridgepde.errors import InputError
from ridgepde.problem_file import values
from ridgepde.problem_file.sections.boundary import CONDITION_KEYS, ConditionSchema, InterfaceSchema
from ridgepde.problem_file.sections.domain import DomainSchema
from ridgepde.problem_file.sections.equation import EquationSchema
from ridgepde.problem_file.sections.report import QuantitySchema
from ridgepde.problem_file.sections.section import HOMES, TOP, Section, key_of, optional, section_of
from ridgepde.problem_file.sections.time import TimeSchema
from ridgepde.problem_file.values import Data, FilePath, Label
from ridgepde.problems.conditions.kinds import CONDITIONS
from ridgepde.problems.keywords import SOLVE, SPACE, SolveKeywords, SpaceKeywords
from ridgepde.problems.modes import MODES, ModesKeywords

SolveSchema = section_of("SolveSchema", Section, {k: key_of(s) for k, s in SOLVE.items()}, SolveKeywords.__doc__)
SpaceSchema = section_of("SpaceSchema", Section, {k: key_of(s) for k, s in SPACE.items()}, SpaceKeywords.__doc__)
ModesSchema = section_of("ModesSchema", Section, {k: key_of(s) for k, s in MODES.items()}, ModesKeywords.__doc__)


class ProblemSchema(Section):
    """A problem for ridgepde."""

    model_config = ConfigDict(title="ridgepde problem file")
    domain: DomainSchema
    fields: dict[Label, FilePath] = optional("Problem files or saved solutions, by the names that expressions use.")
    define: dict[Label, Data] = optional("Named expressions, each of which may use the earlier ones.")
    exact: Data = optional("The known solution, or a map from region to it, for errors and data given as 'exact'.")
    equation: EquationSchema  # type: ignore[valid-type]
    boundary: list[ConditionSchema] = optional("Zero flux holds where none does.")  # type: ignore[valid-type]
    interfaces: list[InterfaceSchema] = optional("Conditions between regions. By default u and flux are continuous.")
    time: TimeSchema = optional(str(TimeSchema.__doc__))
    solve: SolveSchema = optional(str(SolveKeywords.__doc__))  # type: ignore[valid-type]
    space: SpaceSchema = optional(str(SpaceKeywords.__doc__))  # type: ignore[valid-type]
    modes: ModesSchema = optional(str(ModesKeywords.__doc__))  # type: ignore[valid-type]
    report: dict[Label, QuantitySchema] = optional("Named numbers to report.")


HOMES |= {
    TOP: ProblemSchema,
    "domain": DomainSchema,
    "equation": EquationSchema,
    "boundary": ConditionSchema,
    **{key: kind for key, (kind, _) in CONDITION_KEYS.items() if len(CONDITIONS[key].own_fields()) > 1},
    "interfaces": InterfaceSchema,
    "time": TimeSchema,
    "solve": SolveSchema,
    "space": SpaceSchema,
    "modes": ModesSchema,
    "a name in report": QuantitySchema,
}
_MAY_BE_EMPTY = ("fields", "define", "boundary", "interfaces", "solve", "space", "report")  # if commented out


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
