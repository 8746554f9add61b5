"""`fields`: the solutions of other problems, by the names that expressions know them by."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from ridgepde.adaptivity.options import DEFAULT_TOLERANCE, Options
from ridgepde.arrays import Ints
from ridgepde.errors import AccuracyWarning, InputError
from ridgepde.law.conservation import ConservationLaw
from ridgepde.mesh.domain import Domain
from ridgepde.mesh.locate import Locator, locator_of
from ridgepde.mesh.mesh import Mesh
from ridgepde.problems.checks import bent
from ridgepde.problems.regions import classes, with_materials_split
from ridgepde.solution import Solution
from ridgepde.solution.coupling import GAP, FieldValues, KnownField, known_fields, not_covered
from ridgepde.solution.eigenmodes import Eigenmodes
from ridgepde.solution.evolution import Evolution
from ridgepde.solution.readings import rough_points
from ridgepde.symbolic import graph
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity
from ridgepde.symbolic.samples import Sample
from ridgepde.symbolic.text.parser import quoted

LIMIT_FIELDS = 20
# A field is solved to this share of the tolerance. If its error still counts, it is lowered by TIGHTENING, so often.
SHARE, TIGHTENING, ROUNDS = 0.1, 0.03, 2
TIGHTEST = 1e-13
# A domain may be another in other units if it is so many times as large, and their boxes agree to this share.
LEAST_UNIT, ALIKE = 2.5, 0.02
# A solve that ends in one of these ways has an estimate that means nothing.
_FAILURES = ("newton", "resonant")


class GivenField:
    """A solution, or a problem that can be solved as accurately as is needed."""

    def __init__(self, name: str, given: Any, domain: Domain, options: Options) -> None:
        self._name, key = name, ("fields", name)
        if isinstance(given, Eigenmodes):
            raise InputError(
                f"the field {quoted(name)} is a set of {len(given)} modes, and a field is one function; give one of "
                "them, as modes[0] or a file that modes[0].save wrote",
                key,
            )
        if not isinstance(given, Solution) and getattr(given, "is_dynamic", False):
            raise InputError(
                f"the field {quoted(name)} is a problem with time or modes, which has no one solution; solve it first, "
                "and give its saved solution for the last time, or one saved time or mode",
                key,
            )
        self.time = given.times[-1] if isinstance(given, Evolution) else None
        if not isinstance(given, Solution) and not hasattr(given, "_as_field"):
            raise InputError(
                f"the field {quoted(name)} must be a solution or a problem, not {given!r:.80}; open a file with "
                "rp.load or rp.read_problem",
                key,
            )
        _check_cover(name, given.domain, domain)
        _check_units(name, given.domain, domain)
        self._problem, self._asked, self._warnings = None if isinstance(given, Solution) else given, inf, list[str]()
        if self._problem is not None:
            own = given.options.tolerance or DEFAULT_TOLERANCE[domain.dimension]
            self._wanted = own
            given = self._solved(min(own, SHARE * (options.tolerance or inf)))
        else:
            self._wanted = 0.0
        self.known = KnownField(name, given.piecewise)
        self._take(given)
        if given.domain.axisymmetric != domain.axisymmetric:
            which = "is" if given.domain.axisymmetric else "is not"
            warnings.warn(f"The field {quoted(name)} {which} axisymmetric, unlike this problem.", stacklevel=2)

    def tighten(self, tolerance: float) -> bool:
        """Whether that has made it more accurate."""
        tolerance = max(tolerance, TIGHTEST)
        is_spent = not self._solution.converged or self._asked <= tolerance
        if self._problem is None or self.known.estimate <= tolerance or is_spent:
            return False
        if (solution := self._solved(tolerance)).error_estimate >= self.known.estimate or solution.status in _FAILURES:
            return False
        self._take(solution)
        return True

    @property
    def notes(self) -> list[str]:
        """What its solve assumed, as of a level that nothing fixed."""
        notes = [f"In the field {quoted(self._name)}: {text}" for text in self._solution.warnings]
        if self.time is not None:
            notes.append(f"The field {quoted(self._name)} is the state at t = {self.time:.9g}, its last saved time.")
        return notes

    def warn(self) -> None:
        solution, name = self._solution, quoted(self.known.name)
        for text in self._warnings:
            warnings.warn(f"In the field {name}: {text}", AccuracyWarning, stacklevel=4)
        # It may miss a tolerance that is tighter than its own, and still be good enough.
        if not solution.converged and self.known.estimate > self._wanted:
            message = f"The field {name} did not converge: {solution.reason}."
            warnings.warn(f"{message} Its error estimate is {self.known.estimate:.1e}.", AccuracyWarning, stacklevel=4)

    def _solved(self, tolerance: float) -> Solution:
        assert self._problem is not None
        self._asked = tolerance
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", AccuracyWarning)
            try:
                solution = self._problem._as_field(max(tolerance, TIGHTEST))
            except InputError as error:  # whose key is one of the other problem's
                raise InputError(f"in the field {quoted(self._name)}: {error}", ("fields", self._name)) from None
        texts = dict.fromkeys(str(warning.message) for warning in caught)
        self._warnings = [text for text in texts if solution.reason is None or solution.reason not in text]
        return solution

    def _take(self, solution: Solution) -> None:
        self._solution, known, sums = solution, self.known, np.zeros(2)
        for piece in solution.piecewise.pieces:
            points = rough_points(piece.interior)
            sums += points.weights @ np.c_[np.ones(len(points)), (piece.function(points) ** 2).sum(axis=1)]
        known.function = solution.piecewise
        known.estimate = 1.0 if solution.status in _FAILURES else solution.error_estimate
        known.error = known.estimate * solution.error_scale * float(np.sqrt(sums[1] / sums[0]))


class Coupling:
    """The fields of one problem."""

    def __init__(self, given: Any, domain: Domain, options: Options) -> None:
        given = {} if given is None else given
        if not isinstance(given, Mapping) or len(given) > LIMIT_FIELDS:
            raise InputError(f"fields must map at most {LIMIT_FIELDS} names to solutions or problems", ("fields",))
        self._fields = [GivenField(name, each, domain, options) for name, each in given.items()]
        self._dimension = domain.dimension
        self.values = {each.known.name: FieldValues(each.known) for each in self._fields}

    @property
    def known(self) -> list[KnownField]:
        return [each.known for each in self._fields]

    def check_in_time(self, law: ConservationLaw) -> None:
        """An evolution may start another. As data it would look as if it varied, and stand still."""
        materials = [replace(each, initial=()) for each in law.materials]
        parts: tuple[Any, ...] = (*materials, *law.conditions, *law.transmissions.values())
        used = known_fields(program for part in parts for program in part.programs)
        for each in self._fields:
            if each.time is not None and each.known in used:
                raise InputError(
                    f"the field {quoted(each.known.name)} varies in time, and the data cannot follow it; use it only "
                    "in initial or rate, or give one of its times, as history.at(t) or a file that its save wrote",
                    ("fields", each.known.name),
                )

    def solved(self, solve: Callable[[], Solution], options: Options, quantities: Sequence[Quantity]) -> Solution:
        """Again with better fields, for as long as their errors are what keeps it from its tolerance."""
        tolerance = options.tolerance or DEFAULT_TOLERANCE[self._dimension]
        needed = min([tolerance, *(each.tolerance or inf for each in quantities)])
        for each in self._fields:
            each.tighten(SHARE * needed)
        for left in reversed(range(1 if options.max_seconds else ROUNDS + 1)):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", AccuracyWarning)
                solution = solve()
            if not left or solution.status != "fields":
                break
            gains = [each.tighten(TIGHTENING * each.known.estimate) for each in self._fields]
            if not any(gains):
                break
        for each in self._fields:
            each.warn()
            solution.warnings += tuple(each.notes)
        for warning in caught:
            warnings.warn(warning.message, stacklevel=3)
        return solution

    def apart(
        self, law: ConservationLaw, quantities: Sequence[Quantity]
    ) -> tuple[ConservationLaw, tuple[Quantity, ...]]:
        """With each material on one side of the fields' own interfaces, where they kink or jump."""
        sides = {values: _materials(values.known, law.domain.mesh) for values in self.values.values()}
        labels = {values: each for values, each in sides.items() if each is not None}
        if not labels:
            return law, tuple(quantities)
        members, cell_material = classes([law.cell_material, *labels.values()])
        law, origins = with_materials_split(law, members, cell_material)
        rules = [{each: FieldValues(each.known, int(own[cell])) for each, own in labels.items()} for cell in members]
        pairs = zip(law.materials, rules, strict=True)
        law = replace(law, materials=tuple(material.mapped(_Substitution(rule)) for material, rule in pairs))

        def split(programs: tuple[Program, ...]) -> tuple[Program, ...]:
            return programs and tuple(_Substitution(rule)(programs[k]) for k, rule in zip(origins, rules, strict=True))

        return law, tuple(replace(each, programs=split(each.programs)) for each in quantities)


