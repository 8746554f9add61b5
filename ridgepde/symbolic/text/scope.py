"""Users' data (numbers, text, UFL, callables and lists of these) as UFL expressions and programs."""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from math import pi, prod
from numbers import Complex, Real
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import ufl

from ridgepde.errors import InputError, Key
from ridgepde.symbolic import graph
from ridgepde.symbolic.fields import Field, shown_rows
from ridgepde.symbolic.lowering import ComplexData, Lowering
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import STRESSES
from ridgepde.symbolic.samples import RealPairs, called
from ridgepde.symbolic.terminals import Radius, Sampled, Time, complex_of, space
from ridgepde.symbolic.text.parser import MAX_LENGTH, NAME, WORDS, parse, quoted
from ridgepde.symbolic.text.terms import ARITIES, OF_COMPLEX, Term

if TYPE_CHECKING:
    from ridgepde.mesh.domain import Domain

Shape = tuple[int, ...]

MAX_DEFINITIONS = 1000
AXES = "xyz"
NO_TIME = "t is the time, and this problem is steady; give it time: {end: …}, or use evolve for a form"
RESERVED = frozenset({"pi", "u", "exact", *WORDS, *ARITIES, *(lead + axis for lead in ("", "n", "u") for axis in AXES)})
RESERVED -= set(OF_COMPLEX)


@contextmanager
def keyed(key: Key) -> Iterator[None]:
    """Give this key to an InputError that has none."""
    try:
        yield
    except InputError as error:
        error.key = error.key or key
        raise


def name_of(key: Key) -> str:
    """What a message calls the value at this key."""
    words = [part for part in key if isinstance(part, str)]
    if key[:1] in (("define",), ("report",)) and len(key) > 1:
        return f"the {'definition' if key[0] == 'define' else 'report'} {quoted(key[1])}"
    if key[:1] == ("equation",) and len(key) > 1:
        return words[1]
    return "exact" if key[:1] == ("exact",) else " ".join(words[1:] or words) or "the expression"


def described(shape: Shape) -> str:
    if len(shape) < 2:
        return f"a list of {shape[0]} values" if shape else "a single value"
    return f"a {' by '.join(map(str, shape))} matrix"


def _components(name: str, shape: Shape) -> dict[str, tuple[int, ...]]:
    return {name + axis: (i,) for i, axis in enumerate(AXES[: shape[0]])} if shape else {name: ()}


