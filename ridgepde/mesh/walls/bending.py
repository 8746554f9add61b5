"""A domain's parts, with the cells bent onto its walls."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ridgepde.arrays import Ints
from ridgepde.mesh.build.building import Parts
from ridgepde.mesh.rows import find_rows
from ridgepde.mesh.walls.bulges import Bulges
from ridgepde.mesh.walls.sheets import Ridges
from ridgepde.mesh.walls.untangling import split_at_flat_ridges, untangled


def bent_parts(parts: Parts, bulges: Bulges, walls: Ints, smooth: Ridges, sliding: Ridges) -> tuple[Parts, Ints]:
    """The new parts, and the facets of the cells that could not bear all of their bulges, which are then changed.

    `walls` (n, d) are the sorted vertices of facets. They meet with no edge at the ridges `smooth`, of which the
    `sliding` lie within a plane and a tag.
    """
    mesh, regions, boundaries, warnings = parts
    is_bent = np.zeros(len(mesh.points), bool)
    for owners, _ in bulges.layers:
        is_bent[owners] = True
    pairs = smooth.pairs[is_bent[walls[smooth.pairs]].any(axis=(1, 2))]
    bulges.points, cells, parents = split_at_flat_ridges(mesh, find_rows(mesh.facets, walls)[pairs])
    bent, is_flattened = untangled(bulges, cells, walls, sliding)
    numbers = find_rows(bent.facets, mesh.facets)
    regions = tuple(replace(each, members=np.flatnonzero(np.isin(parents, each.members))) for each in regions)
    boundaries = tuple(replace(each, members=numbers[each.members]) for each in boundaries)
    return (bent, regions, boundaries, warnings), np.unique(bent.cell_facets[is_flattened])