class _Substitution:
    def __init__(self, replacements: Mapping[FieldValues, FieldValues]) -> None:
        self._replacements = replacements

    def __call__(self, program: Program) -> Program:
        return Program(tuple(graph.rewritten(program.nodes, graph.SAMPLE, self._leaf)), program.shape)

    def _leaf(self, node: graph.Node, _: list[graph.Node]) -> graph.Node | None:
        if node.args or not (old := node.data[0]).is_field or old.function not in self._replacements:
            return None
        sample = Sample(self._replacements[old.function], old.shape, old.index, old.key)
        return graph.leaf("sample", (sample, node.data[1]))


def _is_same(first: Mesh, second: Mesh) -> bool:
    return np.array_equal(first.cells, second.cells) and np.array_equal(first.points, second.points)


def _check_cover(name: str, given: Domain, domain: Domain) -> None:
    """At the vertices and the middles of the cells, and at the middles of the walls' facets."""
    mesh, other = domain.mesh, given.mesh
    if other.dimension != mesh.dimension:
        raise InputError(
            f"the field {quoted(name)} is in {other.dimension}D, and this problem in {mesh.dimension}D; solve both on "
            "the same domain",
            ("fields", name),
        )
    if _is_same(mesh, other):
        return
    walls = np.flatnonzero(mesh.facet_cells[:, 1] < 0)
    cells = np.r_[np.arange(len(mesh.cells)), mesh.facet_cells[walls, 0]]
    middles = np.r_[mesh.points[mesh.cells].mean(axis=1), mesh.points[mesh.facets[walls]].mean(axis=1)]
    x = np.r_[mesh.points, bent(mesh, cells, middles)]
    if len(x := x[locator_of(other)(x) < 0]):
        found = Locator(other.points[other.cells], other.map_rows, other.geometry_map, GAP * other.size)(x)
        if (found < 0).any():
            raise not_covered(name, x[found.argmin()])


