"""The UFL objects with which weak forms are written."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import ufl
from numpy.typing import ArrayLike
from ufl.algorithms import extract_type

from ridgepde.arrays import Floats
from ridgepde.errors import InputError
from ridgepde.mesh.domain import Domain
from ridgepde.mesh.ufl_element import NominalElement
from ridgepde.symbolic.fields import Field, fields_of
from ridgepde.symbolic.terminals import Alias
from ridgepde.symbolic.text.scope import Scope

if TYPE_CHECKING:
    from ridgepde.solution import Solution


def _checked(domain: Any) -> Domain:
    if not isinstance(domain, Domain):
        raise InputError(f"expected a Domain, from Domain.read, .box or .from_dolfinx, not {type(domain).__name__}")
    return domain


class RidgeSpace(ufl.FunctionSpace):
    """The scalar fields on a domain, or with `shape=(c,)` those of c components. The solver chooses the features."""

    _spaces: tuple[RidgeSpace, ...] = ()

    def __init__(self, domain: Domain, shape: tuple[int, ...] = ()) -> None:
        is_vector = isinstance(shape, tuple) and len(shape) == 1 and isinstance(shape[0], int) and shape[0] > 0
        if shape != () and not is_vector:
            raise InputError(f"shape must be () for a scalar or (c,) for c components, not {shape!r:.80}")
        self.domain, self.shape = _checked(domain), shape
        parts = tuple(each.ufl_element() for each in self._spaces)
        super().__init__(domain.ufl_domain(), NominalElement(domain.dimension, shape, 2, parts))

    @property
    def fields(self) -> tuple[Field, ...]:
        """Those of a mixed one."""
        return fields_of({f"field {number}": each.shape for number, each in enumerate(self._spaces)})


class MixedSpace(RidgeSpace):
    """Several fields, each held to the tolerance by its own size. No pair of spaces needs to be chosen to match."""

    def __init__(self, *spaces: RidgeSpace) -> None:
        spaces = tuple(spaces[0]) if len(spaces) == 1 and isinstance(spaces[0], list | tuple) else spaces
        if len(spaces) < 2 or any(type(each) is not RidgeSpace for each in spaces):
            raise InputError("a MixedSpace takes two or more RidgeSpaces, of which none is mixed itself")
        if any(each.domain is not spaces[0].domain for each in spaces):
            raise InputError("the spaces of a MixedSpace must be on one domain")
        self._spaces = spaces
        super().__init__(spaces[0].domain, (self.fields[-1].rows.stop,))

    def sub(self, number: int) -> RidgeSpace:
        """The space of one field."""
        if not isinstance(number, int) or not 0 <= number < len(self._spaces):
            raise InputError(f"there is no field {number!r:.80}; there are the fields 0 to {len(self._spaces) - 1}")
        return self._spaces[number]


class Function(Alias):
    """A field in a form: a coefficient that holds `data`, or the unknown of a nonlinear form.

    As the unknown, what it holds is the first guess, and after `solve` it holds the solution.
    """

    def __init__(self, space: RidgeSpace, data: Any = None, name: str | None = None) -> None:
        if not isinstance(space, RidgeSpace):
            raise InputError(f"a Function needs a RidgeSpace, not {type(space).__name__}")
        super().__init__(space)
        self.space, self.name = space, name
        self.solution: Solution | None = None  # if that is what it holds
        self.was_solved_for = False
        if data is not None:
            self.assign(data)

    def __str__(self) -> str:
        return self.name or super().__str__()

    def assign(self, data: Any) -> None:
        """Hold a solution, a number, text, a callable or a UFL expression. Other Functions enter as they are now.

        In a MixedSpace it may be a list with such data for each field.
        """
        scope, fields = Scope(self.space.domain, self.space.shape, has_time=True).complexified(), self.space.fields
        if fields and isinstance(data, list | tuple) and len(data) == len(fields):
            parts = [scope.expression(item, (), each.shape) for item, each in zip(data, fields, strict=True)]
            data = [component for part in parts for component in (part if part.ufl_shape else [part])]
        expression = scope.expression(data, (), self.space.shape)
        scope.data(expression, ())
        present = {each: each.expression for each in extract_type(expression, Alias)}
        present |= {
            each: scope.expression(each.value, (), each.ufl_shape) for each in extract_type(expression, Constant)
        }
        self.expression = ufl.replace(expression, present) if present else expression
        self.solution = data.solution if isinstance(data, Function) else data if hasattr(data, "hessian") else None

    def split(self) -> tuple[Function, ...]:
        """A Function for each field, with what this holds now. In a form to solve, use `ufl.split`."""
        if not isinstance(self.space, MixedSpace):
            return (self,)
        parts = ufl.split(self) if self.solution is None else self.solution.split()
        return tuple(Function(self.space.sub(number), part) for number, part in enumerate(parts))

    def __call__(self, points: Any, *arguments: Any, **keywords: Any) -> Any:
        """Its values at points (n, d)."""
        if isinstance(points, str):  # UFL's restriction to one side of a facet
            return super().__call__(points, *arguments, **keywords)
        if self.solution is not None:
            return self.solution(points, *arguments, **keywords)
        dimension = self.space.domain.dimension
        x = np.asarray(points, float)
        if x.ndim != 2 or x.shape[1] != dimension:
            raise InputError(f"points must have shape (n, {dimension}), not {x.shape}")
        return np.array(Scope(self.space.domain).lower(self)(x))


class Constant(ufl.Constant):
    """A number or an array in a form, whose `value` may be changed between solves."""

    def __init__(self, domain: Domain, value: ArrayLike) -> None:
        super().__init__(_checked(domain).ufl_domain(), np.shape(value))
        self.value = value

    @property
    def value(self) -> Any:
        return self._value

    @value.setter
    def value(self, value: ArrayLike) -> None:
        array = np.asarray(value)
        if array.dtype.kind not in "iufc" or array.shape != self.ufl_shape or not np.isfinite(array).all():
            raise InputError(f"this Constant takes finite numbers of shape {self.ufl_shape}, not {value!r:.80}")
        self._value: Floats = array.astype(complex if array.dtype.kind == "c" else float)
