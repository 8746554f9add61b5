"""A solution as plain arrays, which is all that pictures and VTU files need."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from math import prod

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.plotting.viewpoint import Viewpoint

# Where a triangle of an opened solid lies: on its surface, behind the cut or before it; or on the cut.
KEPT, REMOVED, SECTION = range(3)
# The arrays that have a row for each component of u. Any other is of its first field.
BY_COMPONENT = ("u", "gradient", "flux", "error")


@dataclass(frozen=True, eq=False)
class Peak:
    """A maximum of von Mises stress."""

    point: Floats
    value: float | None  # None where it is infinite
    bar: float | None = None
    name: str = ""  # of the report that read it
    is_overall: bool = False  # it is known that nothing in the domain is higher, not even at a singular point


@dataclass(frozen=True, eq=False)
class SampledField:
    """Values on small simplices that fill the domain. Neighbours need not share points, so jumps stay sharp.

    `point_data` has "u" (n,) or (n, c); "gradient", NaN where it is unbounded; "flux"; any "stress" and
    "von_mises"; and "error" when the exact solution is known. `cell_data` has "patch" and "material".
    A flow has "pressure" and "speed", and a nearly incompressible solid has "pressure".

    Those of a complex solution are complex, but for "von_mises".

    With a `viewpoint` it is an opened solid: triangles on the surface and the cut, whose "side" is in `cell_data`.
    """

    points: Floats  # (n, d)
    cells: Ints  # (m, d + 1)
    point_data: dict[str, Floats]
    cell_data: dict[str, Ints]
    # Segments (k, 2, d): of the boundary and the interfaces, and between patches.
    outline: Floats = field(default_factory=lambda: np.empty((0, 2, 2)))
    seams: Floats = field(default_factory=lambda: np.empty((0, 2, 2)))
    peaks: tuple[Peak, ...] = ()
    viewpoint: Viewpoint | None = None
    normals: Floats | None = None  # (n, 3), of an opened solid
    patches: int | None = None  # how many there are, if some may have no cell here
    # The names and shapes of the fields that "u" holds in turn, if it is all or part of a solution of several.
    parts: dict[str, tuple[int, ...]] = field(default_factory=dict)
    interior: SampledField | None = None  # for the streamlines in an opened solid: "u" on tetrahedra
    accuracy: float = 0.0  # the error of "u", over its own size

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    def split(self) -> list[SampledField]:
        """One for each of its `parts`, or else itself."""
        if len(self.parts) < 2:
            return [self]
        fields, start = [], 0
        for name, shape in self.parts.items():
            rows = slice(start, start + prod(shape))
            own = replace(self, point_data=self._data_of(rows, shape), parts={name: shape}, peaks=(), interior=None)
            if not start:
                inside = self.interior and replace(self.interior, point_data=self.interior._data_of(rows, shape))
                own = replace(own, peaks=self.peaks, interior=inside)
            fields.append(own)
            start = rows.stop
        return fields

    def _data_of(self, rows: slice, shape: tuple[int, ...]) -> dict[str, Floats]:
        data = {}
        for key, values in self.point_data.items():
            if key in BY_COMPONENT and values.ndim > 1:  # an opened solid has only the length of the whole gradient
                data[key] = values[:, rows].reshape(len(values), *shape, *values.shape[2:])
            elif key not in BY_COMPONENT and not rows.start:
                data[key] = values
        return data


@dataclass(frozen=True, eq=False)
class SampledModes:
    """Both fields have an array for each mode, and no other."""

    filled: SampledField
    surface: SampledField | None  # of a solid
    labels: list[str]
    is_displacement: bool