class Scope:
    """The names that text may use on a domain, for an unknown of this shape."""

    def __init__(
        self,
        domain: Domain,
        shape: Shape = (),
        definitions: Mapping[str, Any] | None = None,
        unknown: Any = None,
        fields: tuple[Field, ...] = (),
        given: Mapping[str, Any] | None = None,
        has_time: bool = False,
    ) -> None:
        """`given` are the solutions of other problems, by name."""
        self.domain, self.shape, self.fields = domain, shape, fields or (Field("u", shape),)
        is_whole = not any(each.is_auxiliary for each in self.fields)
        whole = shape if is_whole else (self.fields[-1].rows.stop,)
        self.unknown = ufl.Coefficient(space(domain, whole)) if unknown is None else unknown
        self.rows = slice(None) if is_whole else shown_rows(self.fields)
        self.u = self.unknown if is_whole else self._part(self.unknown)  # what the data and the conditions are about
        self.lower = Lowering(domain.dimension, self.unknown)
        self.normal = ufl.FacetNormal(domain.ufl_domain())
        position = ufl.SpatialCoordinate(domain.ufl_domain())
        # Of a body of revolution. A hair more keeps the law elliptic on the axis.
        self.radius = (
            Radius(domain, 1e-14 * domain.mesh.size - min(domain.bounds[0, 0], 0)) if domain.axisymmetric else None
        )
        axes = list(enumerate(AXES[: domain.dimension]))
        self.names = {axis: Term(position[i]) for i, axis in axes} | {"pi": Term(pi)}
        self.names |= {"n" + axis: Term(self.normal[i]) for i, axis in axes}
        self._missing = {name: f"there is no {name} on a domain in 2D" for name in ("z", "nz", "uz")}
        self._missing["exact"] = "'exact' must be the whole value of a source, a condition or a jump"
        if isinstance(definitions, Mapping) and "t" in definitions:
            pass  # the user's own hides the time
        elif has_time:
            self.names["t"] = Term(Time(domain))
        else:
            self._missing["t"] = NO_TIME
        if shape:
            self.names |= {"u" + axis: Term(self.u[i]) for i, axis in enumerate(AXES[: shape[0]])}
            self._missing["u"] = f"u is a vector; use its components {', '.join('u' + a for a in AXES[: shape[0]])}"
        else:
            self.names["u"] = Term(self.u)
        if len(self.fields) > 1:
            self.names |= {each.name: Term(self.unknown[each.start]) for each in self.fields if not each.shape}
        self._vectors, self._reserved = dict[str, Any](), set(RESERVED)
        for name, values in (given or {}).items():
            self._add_field(name, values)
        self._define({} if definitions is None else definitions)
        for name in (*self._derivatives("u", shape), *STRESSES):
            self._missing.setdefault(name, f"{quoted(name)} is known only in reports")

    @property
    def is_complex(self) -> bool:
        return self.lower.is_complex

    def complexified(self) -> Scope:
        """With a complex unknown."""
        scope = copy(self)
        scope.lower = Lowering(self.domain.dimension, self.unknown, is_complex=True)
        scope.fields = tuple(replace(each, start=2 * each.start, is_complex=True) for each in self.fields)
        return scope

    def of_field(self, own: Field) -> Scope:
        """For conditions on one of its fields, or on several as one."""
        scope = copy(self)
        scope.shape, scope.rows = own.shape, own.rows
        scope.fields, scope.u = (replace(own, start=0),), scope._part(self.unknown)
        return scope

    def rows_of(self, whole: Any) -> Any:
        """Those of u, of a UFL tensor with a row for each component of the unknown."""
        return whole if self.u is self.unknown else self._part(whole)

    def padded(self, expression: Any) -> Any:
        """Data of the shape of u in UFL, with zeros for the unknown's other components."""
        if self.u is self.unknown:
            return expression
        entries = [0] * len(self.unknown)
        entries[self.rows] = list(expression) if self.shape else [expression]
        return ufl.as_vector(entries)

    def _part(self, whole: Any) -> Any:
        rows = [whole[k, ...] for k in range(self.rows.start, self.rows.stop)]
        return ufl.as_tensor(rows) if self.shape else rows[0]

    def weighted(self, expression: Any) -> Any:
        """Times the measure, which in a body of revolution is the circumference."""
        return expression if self.radius is None else 2 * pi * self.radius * expression

    def _derivatives(self, name: str, shape: Shape) -> dict[str, tuple[int, ...]]:
        """Their names, and their places in the gradient."""
        axes = list(enumerate(AXES[: self.domain.dimension]))
        return {f"{lead}_{axis}": (*index, i) for lead, index in _components(name, shape).items() for i, axis in axes}

    def _add_field(self, given: Any, values: Any) -> None:
        key, name = ("fields", given), unicodedata.normalize("NFC", str(given))
        field = Sampled(space(self.domain, values.shape), values, key)
        field = field if values.complex_shape is None else complex_of(field, values.complex_shape)
        names = {each: field[index] if index else field for each, index in _components(name, field.ufl_shape).items()}
        if field.ufl_shape:
            self._vectors[name] = field
            self._missing[name] = f"{name} is a vector; use its components {', '.join(names)}"
        names |= {each: ufl.grad(field)[index] for each, index in self._derivatives(name, field.ufl_shape).items()}
        for each in (name, *names):
            self._check_name(each, key)
        self.names |= {each: Term(value) for each, value in names.items()}
        self._reserved |= {name, *names}

    def _check_name(self, name: str, key: Key) -> None:
        if name in self._reserved:
            raise InputError(f"{quoted(name)} already has a meaning in expressions; choose another name", key)
        if not re.fullmatch(NAME, name):
            raise InputError(f"{quoted(name)} is not a name; use letters, digits and _, with no digit first", key)

    def for_reports(self, has_stresses: bool) -> Scope:
        """With derivatives and stresses too, unless a definition has taken their names."""
        scope, gradient = copy(self), ufl.grad(self.u)
        names = {name: Term(gradient[index]) for name, index in self._derivatives("u", self.shape).items()}
        for each in (each for each in self.fields if len(self.fields) > 1 and not (each.shape or each.is_complex)):
            slopes = ufl.grad(self.unknown[each.start])
            names |= {name: Term(slopes[index]) for name, index in self._derivatives(each.name, ()).items()}
        if has_stresses:
            stresses = ufl.TestFunction(space(self.domain, (2 * len(STRESSES),)))
            for i, (name, index) in enumerate(STRESSES.items()):
                names[name] = Term(stresses[i] + (1j * stresses[len(STRESSES) + i] if self.is_complex and index else 0))
        scope.names = names | self.names
        scope._missing = self._missing | {name: f"{quoted(name)} exists only in elasticity" for name in STRESSES}
        return scope

    def _define(self, definitions: Mapping[str, Any]) -> None:
        if not isinstance(definitions, Mapping) or len(definitions) > MAX_DEFINITIONS:
            raise InputError(f"define must map at most {MAX_DEFINITIONS:,} names to expressions", ("define",))
        if sum(len(data) for data in definitions.values() if isinstance(data, str)) > MAX_LENGTH:
            raise InputError(f"the definitions pass the limit of {MAX_LENGTH:,} characters in all", ("define",))
        names = {given: unicodedata.normalize("NFC", str(given)) for given in definitions}
        for name in names.values():
            self._missing.setdefault(name, f"{quoted(name)} is used before it is defined; move its definition up")
        for given, name in names.items():
            key = ("define", given)
            self._check_name(name, key)
            data = definitions[given]
            self.names[name] = self._parsed(data, key) if isinstance(data, str) else Term(self.expression(data, key))

    def _parsed(self, text: str, key: Key) -> Term:
        try:
            return parse(text, self.names, self._missing)
        except InputError as error:
            raise InputError(f"{name_of(key)}: {error}", key) from None

    def expression(self, data: Any, key: Key, *shapes: Shape) -> Any:
        """The data in UFL, with one of these shapes (by default a scalar). A plain 0 has any shape."""
        shapes = shapes or ((),)
        result = self._converted(data, key, shapes)
        if result.ufl_shape in shapes and not result.ufl_free_indices:
            return result
        if isinstance(result, ufl.classes.Zero) and not result.ufl_shape:
            return ufl.zero(*shapes[0])
        found = "an expression with free indices" if result.ufl_free_indices else described(result.ufl_shape)
        raise InputError(f"{name_of(key)} must be {' or '.join(map(described, shapes))}, not {found}", key)

    def _converted(self, data: Any, key: Key, shapes: tuple[Shape, ...]) -> Any:
        if isinstance(data, np.ndarray | np.generic):
            data = data.tolist()
        if isinstance(data, str) and (whole := self._vectors.get(data.strip())) is not None and any(shapes):
            return whole
        if isinstance(data, str):
            return ufl.as_ufl(self._parsed(data, key).numeric)
        if isinstance(data, ufl.classes.Expr):
            return Term(data).numeric
        if isinstance(data, Real) and not isinstance(data, bool):
            if not -sys.float_info.max <= cast(float, data) <= sys.float_info.max:
                raise InputError(f"{name_of(key)} is not a finite number", key)
            return ufl.as_ufl(float(data))
        if isinstance(data, Complex) and not isinstance(data, bool):
            if not np.isfinite(complex(data)):
                raise InputError(f"{name_of(key)} is not a finite number", key)
            return ufl.as_ufl(complex(data))
        if isinstance(data, list | tuple):
            inner = tuple(shape[1:] for shape in shapes if shape[:1] == (len(data),))
            if not inner:
                expected = " or ".join(map(described, shapes))
                raise InputError(f"{name_of(key)} must be {expected}, not a list of {len(data)}", key)
            return ufl.as_tensor([self.expression(item, (*key, i), inner[0]) for i, item in enumerate(data)])
        if callable(data):
            shape = self._shape_of(data, key, shapes)
            if not self._returns_complex(data):
                return Sampled(space(self.domain, shape), data, key)
            pairs = getattr(data, "_as_pairs", None) or RealPairs(data, shape, key)
            return complex_of(Sampled(space(self.domain, (2 * prod(shape),)), pairs, key), shape)
        raise InputError(
            f"{name_of(key)} must be a number, an expression or a function of points, not {quoted(data)}", key
        )

    def _shape_of(self, function: Any, key: Key, shapes: tuple[Shape, ...]) -> Shape:
        if isinstance(getattr(function, "shape", None), tuple):
            return function.shape
        if len(shapes) == 1:
            return shapes[0]
        mesh, count = self.domain.mesh, 7  # more points than any axis of a result has entries
        with np.errstate(all="ignore"):
            shape = called(function, np.tile(mesh.points[mesh.cells[0]].mean(axis=0), (count, 1)), key).shape
        return shape[1:] if shape[:1] == (count,) else shape

    def _returns_complex(self, function: Any) -> bool:
        if isinstance(known := getattr(function, "is_complex", None), bool):
            return known
        mesh = self.domain.mesh
        cells = mesh.cells[np.linspace(0, len(mesh.cells) - 1, 7).astype(int)]
        # It need not exist in the middle of the domain, and any fault shows where it is used.
        with suppress(Exception), np.errstate(all="ignore"):
            return called(function, mesh.points[cells].mean(axis=1), ()).dtype.kind == "c"
        return False

    def program(self, expression: Any, key: Key, allowed: int = 0) -> Program:
        """A real UFL expression lowered. `allowed` has the bits graph.STATE and graph.NORMAL if it may use those."""
        if (program := self._lowered(expression, key, allowed)).is_complex:
            raise InputError(f"{name_of(key)} must be real; take its real, imag or abs", key)
        return program

    def data(self, expression: Any, key: Key, allowed: int = 0) -> Program:
        """The same for data of the law, which are complex only if the unknown is."""
        if (program := self._lowered(expression, key, allowed)).is_complex and not self.is_complex:
            raise ComplexData(name_of(key), key)
        return program

    def _lowered(self, expression: Any, key: Key, allowed: int) -> Program:
        with keyed(key):
            program = self.lower(expression)
        for bit, what in (
            (graph.STATE, "the unknown u; only coefficients, sources, fluxes and integrals may"),
            (graph.NORMAL, "the normal (nx, ny, nz), which exists only in conditions and in reports over a tag"),
            (graph.TEST, "a test function"),
        ):
            if program.uses & bit & ~allowed:
                raise InputError(f"{name_of(key)} may not use {what}", key)
        return program

    def integrand(self, data: Any, key: Key, allowed: int = 0) -> Program:
        """A scalar or a list, in terms of u and the position. "u" is the whole unknown even if that is a vector."""
        if isinstance(data, str) and data.strip() == "u":
            data = self.u
        items = data if isinstance(data, list | tuple) else [data]
        shape = (len(data),) if isinstance(data, list | tuple) and data else getattr(data, "ufl_shape", ())
        if not any(isinstance(item, ufl.classes.Expr) for item in items):
            allowed |= graph.TEST  # in text it can only stand for a stress
        return self._lowered(self.expression(data, key, shape), key, graph.STATE | allowed)


def program_of(
    data: Any,
    domain: Domain,
    shape: Shape = (),
    definitions: Mapping[str, Any] | None = None,
    has_stresses: bool = False,
    is_complex: bool = False,
    fields: tuple[Field, ...] = (),
) -> Program:
    """Text, UFL or a callable as a program whose state is an unknown u of this shape."""
    if isinstance(data, Program):
        return data
    scope = Scope(domain, shape, definitions, fields=() if is_complex else fields)
    return (scope.complexified() if is_complex else scope).for_reports(has_stresses).integrand(data, ())
