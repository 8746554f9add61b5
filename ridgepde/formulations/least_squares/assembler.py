"""From patches to a system. Patches and faces that did not change keep their work."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.approximation import Approximation
from ridgepde.formulations.least_squares.balances import BalanceTerm, conductor_sums, gauges, stiff_balances
from ridgepde.formulations.least_squares.faces import FaceBuilder, FaceRows, Meeting, meetings_of
from ridgepde.formulations.least_squares.functional import Interior, LeastSquares, face_residuals
from ridgepde.formulations.least_squares.indicators import local_indicator
from ridgepde.formulations.least_squares.patch_law import PatchLaw, spaces_of
from ridgepde.formulations.least_squares.rows import Rows
from ridgepde.formulations.least_squares.space import face_collocation
from ridgepde.formulations.least_squares.system import RowSystem
from ridgepde.formulations.least_squares.traces import Trace, trace
from ridgepde.law.free_parts import FreePart
from ridgepde.law.probes import ProbeCache
from ridgepde.law.subdomains import Subdomains
from ridgepde.linalg.options import SolverOptions
from ridgepde.parallel.communicator import Communicator
from ridgepde.spaces.condensation import Given
from ridgepde.spaces.local import LocalFunction

# A patch takes as long as if it had this many more functions.
OVERHEAD = 100.0


@dataclass(eq=False)
class _Work:
    owner: int
    size: int = 0
    interior: Interior | None = None  # on its owner
    terms: dict[BalanceTerm, Floats] = field(default_factory=dict)


class Assembler:
    def __init__(
        self,
        subdomains: Subdomains,
        options: SolverOptions,
        free: Sequence[FreePart],
        communicator: Communicator,
    ) -> None:
        self._subdomains, self._free = subdomains, free
        self._options, self._communicator = options, communicator
        self._form = LeastSquares()
        self.probe_cache = ProbeCache(subdomains)
        self._builder = FaceBuilder(subdomains, self.probe_cache)
        self._work: dict[PatchLaw, _Work] = {}
        self._faces: dict[Meeting, FaceRows] = {}

    def owns(self, patch_law: PatchLaw) -> bool:
        return self._work[patch_law].owner == self._communicator.rank

    def discretise(self, patch_laws: list[PatchLaw]) -> RowSystem:
        self._build_interiors(patch_laws)
        self._build_faces(meetings_of(patch_laws))
        interiors = {patch_law: self._interior(patch_law) for patch_law in patch_laws if self.owns(patch_law)}
        blocks: dict[Hashable, tuple[int, int]]
        blocks = {each.patch: (self._work[each].size, self._work[each].owner) for each in patch_laws}
        links, sums = self._sums(patch_laws, blocks)
        return RowSystem(patch_laws, interiors, self._faces, links, blocks | sums, self._options, self._communicator)

    def solve(self, patch_laws: list[PatchLaw], accuracy: float) -> Approximation:
        """Its system is left open."""
        return Approximation.of(self._subdomains, self.discretise(patch_laws), accuracy)

    def misfit(self, patch_laws: list[PatchLaw], functions: Sequence[LocalFunction]) -> float:
        """The norm of all residuals of these functions, for a line search."""
        given = {patch_law: Given(function) for patch_law, function in zip(patch_laws, functions, strict=True)}
        communicator, total = self._communicator, 0.0
        with communicator.together():
            for patch_law in patch_laws[communicator.rank :: communicator.size]:
                total += local_indicator(patch_law, given[patch_law].function).residual
            for face, beside in meetings_of(patch_laws)[communicator.rank :: communicator.size]:
                points = face_collocation(face.facets, spaces_of(beside), to_validate=True)
                traces = [trace(self._subdomains, face, patch_law, given[patch_law], points) for patch_law in beside]
                rows = face_residuals(self._subdomains, face, list(beside), points, traces, in_energy=False)
                total += float(rows.constant @ rows.constant)
            sums = gauges(patch_laws, self._free) + conductor_sums(self._subdomains, patch_laws)
            for each in sums[communicator.rank :: communicator.size]:
                gap = sum(sign * term.rows(self._subdomains, given[term.patch_law]) for term, sign in each.terms)
                total += (
                    float(np.square(each.weight * (gap + each.constant)).sum()) / each.terms[0][0].patch_law.diffusion
                )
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
        self, patch_laws: list[PatchLaw], blocks: Mapping[Hashable, tuple[int, int]]
    ) -> tuple[list[Rows], dict[Hashable, tuple[int, int]]]:
        """The rows of the sums over many patches, and the sizes and owners of their partial sums."""
        sums = gauges(patch_laws, self._free) + conductor_sums(self._subdomains, patch_laws)
        sums += stiff_balances(self._subdomains, patch_laws)
        terms = list(dict.fromkeys(term for total in sums for term, _ in total.terms))
        mine = {}
        with self._communicator.together():
            for k, term in enumerate(terms):
                if self.owns(term.patch_law):
                    known = self._work[term.patch_law].terms
                    if term not in known:
                        known[term] = term.rows(self._subdomains, self._interior(term.patch_law).basis)
                    mine[k] = known[term]
        found = {terms[k]: part for ranks in self._communicator.gather(mine) for k, part in ranks.items()}
        links = [link for number, total in enumerate(sums) for link in total.chain(number, found)]
        keys = {key: (rows.trial[key].shape[1], blocks[patch][1]) for rows, key, patch in links if key is not None}
        return [link[0] for link in links], keys
