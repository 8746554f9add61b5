"""The mismatches of a solution and its adjoints on a batch of faces, and their energies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from threading import Lock

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.estimation.galerkin.residuals import AdjointData, FaceSprings, Residuals, SpringTable
from ridgepde.formulations.galerkin.space import FaceSpace, Space
from ridgepde.parallel.sharing import batches_of
from ridgepde.quadrature import legendre

BATCH_ENTRIES = 50_000  # of the series of the patches that are differentiated at once


class Mismatches:
    def __init__(
        self, space: Space, both: Floats, data: Mapping[FaceSpace, AdjointData], levels: Mapping[FaceSpace, Floats]
    ) -> None:
        """`both` (functions, c, 2 × columns) has the columns of the space, and then those of one degree less."""
        self._space, self._both, self._data, self._levels = space, both, data, levels
        self._degree, self._lock = max(part.span.modes.series_degree for part in space.patches), Lock()

    def __call__(self, batch: Sequence[FaceSprings]) -> tuple[Ints, Residuals]:
        """Two rows for each face, and the patch of each row."""
        space, subdomains, (_, count, width) = self._space, self._space.subdomains, self._both.shape
        table = SpringTable(
            np.concatenate([each.table.rows for each in batch], 1), subdomains.roles, subdomains.mesh.dimension
        )
        rows = [
            (len(each.table.weights), len(sides), space.index[sides[0]], space.index[sides[-1]], each.is_of_series)
            for each in batch
            for sides in [each.face.face.sides]
        ]
        totals, sides, *numbers, is_of_series = np.array(rows).T
        starts, sums = np.cumsum(totals) - totals, np.zeros((2, count, width, len(table.weights)))
        if is_of_series.any():
            with self._lock:
                series, firsts, sizes = self._series
            is_flat = [each.face.face.is_flat for each in batch]
            for side, own in enumerate(numbers):
                runs = np.transpose([starts, totals, firsts[own], sizes[own], is_flat])[is_of_series * sides > side]
                arrays = (
                    table.local[side],
                    table.normals,
                    runs,
                    series,
                    legendre.powers(len(table.normals), self._degree),
                )
                legendre.add_traces(*arrays, 1.0 - 2 * side, sums.reshape(2, count * width, -1))
        by_point, unseen = sums.transpose(0, 3, 1, 2), {}
        for k, (each, start, (total, _, *beside, _)) in enumerate(zip(batch, starts.tolist(), rows, strict=True)):
            mine = by_point[:, start : start + total]
            if not each.is_of_series:
                unseen[k] = each.add_traces([self._terms(number) for number in beside], mine, self._data.get(each.face))
            each.add_data(mine, self._data.get(each.face), self._levels.get(each.face))
        result = table.energies(sums, np.transpose([starts, totals, sides]), subdomains.roles)
        for k, found in unseen.items():
            result.energies[2 * k : 2 * k + 2] += found.energies
            result.quadrature[2 * k : 2 * k + 2] = found.quadrature
        return np.transpose(numbers).ravel(), result

    def _terms(self, number: int) -> Floats:
        """A patch's series (terms, c × k)."""
        own = self._both[self._space.starts[number] : self._space.starts[number + 1]]
        basis = self._space.patches[number].basis
        return basis.span.in_terms(basis.transform @ own.reshape(len(own), -1))

    @cached_property
    def _series(self) -> tuple[Floats, Ints, Ints]:
        """Those (1 + d, c, k, terms) of the values and the fluxes in one array; each patch's start in it, and terms."""
        parts, (_, count, width), dimension = (
            self._space.patches,
            self._both.shape,
            self._space.subdomains.mesh.dimension,
        )
        sizes = np.array(
            [len(each.span.modes.series) * (each.law.is_self_adjoint and not each.span.corners) for each in parts]
        )
        firsts, rows, first = np.zeros(len(parts), int), (1 + dimension) * count * width, 0
        series = np.empty(rows * sizes.sum())
        for numbers in batches_of(
            np.flatnonzero(sizes).tolist(),
            lambda k: (parts[k].law, parts[k].span.modes),
            lambda k: BATCH_ENTRIES // (count * width * sizes[k]),
        ):
            form, degree, size = (
                parts[numbers[0]].law.form,
                parts[numbers[0]].span.modes.series_degree,
                sizes[numbers[0]],
            )
            assert form is not None
            firsts[numbers] = first + rows * size * np.arange(len(numbers))
            own = series[first : (first := first + rows * size * len(numbers))].reshape(
                len(numbers), 1 + dimension, -1, size
            )
            own[:, 0] = [self._terms(k).T for k in numbers]
            slopes = own[:, :1] @ legendre.derivatives(dimension, degree).swapaxes(1, 2)
            # By the flux's direction and component, and then the box's axis and the component of u.
            boxes = np.array([parts[k].patch.box.matrix for k in numbers])
            factors = boxes[:, None] @ form.principal[0, 1:, :, :, 1:].reshape(-1, count, dimension).swapaxes(1, 2)
            fluxes = own[:, 1:].reshape(len(numbers), dimension * count, -1)
            np.matmul(factors.reshape(*factors.shape[:2], -1), slopes.reshape(fluxes.shape), out=fluxes)
            fluxes[..., :: size * width // 2] += form.constant[0, 1:].reshape(-1, 1)
        return series, firsts, sizes
