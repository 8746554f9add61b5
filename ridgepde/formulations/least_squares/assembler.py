"""From patches to a system. Patches and faces that did not change keep their work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.formulations.least_squares.approximation import Approximation
from ridgepde.formulations.least_squares.balances import BalanceTerm, conductor_sums, gauges, stiff_balances
from ridgepde.formulations.least_squares.faces import (
    FaceBuilder,
    FaceRows,
    Meeting,
    Validation,
    given_residual,
    meetings_of,
)
from ridgepde.formulations.least_squares.functional import Interior, LeastSquares
from ridgepde.formulations.least_squares.indicators import local_indicators
from ridgepde.formulations.least_squares.owners import shared_out
from ridgepde.formulations.least_squares.patch_law import PatchLaw, spaces_of
from ridgepde.formulations.least_squares.rows import Rows, couplings
from ridgepde.formulations.least_squares.space import CollocationSpace, face_collocation
from ridgepde.formulations.least_squares.system import RowSystem
from ridgepde.formulations.least_squares.traces import Trace
from ridgepde.law.free_parts import FreePart
from ridgepde.law.probes import ProbeCache
from ridgepde.law.subdomains import Subdomains
from ridgepde.linalg.options import SolverOptions
from ridgepde.parallel.communicator import Communicator
from ridgepde.patches.simplicial.patch import Patch
from ridgepde.spaces.condensation import Given
from ridgepde.spaces.copies import batches
from ridgepde.spaces.local import LocalFunction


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
        self._owners: dict[CollocationSpace, int] = {}
        # Of this rank's patches and their faces.
        self._interiors: dict[PatchLaw, Interior] = {}
        self._faces: dict[Meeting, tuple[FaceRows, int]] = {}
        self._terms: dict[BalanceTerm, Floats] = {}

    def solve(self, patch_laws: list[PatchLaw], accuracy: float) -> Approximation:
        """Its system is left open."""
        communicator, meetings = self._communicator, meetings_of(patch_laws)
        numbers = {patch_law.patch: k for k, patch_law in enumerate(patch_laws)}
        owners = self._share_out(patch_laws, meetings, numbers)
        self._build_interiors([each for each in patch_laws if self._owns(each)])
        self._build_faces(meetings)
        interiors = {numbers[patch_law.patch]: interior for patch_law, interior in self._interiors.items()}
        sizes = np.zeros(len(patch_laws), int)
        for theirs in communicator.gather({k: interior.batch.basis.size for k, interior in interiors.items()}):
            sizes[list(theirs)] = list(theirs.values())
        faces = [(m, *self._faces[m], [numbers[side] for side in m[0].sides]) for m in meetings if m in self._faces]
        links, sums = self._sums(patch_laws, numbers, owners)
        members = [(interior.batch.rows, interior.copy, [k]) for k, interior in interiors.items()]
        members += [(rows.fitted, copy, sides) for _, rows, copy, sides in faces]
        sizes, owners = np.concatenate([[sizes, owners], sums], axis=1)
        system = RowSystem(
            patch_laws, interiors, couplings(members + links), sizes, owners, self._options, communicator
        )
        validation = Validation(self._subdomains, [face for face in faces if face[3][0] in interiors])
        return Approximation.of(self._subdomains, system, validation, accuracy)

    def misfit(self, patch_laws: list[PatchLaw], functions: Sequence[LocalFunction]) -> float:
        """The norm of all residuals of these functions, for a line search."""
        given = {patch_law: Given(function) for patch_law, function in zip(patch_laws, functions, strict=True)}
        communicator, total = self._communicator, 0.0
        with communicator.together():
            for patch_law in patch_laws[communicator.rank :: communicator.size]:
                total += local_indicators([patch_law], given[patch_law].function.coefficients[None])[0].residual
            for face, beside in meetings_of(patch_laws)[communicator.rank :: communicator.size]:
                points = face_collocation(face.facets, spaces_of(beside), to_validate=True)
                functions = [given[side].function for side in beside]
                total += float(np.square(given_residual(self._subdomains, (face, beside), functions, points)).sum())
            sums = gauges(patch_laws, self._free) + conductor_sums(self._subdomains, patch_laws)
            for each in sums[communicator.rank :: communicator.size]:
                gap = sum(sign * term.rows(self._subdomains, given[term.patch_law]) for term, sign in each.terms)
                total += (
                    float(np.square(each.weight * (gap + each.constant)).sum()) / each.terms[0][0].patch_law.diffusion
                )
        return float(np.sqrt(sum(communicator.gather(total))))

    def _owns(self, patch_law: PatchLaw) -> bool:
        return self._owners[patch_law.space] == self._communicator.rank

    def _share_out(self, patch_laws: list[PatchLaw], meetings: list[Meeting], numbers: dict[Patch, int]) -> Ints:
        """The owner of each patch. One that moves is built again, and so are its faces."""
        communicator, spaces = self._communicator, spaces_of(patch_laws)
        owners = before = np.array([self._owners.get(space, -1) for space in spaces])
        if communicator.size == 1:
            owners = np.zeros(len(spaces), int)
        else:
            if communicator.is_root:  # alone, so that rounding cannot make the ranks disagree
                edges = [[numbers[side] for side in face.sides] for face, beside in meetings if len(beside) == 2]
                functions = np.array([space.functions.size for space in spaces])
                owners = shared_out(functions, np.array(edges, int).reshape(-1, 2), before, communicator.size)
            owners = communicator.gather(owners if communicator.is_root else owners[:0])[0]
            moved = {patch_laws[k] for k in np.flatnonzero(owners != before)}
            self._faces = {meeting: rows for meeting, rows in self._faces.items() if moved.isdisjoint(meeting[1])}
        self._owners = dict(zip(spaces, owners.tolist(), strict=True))
        return owners

    def _build_interiors(self, mine: list[PatchLaw]) -> None:
        self._interiors = found = {each: self._interiors[each] for each in mine if each in self._interiors}
        with self._communicator.together():
            for batch in batches([each for each in mine if each not in found], lambda patch_law: patch_law.batch):
                found.update(zip(batch, self._form.interiors(batch), strict=True))
        self._interiors = {patch_law: found[patch_law] for patch_law in mine}

    def _build_faces(self, meetings: list[Meeting]) -> None:
        """Each rank ends with the rows of the faces of its own patches."""
        communicator, interiors = self._communicator, self._interiors
        mine = [(k, meeting) for k, meeting in enumerate(meetings) if not interiors.keys().isdisjoint(meeting[1])]
        self._faces = {meeting: self._faces[meeting] for _, meeting in mine if meeting in self._faces}
        within, across = [], []
        for k, meeting in mine:
            if meeting not in self._faces:
                is_within = meeting[1][0] in interiors and meeting[1][-1] in interiors
                if is_within:
                    within.append(meeting)
                else:
                    across.append((k, meeting))
        outgoing: list[dict[int, Trace]] = [{} for _ in range(communicator.size)]
        with communicator.together():
            self._faces |= self._builder.whole(within, interiors)
            halves = []
            for k, (face, beside) in across:
                side = int(beside[1] in interiors)
                halves.append(self._builder.traced([(face, beside)], {side: [interiors[beside[side]]]}))
                outgoing[self._owners[beside[1 - side].space]][k] = halves[-1].sides[side]
        incoming = {k: side for part in communicator.exchange(outgoing) for k, side in part.items()}
        with communicator.together():
            for (k, meeting), half in zip(across, halves, strict=True):
                sides = {0: incoming[k], 1: incoming[k], **half.sides}
                self._faces[meeting] = self._builder.rows(meeting, replace(half, sides=sides)), 0

    def _sums(
        self, patch_laws: list[PatchLaw], numbers: dict[Patch, int], owners: Ints
    ) -> tuple[list[tuple[Rows, int, list[int]]], Ints]:
        """This rank's rows of the sums over many patches, and the sizes and owners (2, n) of all partial sums."""
        sums = gauges(patch_laws, self._free) + conductor_sums(self._subdomains, patch_laws)
        sums += stiff_balances(self._subdomains, patch_laws)
        terms = list(dict.fromkeys(term for total in sums for term, _ in total.terms))
        known, self._terms = self._terms, {}
        with self._communicator.together():
            for term in terms:
                if (interior := self._interiors.get(term.patch_law)) is not None:
                    self._terms[term] = known[term] if term in known else term.rows(self._subdomains, interior.basis)
        mine = {k: self._terms[term] for k, term in enumerate(terms) if term in self._terms}
        found = {terms[k]: part for ranks in self._communicator.gather(mine) for k, part in ranks.items()}
        links, partial = [], list[tuple[int, int]]()
        for total in sums:
            before: list[int] = []
            for patch, rows in total.chain(found):
                sides, ranks = [numbers[patch], *before], [owners[numbers[patch]], *(partial[-1][1] for _ in before)]
                if len(sides) < len(rows.widths):
                    before = [len(owners) + len(partial)]
                    sides += before
                    partial.append((rows.widths[-1], ranks[0]))
                if self._communicator.rank in ranks:
                    links.append((rows, 0, sides))
        return links, np.array(partial, int).reshape(-1, 2).T
