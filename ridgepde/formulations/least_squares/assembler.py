"""From patches to a solution and its residuals. Patches and faces that did not change keep their work."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.balances import BalanceTerm, means, stiff_balances
from ridgepde.formulations.least_squares.coupled import Unknowns, solve_rows
from ridgepde.formulations.least_squares.faces import FaceBuilder, FaceRows, Meeting, meetings_of
from ridgepde.formulations.least_squares.functional import Interior, LeastSquares, face_residuals
from ridgepde.formulations.least_squares.indicators import Verdict, judge, with_faces
from ridgepde.formulations.least_squares.patch_law import PatchLaw, spaces_of
from ridgepde.formulations.least_squares.rows import Rows
from ridgepde.formulations.least_squares.space import face_collocation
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
    """A solution on one set of patches, whole on every rank."""

    patch_laws: list[PatchLaw]
    functions: list[LocalFunction]
    faces: list[tuple[Face, ...]]  # of each patch, as they were then
    verdicts: list[Verdict]
    solver: dict[str, object]
    unsolved: float
    amplification: float  # the size of the matrix's inverse, if the problem may resonate
    compliance: float  # of the softest mode, in a system or a slender part: the root of that size
    too_coarse: frozenset[Patch]  # for the layer of a mode that may resonate
    validation_values: dict[PatchLaw, Floats]  # at their validation points, of those that this rank has just judged

    @cached_property
    def by_patch(self) -> dict[Patch, tuple[PatchLaw, LocalFunction]]:
        return {patch_law.patch: (patch_law, f) for patch_law, f in zip(self.patch_laws, self.functions, strict=True)}

    @cached_property
    def unknowns(self) -> int:
        return sum(patch_law.space.unknowns for patch_law in self.patch_laws)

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
        self._work: dict[PatchLaw, _Work] = {}
        self._faces: dict[Meeting, FaceRows] = {}

    def owns(self, patch_law: PatchLaw) -> bool:
        return self._work[patch_law].owner == self._communicator.rank

    def solve(self, patch_laws: list[PatchLaw], accuracy: float) -> Approximation:
        communicator = self._communicator
        self._build_interiors(patch_laws)
        meetings = meetings_of(patch_laws)
        self._build_faces(meetings)
        mine = [patch_law for patch_law in patch_laws if self.owns(patch_law)]
        rows = [self._interior(patch_law).rows for patch_law in mine] + [face.fitted for face in self._faces.values()]
        blocks = {
            patch_law.patch: (self._work[patch_law].size, self._work[patch_law].owner) for patch_law in patch_laws
        }
        links, partial_sums = self._sums(patch_laws, blocks)
        by_patch = {patch_law.patch: patch_law for patch_law in patch_laws}

        def coarse(key: Hashable) -> Floats:
            return self._coarse(by_patch[key]) if isinstance(key, Patch) else np.eye(self._subdomains.components)

        is_unstable = may_resonate(self._subdomains, patch_laws)
        # A slender part stays soft after its patches have been cut.
        self._may_bend = self._may_bend or any(is_soft(self._subdomains, patch_law) for patch_law in patch_laws)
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
            functions = {each: self._interior(each).basis.function(solved.values[each.patch]) for each in mine}
            validation_values = self._judge(functions, solved.values)
        misfits = {k: self._faces[m].misfit(solved.values) for k, m in enumerate(meetings) if self.owns(m[1][0])}
        found = {each.patch.number: (f.coefficients, self._verdict(each)) for each, f in functions.items()}
        for theirs, their_misfits in communicator.gather((found, misfits)):
            found, misfits = found | theirs, misfits | their_misfits
        verdicts = {patch_law: found[patch_law.patch.number][1] for patch_law in patch_laws}
        return Approximation(
            patch_laws,
            [LocalFunction(patch_law.space.functions, found[patch_law.patch.number][0]) for patch_law in patch_laws],
            [tuple(patch_law.patch.faces) for patch_law in patch_laws],
            with_faces(self._subdomains, verdicts, [(beside, *misfits[k]) for k, (_, beside) in enumerate(meetings)]),
            solved.report,
            solved.unsolved,
            solved.amplification * is_unstable,
            np.sqrt(solved.amplification) * self._may_bend,
            frozenset(
                patch_law.patch for patch_law in patch_laws if is_unstable and misses_layer(self._subdomains, patch_law)
            ),
            validation_values,
        )

    def misfit(self, patch_laws: list[PatchLaw], functions: Sequence[LocalFunction]) -> float:
        """The norm of all residuals of these functions, for a line search."""
        given = {patch_law: Given(function) for patch_law, function in zip(patch_laws, functions, strict=True)}
        communicator, total = self._communicator, 0.0
        with communicator.together():
            for patch_law in patch_laws[communicator.rank :: communicator.size]:
                total += judge(self._subdomains, patch_law, given[patch_law].function, None)[0].residual
            for face, beside in meetings_of(patch_laws)[communicator.rank :: communicator.size]:
                points = face_collocation(face.facets, spaces_of(beside), to_validate=True)
                traces = [trace(self._subdomains, face, patch_law, given[patch_law], points) for patch_law in beside]
                rows = face_residuals(self._subdomains, face, list(beside), points, traces, in_energy=False)
                total += float(rows.constant @ rows.constant)
        return float(np.sqrt(sum(communicator.gather(total))))

    def _interior(self, patch_law: PatchLaw) -> Interior:
        interior = self._work[patch_law].interior
        assert interior is not None
        return interior

    def _build_interiors(self, patch_laws: list[PatchLaw]) -> None:
        self._work = {patch_law: self._work[patch_law] for patch_law in patch_laws if patch_law in self._work}
        if new := [patch_law for patch_law in patch_laws if patch_law not in self._work]:
            # Runs of about equal work, so that neighbours mostly share a rank.
            costs = (np.array([patch_law.space.functions.size for patch_law in new]) + OVERHEAD) ** 2.5
            owners = (np.cumsum(costs) - costs / 2) * self._communicator.size // costs.sum()
            self._work |= {patch_law: _Work(int(owner)) for patch_law, owner in zip(new, owners, strict=True)}
        mine = [patch_law for patch_law in new if self.owns(patch_law)]
        with self._communicator.together():
            for patch_law in mine:
                self._work[patch_law].interior = self._form.interior(patch_law)
        sizes = self._communicator.gather(
            {patch_law.patch.number: self._interior(patch_law).basis.size for patch_law in mine}
        )
        for patch_law in new:
            self._work[patch_law].size = sizes[self._work[patch_law].owner][patch_law.patch.number]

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
        self, patch_laws: list[PatchLaw], blocks: Mapping[Patch, tuple[int, int]]
    ) -> tuple[list[Rows], dict[Hashable, tuple[int, int]]]:
        """The rows of the sums over many patches, and the sizes and owners of their partial sums."""
        sums = means(patch_laws, self._floating) + stiff_balances(self._subdomains, patch_laws)
        terms = [term for total in sums for term, _ in total.terms]
        mine = {}
        with self._communicator.together():
            for k, term in enumerate(terms):
                if self.owns(term.patch_law):
                    known = self._work[term.patch_law].terms
                    if term not in known:
                        known[term] = term.rows(self._subdomains, self._interior(term.patch_law).basis)
                    mine[k] = known[term]
        rows = {terms[k]: part for ranks in self._communicator.gather(mine) for k, part in ranks.items()}
        links = [link for number, total in enumerate(sums) for link in total.chain(number, rows)]
        keys = {key: (self._subdomains.components, blocks[patch][1]) for _, key, patch in links if key is not None}
        return [link[0] for link in links], keys

    def _judge(
        self, functions: Mapping[PatchLaw, LocalFunction], unknowns: Mapping[Hashable, Floats]
    ) -> dict[PatchLaw, Floats]:
        """Renew the verdicts that no longer hold, and return those functions' values at their validation points."""
        values = {}
        for patch_law, function in functions.items():
            if not self._verdict_holds(patch_law, unknowns[patch_law.patch]):
                verdict, values[patch_law] = judge(
                    self._subdomains, patch_law, function, self.probe_cache.in_patch(patch_law.patch)
                )
                self._work[patch_law].judged = unknowns[patch_law.patch], verdict
        return values

    def _verdict(self, patch_law: PatchLaw) -> Verdict:
        judged = self._work[patch_law].judged
        assert judged is not None
        return judged[1]

    def _verdict_holds(self, patch_law: PatchLaw, unknowns: Floats) -> bool:
        """The free modes nearly solve the homogeneous equation, so a small change leaves the verdict as it was."""
        if (judged := self._work[patch_law].judged) is None or judged[1].missed:
            return False
        step, verdict = unknowns - judged[0], judged[1]
        change = self._interior(patch_law).rows.trial[patch_law.patch] @ step
        allowed = 0.01 * verdict.residual * (patch_law.diffusion + patch_law.transport) * patch_law.emphasis**2
        return bool(change @ change < allowed and np.linalg.norm(step) < 0.02 * self.share * np.linalg.norm(unknowns))

    def _coarse(self, patch_law: PatchLaw) -> Floats:
        """The modes with the most mass for their energy."""
        points = patch_law.space.validation_points
        operator = OperatorCoefficients.identity(len(points), patch_law.space.components).scaled(
            np.sqrt(points.weights)
        )
        values = self._interior(patch_law).basis.rows(points, operator)[..., :-1]
        values = values.reshape(-1, values.shape[-1])
        return np.linalg.eigh(values.T @ values)[1][
            :, -COARSE_MODES[points.base.shape[1]] * patch_law.space.components :
        ]