def _check_units(name: str, given: Domain, domain: Domain) -> None:
    """A part in millimetres covers its own copy in metres if it holds the origin."""
    factor = given.mesh.size / domain.mesh.size
    if factor > LEAST_UNIT and np.abs(given.bounds - factor * domain.bounds).max() < ALIKE * given.mesh.size:
        warnings.warn(
            f"The domain of the field {quoted(name)} looks like this one, {factor:.4g} times as large, and only a "
            "small part of it is read. If they are one body, give both the same scale.",
            stacklevel=3,
        )


def _materials(known: KnownField, mesh: Mesh) -> Ints | None:
    """The field's material (m,) in each cell of the mesh. None if it has but one, or if a cell lies in two."""
    function, width = known.function, mesh.dimension + 1
    if not function.cell_material.any():
        return None
    if _is_same(mesh, function.domain.mesh):
        return function.cell_material
    corners = (0.96 * np.eye(width) + 0.04 / width) @ mesh.points[mesh.cells]
    x = bent(mesh, np.arange(len(mesh.cells)).repeat(width), corners.reshape(-1, mesh.dimension))
    found = locator_of(function.domain.mesh)(x).reshape(-1, width)
    materials = function.cell_material[found]
    return None if (found < 0).any() or np.ptp(materials, axis=1).any() else materials[:, 0]
