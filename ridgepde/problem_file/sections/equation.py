"""The section `equation`, from the declarations of the equations."""

from typing import Annotated, Any

from pydantic import model_validator

from ridgepde.errors import InputError
from ridgepde.problem_file.sections.section import Section, key_of, optional, section_of
from ridgepde.problem_file.values import Data, choice
from ridgepde.problems.equations.kinds import EQUATIONS

EQUATION_KEYS = {kind: (*each.coefficients, *each.choices) for kind, each in EQUATIONS.items()}


def _equation_keys() -> dict[str, Any]:
    """The first equation that has a key describes it."""
    keys: dict[str, Any] = {}
    for equation in EQUATIONS.values():
        for name, each in equation.coefficients.items():
            default = "" if each.default is None else f" Default {each.default:g}."
            keys.setdefault(name, (Data, optional(each.description + default)))
        keys |= {name: key_of(setting) for name, setting in equation.choices.items()}
    return keys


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


EquationSchema = section_of("EquationSchema", _Equation, _equation_keys())
