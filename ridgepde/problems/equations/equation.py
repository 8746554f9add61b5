"""Problems that are stated by named coefficients. A new equation lists those and gives its F and S."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from types import SimpleNamespace
from typing import Any, ClassVar

from ridgepde.arrays import Ints
from ridgepde.errors import InputError, Key
from ridgepde.problems.checks import Requirement
from ridgepde.problems.keywords import PROBLEM_KEYS
from ridgepde.problems.problem import Problem
from ridgepde.problems.regions import classes, pieces
from ridgepde.problems.settings import Setting, known_keys
from ridgepde.problems.statements import Manufactured, Statement, is_exact
from ridgepde.symbolic import graph
from ridgepde.symbolic.fields import fields_of, shape_of
from ridgepde.symbolic.text.scope import Scope


@dataclass(frozen=True)
class Coefficient:
    """`ranks` are those it may have: 0 for a scalar, 1 for a vector, 2 for a matrix. With no default it is required."""

    default: float | None = None
    description: str = ""
    ranks: tuple[int, ...] = (0,)
    requirement: Requirement | None = None
    may_use_u: bool = True


class Equation(Problem):
    """Any coefficient may be a map from region to value. The one named `source` is added to S, and may be "exact"."""

    kind: ClassVar[str]  # in a problem file
    coefficients: Mapping[str, Coefficient] = {}
    choices: ClassVar[Mapping[str, Setting]] = {}  # further keywords, which its constructor takes
    fields: Mapping[str, int] = {"u": 0}  # the rank of each, whose components follow one another in u
    _auxiliary: tuple[str, ...] = ()  # the last of them, which are no part of the u that users see

    def _new_scope(self, definitions: Mapping[str, Any] | None) -> Scope:
        own = fields_of({name: (self.domain.dimension,) * rank for name, rank in self.fields.items()}, self._auxiliary)
        return Scope(
            self.domain,
            shape_of(own),
            definitions,
            fields=own,
            given=self._coupling.values,
            has_time=self.has_time,
        )

    def statement(self, u: Any, given: Any) -> Statement:
        """−∇·F = S in UFL, from the coefficients in UFL as attributes of `given`."""
        raise NotImplementedError

    def _statements(self, coefficients: Mapping[str, Any]) -> tuple[list[Statement], Ints]:
        declared = self.coefficients
        known_keys(coefficients, (*declared, *PROBLEM_KEYS), ("equation",))
        read = {name: self._read(name, coefficients.get(name), kind) for name, kind in declared.items()}
        members, cell_statement = classes([cell_piece for _, cell_piece in read.values()])
        statements = []
        for cell in members:
            local = {name: values[cell_piece[cell]] for name, (values, cell_piece) in read.items()}
            given = SimpleNamespace(**{name: value for name, (value, _) in local.items()})
            stated, key = self.statement(self._scope.unknown, given), local.get("source", (0, None))[1]
            if not self.is_dynamic:
                stated = replace(stated, capacity=None, damping=None)
            elif stated.capacity is None:
                stated = replace(stated, capacity=1)
            if key is not None:
                stated = Manufactured(**{each.name: getattr(stated, each.name) for each in fields(stated)}, key=key)
            statements.append(stated)
        return statements, cell_statement

    def _read(self, name: str, data: Any, kind: Coefficient) -> tuple[list[tuple[Any, Key | None]], Ints]:
        """Each piece in UFL, with its key if it is to be derived from the exact solution; and each cell's piece."""
        if data is None and kind.default is None:
            raise InputError(f"{type(self).__name__} needs {name}; add it", ("equation", name))
        given, cell_piece = pieces(self.domain, kind.default if data is None else data, ("equation", name))
        shapes = [(self.domain.dimension,) * rank for rank in kind.ranks]
        values = []
        for number, (value, key) in enumerate(given):
            derived = name == "source" and is_exact(value)
            expression = self._scope.expression(0 if derived else value, key, *shapes)
            program = self._scope.data(expression, key, graph.STATE)
            if program.uses & graph.STATE and not kind.may_use_u:
                raise InputError(f"{name} may not use the unknown u; for such a material, write a weak form", key)
            self._inside(cell_piece == number).check(program, key, kind.requirement)
            values.append((expression, key if derived else None))
        return values, cell_piece
