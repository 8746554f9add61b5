"""From elements to a solution and its residuals. Elements and faces that did not change keep their work."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.balances import BalanceTerm, means, stiff_balances
from ridgepde.formulations.least_squares.coupled import Unknowns, solve_rows
from ridgepde.formulations.least_squares.elements import Element, face_collocation
from ridgepde.formulations.least_squares.faces import FaceBuilder, FaceRows, Meeting, meetings_of
from ridgepde.formulations.least_squares.functional import Interior, LeastSquares, face_residuals
from ridgepde.formulations.least_squares.indicators import Verdict, judge, with_faces
from ridgepde.formulations.least_squares.rows import Rows
from ridgepde.formulations.least_squares.stability import is_soft, may_resonate, misses_layer
from ridgepde.formulations.least_squares.traces import Trace, trace
from ridgepde.law.operator_coefficients import OperatorCoefficients
from ridgepde.law.probes import ProbeCache
from ridgepde.law.subdomains import Subdomains
from ridgepde.linalg.options import SolverOptions
from ridgepde.parallel.communicator import Communicator
from ridgepde.patches.simplicial.patch import Face, Patch
from ridgepde.spaces.condensation import Given
from ridgepde.spaces.local import LocalFunction

# A patch takes as long as if it had this many more functions.
OVERHEAD = 100.0
# The coarse space holds this many of a patch's smoothest modes for each component: harmonic cubics, in effect.
COARSE_MODES = {2: 7, 3: 16}


@dataclass(frozen=True, eq=False)
class Approximation:
    """A solution on one set of elements, whole on every rank."""

    elements: list[Element]
    functions: list[LocalFunction]
    faces: list[tuple[Face, ...]]  # of each patch, as they were then
    verdicts: list[Verdict]
    solver: dict[str, object]
    unsolved: float
    amplification: float  # the size of the matrix's inverse, if the problem may resonate
    compliance: float  # of the softest mode, in a system or a slender part: the root of that size
    too_coarse: frozenset[Patch]  # for the layer of a mode that may resonate
    validation_values: dict[Element, Floats]  # at their validation points, of those that this rank has just judged

    @cached_property
    def by_patch(self) -> dict[Patch, tuple[Element, LocalFunction]]:
        return {element.patch: (element, f) for element, f in zip(self.elements, self.functions, strict=True)}

    @cached_property
    def unknowns(self) -> int:
        return sum(element.unknowns for element in self.elements)

    @cached_property
    def norm(self) -> float:
        return self.distance(0 * self.mean)

    @cached_property
    def mean(self) -> Floats:
        """(c,)."""
        return np.average([each.mean for each in self.verdicts], 0, [each.volume for each in self.verdicts])

    def distance(self, level: Floats) -> float:
        """In L², from a constant (c,)."""
        squares = ((np.array([verdict.mean for verdict in self.verdicts]) - level) ** 2).sum(axis=1)
        return float(np.sqrt(squares @ [v.volume for v in self.verdicts] + sum(v.variation for v in self.verdicts)))


@dataclass(eq=False)
class _Work:
    owner: int
    size: int = 0
    interior: Interior | None = None  # on its owner
    judged: tuple[Floats, Verdict] | None = None  # with the unknowns that it was for
    terms: dict[BalanceTerm, Floats] = field(default_factory=dict)


class Assembler:
    def __init__(
        self,
        subdomains: Subdomains,
        options: SolverOptions,
        floating: Sequence[frozenset[int]],
        communicator: Communicator,
    ) -> None:
        self._subdomains, self._options, self._floating, self._communicator = (
            subdomains,
            options,
            floating,
            communicator,
        )
        self._form = LeastSquares()
        self.probe_cache = ProbeCache(subdomains)
        self._builder = FaceBuilder(subdomains, self.probe_cache)
        self._may_bend = subdomains.components > 1
        self.share = 1.0  # of ‖u‖, against which its changes are measured: less if it is near its level
        self._work: dict[Element, _Work] = {}
        self._faces: dict[Meeting, FaceRows] = {}

    def owns(self, element: Element) -> bool:
        return self._work[element].owner == self._communicator.rank

    def solve(self, elements: list[Element], accuracy: float) -> Approximation:
        communicator = self._communicator
        self._build_interiors(elements)
        meetings = meetings_of(elements)
        self._build_faces(meetings)
        mine = [element for element in elements if self.owns(element)]
        rows = [self._interior(element).rows for element in mine] + [face.fitted for face in self._faces.values()]
        blocks = {element.patch: (self._work[element].size, self._work[element].owner) for element in elements}
        links, partial_sums = self._sums(elements, blocks)
        by_patch = {element.patch: element for element in elements}

        def coarse(key: Hashable) -> Floats:
            return self._coarse(by_patch[key]) if isinstance(key, Patch) else np.eye(self._subdomains.components)

        is_unstable = may_resonate(self._subdomains, elements)
        # A slender part stays soft after its patches have been cut.
        self._may_bend = self._may_bend or any(is_soft(self._subdomains, element) for element in elements)
        sizes, owners = zip(*blocks.values(), *partial_sums.values(), strict=True)
        solved = solve_rows(
            rows + links,
            Unknowns([*blocks, *partial_sums], sizes, owners, coarse),
            is_unstable,
            self._may_bend,
            self._options,
            communicator,
            self._subdomains.mesh.dimension,
            accuracy,
        )
        with communicator.together():
            functions = {e: self._interior(e).basis.function(solved.values[e.patch]) for e in mine}
            validation_values = self._judge(functions, solved.values)
        misfits = {k: self._faces[m].misfit(solved.values) for k, m in enumerate(meetings) if self.owns(m[1][0])}
        found = {e.patch.number: (f.coefficients, self._verdict(e)) for e, f in functions.items()}
        for theirs, their_misfits in communicator.gather((found, misfits)):
            found, misfits = found | theirs, misfits | their_misfits
        verdicts = {element: found[element.patch.number][1] for element in elements}
        return Approximation(
            elements,
            [LocalFunction(element.space, found[element.patch.number][0]) for element in elements],
            [tuple(element.patch.faces) for element in elements],
            with_faces(self._subdomains, verdicts, [(beside, *misfits[k]) for k, (_, beside) in enumerate(meetings)]),
            solved.report,
            solved.unsolved,
            solved.amplification * is_unstable,
            np.sqrt(solved.amplification) * self._may_bend,
            frozenset(element.patch for element in elements if is_unstable and misses_layer(self._subdomains, element)),
            validation_values,
        )

    def misfit(self, elements: list[Element], functions: Sequence[LocalFunction]) -> float:
        """The norm of all residuals of these functions, for a line search."""
        given = {element: Given(function) for element, function in zip(elements, functions, strict=True)}
        communicator, total = self._communicator, 0.0
        with communicator.together():
            for element in elements[communicator.rank :: communicator.size]:
                total += judge(self._subdomains, element, given[element].function, None)[0].residual
            for face, beside in meetings_of(elements)[communicator.rank :: communicator.size]:
                points = face_collocation(face.facets, list(beside), to_validate=True)
                traces = [trace(self._subdomains, face, element, given[element], points) for element in beside]
                rows = face_residuals(self._subdomains, face, list(beside), points, traces, in_energy=False)
                total += float(rows.constant @ rows.constant)
        return float(np.sqrt(sum(communicator.gather(total))))

    def _interior(self, element: Element) -> Interior:
        interior = self._work[element].interior
        assert interior is not None
        return interior

    def _build_interiors(self, elements: list[Element]) -> None:
        self._work = {element: self._work[element] for element in elements if element in self._work}
        if new := [element for element in elements if element not in self._work]:
            # Runs of about equal work, so that neighbours mostly share a rank.
            costs = (np.array([element.space.size for element in new]) + OVERHEAD) ** 2.5
            owners = (np.cumsum(costs) - costs / 2) * self._communicator.size // costs.sum()
            self._work |= {element: _Work(int(owner)) for element, owner in zip(new, owners, strict=True)}
        mine = [element for element in new if self.owns(element)]
        with self._communicator.together():
            for element in mine:
                self._work[element].interior = self._form.interior(element)
        sizes = self._communicator.gather(
            {element.patch.number: self._interior(element).basis.size for element in mine}
        )
        for element in new:
            self._work[element].size = sizes[self._work[element].owner][element.patch.number]

    def _build_faces(self, meetings: list[Meeting]) -> None:
        """Each rank ends with the rows of the faces of its own patches."""
        communicator = self._communicator
        mine = [(k, meeting) for k, meeting in enumerate(meetings) if any(map(self.owns, meeting[1]))]
        self._faces = {meeting: self._faces[meeting] for _, meeting in mine if meeting in self._faces}
        new = [(k, meeting) for k, meeting in mine if meeting not in self._faces]
        within = [meeting for _, meeting in new if all(map(self.owns, meeting[1]))]
        across = [(k, meeting) for k, meeting in new if not all(map(self.owns, meeting[1]))]
        outgoing: list[dict[int, Trace]] = [{} for _ in range(communicator.size)]
        with communicator.together():
            self._faces |= {m: self._builder.whole(m, [*map(self._interior, m[1])]) for m in within}
            halves = []
            for k, (face, beside) in across:
                side = int(self.owns(beside[1]))
                halves.append(self._builder.traced((face, beside), {side: self._interior(beside[side])}))
                outgoing[self._work[beside[1 - side]].owner][k] = halves[-1].sides[side]
        incoming = {k: side for part in communicator.exchange(outgoing) for k, side in part.items()}
        with communicator.together():
            for (k, meeting), half in zip(across, halves, strict=True):
                sides = {0: incoming[k], 1: incoming[k], **half.sides}
                self._faces[meeting] = self._builder.rows(meeting, replace(half, sides=sides))

    def _sums(
        self, elements: list[Element], blocks: Mapping[Patch, tuple[int, int]]
    ) -> tuple[list[Rows], dict[Hashable, tuple[int, int]]]:
        """The rows of the sums over many patches, and the sizes and owners of their partial sums."""
        sums = means(elements, self._floating) + stiff_balances(self._subdomains, elements)
        terms = [term for total in sums for term, _ in total.terms]
        mine = {}
        with self._communicator.together():
            for k, term in enumerate(terms):
                if self.owns(term.element):
                    known = self._work[term.element].terms
                    if term not in known:
                        known[term] = term.rows(self._subdomains, self._interior(term.element).basis)
                    mine[k] = known[term]
        rows = {terms[k]: part for ranks in self._communicator.gather(mine) for k, part in ranks.items()}
        links = [link for number, total in enumerate(sums) for link in total.chain(number, rows)]
        keys = {key: (self._subdomains.components, blocks[patch][1]) for _, key, patch in links if key is not None}
        return [link[0] for link in links], keys

    def _judge(
        self, functions: Mapping[Element, LocalFunction], unknowns: Mapping[Hashable, Floats]
    ) -> dict[Element, Floats]:
        """Renew the verdicts that no longer hold, and return those functions' values at their validation points."""
        values = {}
        for element, function in functions.items():
            if not self._verdict_holds(element, unknowns[element.patch]):
                verdict, values[element] = judge(
                    self._subdomains, element, function, self.probe_cache.in_patch(element.patch)
                )
                self._work[element].judged = unknowns[element.patch], verdict
        return values

    def _verdict(self, element: Element) -> Verdict:
        judged = self._work[element].judged
        assert judged is not None
        return judged[1]

    def _verdict_holds(self, element: Element, unknowns: Floats) -> bool:
        """The free modes nearly solve the homogeneous equation, so a small change leaves the verdict as it was."""
        if (judged := self._work[element].judged) is None or judged[1].missed:
            return False
        step, verdict = unknowns - judged[0], judged[1]
        change = self._interior(element).rows.trial[element.patch] @ step
        allowed = 0.01 * verdict.residual * (element.diffusion + element.transport) * element.emphasis**2
        return bool(change @ change < allowed and np.linalg.norm(step) < 0.02 * self.share * np.linalg.norm(unknowns))

    def _coarse(self, element: Element) -> Floats:
        """The modes with the most mass for their energy."""
        points = element.validation_points
        operator = OperatorCoefficients.identity(len(points), element.components).scaled(np.sqrt(points.weights))
        values = self._interior(element).basis.rows(points, operator)[..., :-1]
        values = values.reshape(-1, values.shape[-1])
        return np.linalg.eigh(values.T @ values)[1][:, -COARSE_MODES[points.base.shape[1]] * element.components :]
