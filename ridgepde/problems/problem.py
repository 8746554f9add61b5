"""What every problem has: a conservation law, options, reports, and perhaps an exact solution."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ridgepde.adaptivity.options import Options
from ridgepde.arrays import Ints
from ridgepde.errors import InputError, Key
from ridgepde.law.conservation import ConservationLaw
from ridgepde.law.exact import Exact
from ridgepde.law.operators import components
from ridgepde.mesh.domain import Domain
from ridgepde.problems.boundary.facets import Loads, listed
from ridgepde.problems.boundary.fields import check_traces, conditions_by_field
from ridgepde.problems.boundary.interfaces import materials_and_transmissions
from ridgepde.problems.boundary.pins import with_pins
from ridgepde.problems.checks import Inside
from ridgepde.problems.conditions.condition import BoundaryCondition
from ridgepde.problems.conditions.radiation import check_kelvin
from ridgepde.problems.coupling import Coupling
from ridgepde.problems.first_guess import uniform_guess
from ridgepde.problems.keywords import SOLVE_KEYS, SolveKeywords, updated
from ridgepde.problems.modes import check_has_modes, checked_modes
from ridgepde.problems.regions import classes, pieces
from ridgepde.problems.reports.quantities import checked_reports, profile_of, reading_of, reported, with_regions_apart
from ridgepde.problems.reports.series import check_series_names, series_of
from ridgepde.problems.statements import LocalEquation, Manufactured, Statement
from ridgepde.problems.timing import Timing, check_time
from ridgepde.symbolic.lowering import ComplexData, Lowering
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.text.scope import Scope, keyed

if TYPE_CHECKING:
    from ridgepde.plotting.lines.profile import Profile
    from ridgepde.plotting.lines.series import Series
    from ridgepde.solution import Solution, Step
    from ridgepde.solution.evolution import Evolution


class Problem:
    """A boundary value problem. Its keywords are the keys of a problem file, and all are checked at once.

    Further keywords are the equation's coefficients, `space`, and defaults for `solve`.
    """

    time_order: int = 1  # of the derivative in time that the capacity multiplies
    without_pressure: Problem | None = None  # the same problem in u alone, if it has such a form

    def __init__(
        self,
        domain: Domain,
        *,
        boundary: Sequence[BoundaryCondition] = (),
        interfaces: Sequence[Mapping[str, Any]] = (),
        define: Mapping[str, Any] | None = None,
        fields: Mapping[str, Any] | None = None,
        exact: Any = None,
        report: Mapping[str, Mapping[str, Any]] | None = None,
        guess: Any = None,
        time: Mapping[str, Any] | None = None,
        modes: Mapping[str, Any] | None = None,
        **keywords: Any,
    ) -> None:
        if not isinstance(domain, Domain):
            raise InputError(f"the domain must be a Domain, such as Domain.read(path), not {domain!r:.80}", ("domain",))
        if time is not None and modes is not None:
            raise InputError(
                "time and modes cannot go together; keep one, and give the other a file of its own", ("modes",)
            )
        self.domain, self.is_dynamic = domain, time is not None or modes is not None
        self._modes = None if modes is None else checked_modes(modes, report=report, exact=exact)
        self.has_time = time is not None
        defaults = {name: keywords.pop(name) for name in SOLVE_KEYS if name in keywords}
        self.options = updated(Options(), defaults, domain.dimension)
        self._coupling = Coupling(fields, domain, self.options)
        self._scope = self._new_scope(define)
        try:
            self._timing = None if time is None else Timing(time, self._scope, self.time_order)
            law = self._stated_law(exact, keywords, interfaces, boundary)
        except ComplexData as found:
            if self.is_dynamic:
                raise found.refused("time" if modes is None else "modes") from None
            self._scope = self._scope.complexified()
            law = self._stated_law(exact, keywords, interfaces, boundary)
        if modes is not None:
            check_has_modes(law)
        quantities, self._lines = checked_reports(self._scope, law, report)
        self.law, self._quantities = self._coupling.apart(*with_regions_apart(law, quantities))
        check_time(self.law, self.has_time, [program for each in quantities for program in each.programs])
        self.reports = tuple(each for each in self._quantities if not each.on_line)
        if time is not None:
            check_series_names([each.name for each in self.reports], [line.name for line in self._lines])
            self._coupling.check_in_time(law)
        self.guess = None if self.has_time else self._checked_guess(guess)  # each step starts from the last

    def _stated_law(self, exact: Any, keywords: Mapping[str, Any], interfaces: Any, boundary: Any) -> ConservationLaw:
        scope, domain, timing = self._scope, self.domain, self._timing
        self._solutions, self._cell_solution = self._exact_pieces(exact)
        statements, cell_statement = self._statements(keywords)
        statements = [statement.weighted(scope) for statement in statements]

        members, cell_equation = classes([cell_statement, self._cell_solution, *(timing.labellings if timing else ())])
        equations = [
            LocalEquation(scope, statements[cell_statement[m]], self._solutions[self._cell_solution[m]])
            for m in members
        ]
        if timing is not None:
            equations = [timing.started(each, cell_equation == k, self._inside) for k, each in enumerate(equations)]
        with keyed(("equation",)):
            for number, equation in enumerate(equations):
                if isinstance(equation.statement, Manufactured) and equation.derived_source is not None:
                    self._inside(cell_equation == number).check(equation.derived_source, equation.statement.key)
            materials, cell_material, transmissions = materials_and_transmissions(equations, cell_equation, interfaces)
        entries = listed(boundary)
        conditions, facet_condition = conditions_by_field(equations, cell_equation, entries, self._loads())
        law = ConservationLaw(
            domain, scope.fields, materials, cell_material, conditions, facet_condition, transmissions
        )
        law = replace(law, time_order=self.time_order * self.is_dynamic)
        check_traces(law)
        return with_pins(law, equations, cell_equation, entries)

    def _new_scope(self, definitions: Mapping[str, Any] | None) -> Scope:
        raise NotImplementedError

    def _statements(self, coefficients: Mapping[str, Any]) -> tuple[list[Statement], Ints]:
        """The forms that the equation takes, and the one (m,) in each cell."""
        raise NotImplementedError

    def _loads(self) -> Loads | None:
        return None

    def _inside(self, cells: Any) -> Inside:
        """Points in the cells of a mask (m,)."""
        return self._everywhere if cells.all() else Inside(self.domain.mesh, np.flatnonzero(cells))

    @cached_property
    def _everywhere(self) -> Inside:
        return Inside(self.domain.mesh, np.arange(len(self.domain.mesh.cells)))

    def _field(self, data: Any, key: Key, inside: Inside) -> Any:
        """Data of the unknown's shape that depend on the position alone, in UFL."""
        expression = self._scope.expression(data, key, self._scope.shape)
        inside.check(self._scope.data(expression, key), key)
        return expression

    def _exact_pieces(self, exact: Any) -> tuple[list[Any], Ints]:
        given, cell_piece = pieces(self.domain, exact, ("exact",))
        if exact is None:
            return [None], cell_piece
        return [self._field(*piece, self._inside(cell_piece == i)) for i, piece in enumerate(given)], cell_piece

    def _checked_guess(self, guess: Any) -> tuple[Program, ...] | None:
        if guess is None:
            uniform = uniform_guess(self.law)
            return None if uniform is None else (uniform,) * len(self.law.materials)
        # Lowered afresh, since a Function in it may have changed since the last solve.
        program = Lowering(self.domain.dimension)(
            self._scope.padded(self._field(guess, ("solve", "guess"), self._everywhere))
        )
        return (self._scope.lower.in_rows(program, (self.law.components,)),) * len(self.law.materials)

    @cached_property
    def exact(self) -> Exact | None:
        """The known solution, if one was given."""
        if self._solutions[0] is None:
            return None
        lower, dimension = self._scope.lower, self.domain.dimension
        count = len(range(components(lower))[self._scope.rows])

        def gradient(value: Program) -> Program | None:
            slopes = tuple(lower.derivative(node, (axis,)) for node in value.nodes for axis in range(dimension))
            program = Program(slopes, (count, dimension))
            return None if program.differentiated_samples else program

        values = tuple(lower.in_rows(lower(solution), (count,)) for solution in self._solutions)
        return Exact(values, tuple(map(gradient, values)), self._cell_solution)

    def solve(self, *, progress: Callable[[Step], None] | None = None, **options: Unpack[SolveKeywords]) -> Solution:
        """The keywords are `space` and the keys under `solve` in a file. They override the problem's own."""
        from ridgepde.drivers.stationary import solve_law

        chosen = updated(self.options, options, self.domain.dimension)
        if self._modes is not None:
            from ridgepde.drivers.modes import solve_modes

            search: Any = partial(solve_modes, self.law, chosen, *self._modes, progress)
            return self._coupling.solved(search, chosen, ()) if self._coupling.known else search()
        solve: Callable[[], Solution]
        if (timing := self._timing) is None:
            guess = self._checked_guess(options["guess"]) if "guess" in options else self.guess
            solve = partial(solve_law, self.law, chosen, guess=guess, quantities=self._quantities, progress=progress)
        else:
            from ridgepde.drivers.evolution import evolve_law

            solve = partial(evolve_law, self.law, chosen, timing.saved, timing.offers_start, self._quantities, progress)
        solution = self._coupling.solved(solve, chosen, self._quantities) if self._coupling.known else solve()
        for state in getattr(solution, "states", [solution]):
            check_kelvin(self.law, state)
        return solution

    def _as_field(self, tolerance: float) -> Solution:
        """For another problem, which has no use for this one's reports."""
        from ridgepde.drivers.stationary import solve_law

        if self._modes is not None:
            raise InputError("a problem with modes has no one solution; give one of its modes as the field")
        chosen = updated(self.options, {"tolerance": tolerance}, self.domain.dimension)
        solution = self._coupling.solved(partial(solve_law, self.law, chosen, guess=self.guess), chosen, ())
        check_kelvin(self.law, solution)
        return solution

    def report(self, solution: Solution) -> dict[str, Any]:
        """The reported quantities by name: numbers, lists, or None for one that is infinite."""
        return {each.name: reported(self.law, each, solution) for each in self.reports}

    def report_errors(self, solution: Solution) -> dict[str, float | None]:
        """A bound on the absolute error of each. None if it is infinite, or if this problem's solve did not read it."""
        bars = {each.name: solution.readings[each].bar if each in solution.readings else None for each in self.reports}
        return {name: None if bar is None else float(bar) for name, bar in bars.items()}

    def report_points(self, solution: Solution) -> dict[str, list[float]]:
        """Where each maximum or minimum lies, also if it is infinite."""
        extremes = [each for each in self.reports if each.kind in ("max", "min")]
        return {each.name: np.asarray(reading_of(self.law, each, solution).point).tolist() for each in extremes}

    def report_profiles(self, solution: Solution) -> dict[str, Profile]:
        """The reports along lines, by name."""
        return {line.name: profile_of(line, self._quantities, solution) for line in self._lines}

    def report_series(self, evolution: Evolution) -> Series:
        """The reported quantities and their bars at every saved time."""
        return series_of(self, evolution)

    def errors(self, solution: Solution) -> dict[str, Any]:
        """The relative errors against `exact`, as {"l2": …, "h1": …}."""
        if self.exact is None:
            raise InputError("errors are measured against the exact solution; give the problem exact", ("exact",))
        return solution.errors(self.exact)
