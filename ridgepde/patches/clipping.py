"""Compiled loops that clip cells and facets by planes.

A plane is a row (normal, offset, snap), which keeps normal·x ≤ offset; a vertex within `snap` of it lies on it.
In 2D a polygon is a segment. Numba's cache does not follow calls between files, so these call only each other.
"""

from __future__ import annotations

import numpy as np
from numba import njit

from ridgepde.arrays import Floats, Ints, Mask

BELOW, ABOVE, IN_PLANE = 0, 1, 2
# A patch with more flat sides than this is not worth treating as a convex one.
MOST_SIDES = 26


@njit(cache=True)
def _height(x: Floats, row: int, plane: Floats) -> float:
    d = len(plane) - 2
    height = -plane[d]
    for a in range(d):
        height += x[row, a] * plane[a]
    return 0.0 if abs(height) <= plane[d + 1] else height


@njit(cache=True)
def _clip(polygon: Floats, count: int, plane: Floats, sign: float, work: Floats) -> int:
    """Keep the part of polygon[:count] where sign × height ≤ 0, in place, and return its number of vertices."""
    d = polygon.shape[1]
    lowest, highest = 0.0, 0.0
    for i in range(count):
        work[i, d] = sign * _height(polygon, i, plane)
        lowest, highest = min(lowest, work[i, d]), max(highest, work[i, d])
    if highest == 0:
        return count
    if lowest == 0:
        return 0
    kept = 0
    for i in range(count):
        j = (i + 1) % count
        here, there = work[i, d], work[j, d]
        if here <= 0:
            for a in range(d):
                work[kept, a] = polygon[i, a]
            kept += 1
        if (here < 0 < there or there < 0 < here) and (d == 3 or i == 0):
            # From the nearer end, so that a crossing beside a vertex keeps its digits.
            near, far = (i, j) if abs(here) < abs(there) else (j, i)
            share = work[near, d] / (work[near, d] - work[far, d])
            for a in range(d):
                work[kept, a] = polygon[near, a] + share * (polygon[far, a] - polygon[near, a])
            kept += 1
    for i in range(kept):
        for a in range(d):
            polygon[i, a] = work[i, a]
    return kept


@njit(cache=True)
def _clip_all(polygon: Floats, count: int, planes: Floats, work: Floats) -> int:
    for k in range(len(planes)):
        count = _clip(polygon, count, planes[k], 1.0, work)
    return count


@njit(cache=True)
def _fan(polygon: Floats, count: int, out: Floats, filled: int) -> int:
    """Append the polygon's triangles, or the segment, to `out`."""
    d = polygon.shape[1]
    for i in range(count - d + 1):
        for a in range(d):
            out[filled, 0, a] = polygon[0, a]
            for j in range(1, d):
                out[filled, j, a] = polygon[i + j, a]
        filled += 1
    return filled


@njit(cache=True)
def _measure(x: Floats, first: int, second: int) -> float:
    """Of the triangle of rows 0, `first` and `second`; in 2D, of the segment of the first two."""
    if x.shape[1] == 2:
        return np.hypot(x[first, 0] - x[0, 0], x[first, 1] - x[0, 1])
    total = 0.0
    for a in range(3):
        b = (a + 1) % 3
        total += (
            (x[first, a] - x[0, a]) * (x[second, b] - x[0, b]) - (x[first, b] - x[0, b]) * (x[second, a] - x[0, a])
        ) ** 2
    return np.sqrt(total) / 2


@njit(cache=True)
def areas_of(vertices: Floats) -> Floats:
    """Of facets (n, d, d)."""
    areas = np.empty(len(vertices))
    for k in range(len(vertices)):
        areas[k] = _measure(vertices[k], 1, vertices.shape[1] - 1)
    return areas


@njit(cache=True)
def mapped_area(areas: Floats, normals: Floats, edges: Floats) -> float:
    """That of facets in the reference coordinates of a box with these edges, times the box's volume."""
    total = 0.0
    for k in range(len(areas)):
        squares = 0.0
        for edge in edges:
            along = 0.0
            for a in range(len(edge)):
                along += edge[a] * normals[k, a]
            squares += along**2
        total += areas[k] * np.sqrt(squares)
    return total


@njit(cache=True)
def _facet(points: Floats, cell: Ints, opposite: int, polygon: Floats) -> int:
    d = points.shape[1]
    for i in range(d):
        for a in range(d):
            polygon[i, a] = points[cell[i + (i >= opposite)], a]
    return d


@njit(cache=True)
def _section(points: Floats, cell: Ints, plane: Floats, polygon: Floats) -> int:
    """The polygon in which a plane crosses a cell."""
    d, count = points.shape[1], 0
    for i in range(d + 1):
        here = _height(points, cell[i], plane)
        if here == 0:
            for a in range(d):
                polygon[count, a] = points[cell[i], a]
            count += 1
        for j in range(i + 1, d + 1):
            there = _height(points, cell[j], plane)
            if here < 0 < there or there < 0 < here:
                for a in range(d):
                    start = points[cell[i], a]
                    polygon[count, a] = start + here / (here - there) * (points[cell[j], a] - start)
                count += 1
    if count == 4:
        for a in range(d):
            polygon[2, a], polygon[3, a] = polygon[3, a], polygon[2, a]
    return count


@njit(cache=True)
def _reach(points: Floats, cell: Ints, plane: Floats) -> tuple[bool, bool]:
    """Whether a cell has a vertex below the plane, and one above."""
    below = above = False
    for vertex in cell:
        height = _height(points, vertex, plane)
        below, above = below or height < 0, above or height > 0
    return below, above


@njit(cache=True)
def _is_whole(points: Floats, cell: Ints, planes: Floats) -> bool:
    is_whole = True
    for k in range(len(planes)):
        is_whole = is_whole and not _reach(points, cell, planes[k])[1]
    return is_whole


@njit(cache=True)
def _root(parents: Ints, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@njit(cache=True)
def split_facets(vertices: Floats, plane: Floats) -> tuple[Floats, Ints, Ints]:
    """Pieces of the facets (n, d, d) that each lie on one side: their vertices, parents and sides."""
    d, filled = vertices.shape[1], 0
    out = np.empty((3 * len(vertices), d, d))
    parents, sides = np.empty(len(out), np.int64), np.empty(len(out), np.int64)
    polygon, work = np.empty((5, d)), np.empty((5, d + 1))
    for k in range(len(vertices)):
        is_in_plane = True
        for i in range(d):
            is_in_plane = is_in_plane and _height(vertices[k], i, plane) == 0
        for side in range(1 if is_in_plane else 2):
            for i in range(d):
                for a in range(d):
                    polygon[i, a] = vertices[k, i, a]
            end = _fan(polygon, _clip(polygon, d, plane, 1.0 - 2 * side, work), out, filled)
            for row in range(filled, end):
                parents[row], sides[row] = k, IN_PLANE if is_in_plane else side
            filled = end
    return out[:filled], parents[:filled], sides[:filled]


@njit(cache=True)
def split_cells(
    points: Floats, cells: Ints, neighbours: Ints, members: Ints, slots: Ints, planes: Floats, plane: Floats
) -> tuple[Ints, Floats, Ints]:
    """Cut the `members` of the cells, within `planes`, by one more plane.

    Returns the connected part (m, 2) of each member's piece below and above, or -1; the section (n, d, d); and the
    cells (n, 2) below and above it. `neighbours` are -1 across walls. `slots` maps cells to members, or to -1.
    """
    d, size = points.shape[1], len(members)
    polygon, half = np.empty((len(planes) + 6, d)), np.empty((len(planes) + 6, d))
    work = np.empty((len(planes) + 6, d + 1))
    room = 0
    for cell in members:
        touches = False
        for vertex in cells[cell]:
            touches = touches or _height(points, vertex, plane) >= 0
        room += (touches and _reach(points, cells[cell], plane)[0]) * (len(planes) + 2)
    section, beside, filled = np.empty((room, d, d)), np.empty((room, 2), np.int64), 0
    parents, is_alive = np.arange(2 * size), np.zeros(2 * size, np.bool_)
    for i in range(size):
        cell = cells[members[i]]
        below, above = _reach(points, cell, plane)
        is_whole = _is_whole(points, cell, planes)
        if below and above:
            count = _clip_all(polygon, _section(points, cell, plane, polygon), planes, work)
            end = _fan(polygon, count, section, filled)
            for row in range(filled, end):
                beside[row, 0] = beside[row, 1] = members[i]
                is_alive[2 * i] = is_alive[2 * i + 1] = True
            filled = end
        for opposite in range(d + 1):
            other = neighbours[members[i], opposite]
            if other < members[i] or slots[other] < 0:
                continue
            j, count = slots[other], _facet(points, cell, opposite, polygon)
            if not is_whole:
                count = _clip_all(polygon, count, planes, work)
            is_in_plane = count > 0
            for k in range(count):
                is_in_plane = is_in_plane and _height(polygon, k, plane) == 0
            if is_in_plane:
                mine = int(_height(points, cell[opposite], plane) > 0)
                end = _fan(polygon, count, section, filled) if filled + count <= room + d - 1 else filled
                for row in range(filled, end):
                    beside[row, mine], beside[row, 1 - mine] = members[i], other
                    is_alive[2 * i + mine] = is_alive[2 * j + 1 - mine] = True
                filled = end
                continue
            for side in range(2):
                for k in range(count):
                    for a in range(d):
                        half[k, a] = polygon[k, a]
                if _clip(half, count, plane, 1.0 - 2 * side, work):
                    is_alive[2 * i + side] = is_alive[2 * j + side] = True
                    parents[_root(parents, 2 * i + side)] = _root(parents, 2 * j + side)
    labels, numbers, used = np.empty(2 * size, np.int64), np.full(2 * size, -1), 0
    for node in range(2 * size):
        root = _root(parents, node)
        if is_alive[node] and numbers[root] < 0:
            numbers[root], used = used, used + 1
        labels[node] = numbers[root]
    return labels.reshape(size, 2), section[:filled], beside[:filled]


@njit(cache=True)
def _cone(apex: Floats, triangles: Floats, count: int, out: Floats, filled: int, least: float) -> int:
    """Append the simplices between a point and facets, leaving out flat ones. Past the end of `out`, only count."""
    d = len(apex)
    edges = np.zeros((3, 3))
    edges[2, 2] = 1
    for k in range(count):
        for i in range(d):
            for a in range(d):
                edges[i, a] = triangles[k, i, a] - apex[a]
        volume = 0.0
        for a in range(3):
            b, c = (a + 1) % 3, (a + 2) % 3
            volume += edges[0, a] * (edges[1, b] * edges[2, c] - edges[1, c] * edges[2, b])
        if abs(volume) <= least * _measure(triangles[k], 1, d - 1):
            continue
        if filled < len(out):
            for a in range(d):
                out[filled, d, a] = apex[a]
                for i in range(d):
                    out[filled, i, a] = triangles[k, i, a]
        filled += 1
    return filled


@njit(cache=True)
def cone(facets: Floats, rounding: float) -> Floats:
    """Simplices that fill the convex set with these facets."""
    out = np.empty((len(facets), facets.shape[1] + 1, facets.shape[1]))
    return out[: _cone(facets[0, 0], facets, len(facets), out, 0, rounding)]


@njit(cache=True)
def fill(points: Floats, cells: Ints, members: Ints, planes: Floats, rounding: float, out: Floats, owners: Ints) -> int:
    """Write simplices that fill the members within the planes, and their cells. Returns how many there are in all."""
    d, filled = points.shape[1], 0
    polygon, work = np.empty((len(planes) + 6, d)), np.empty((len(planes) + 6, d + 1))
    rim = np.empty(((len(planes) + 4) ** 2, d, d))
    for member in members:
        cell, count = cells[member], 0
        for opposite in range(d + 1):
            size = _clip_all(polygon, _facet(points, cell, opposite, polygon), planes, work)
            count = _fan(polygon, size, rim, count)
        for k in range(len(planes)):
            below, above = _reach(points, cell, planes[k])
            if below and above:
                size = _clip_all(polygon, _section(points, cell, planes[k], polygon), planes, work)
                count = _fan(polygon, size, rim, count)
        end = _cone(rim[0, 0], rim, count, out, filled, rounding)
        for row in range(filled, min(end, len(owners))):
            owners[row] = member
        filled = end
    return filled


@njit(cache=True)
def sides_within(sides: Floats, planes: Floats, centre: Floats, radius: float) -> tuple[Floats, Ints]:
    """The part of each plane in `sides` that lies within `planes` and near `centre`: facets, and the side of each."""
    d, filled, room = len(centre), 0, len(planes) + 6
    out, which = np.empty((len(sides) * room, d, d)), np.empty(len(sides) * room, np.int64)
    polygon, work, tangents = np.empty((room, d)), np.empty((room, d + 1)), np.zeros((2, d))
    for k in range(len(sides)):
        n, height, least = sides[k], -sides[k, d], 0
        for a in range(d):
            height += n[a] * centre[a]
            least = a if abs(n[a]) < abs(n[least]) else least
        for a in range(d):
            tangents[0, a] = ((a == least) - n[least] * n[a]) / np.sqrt(1 - n[least] ** 2)
        for a in range(3 if d == 3 else 0):
            tangents[1, a] = n[(a + 1) % 3] * tangents[0, (a + 2) % 3] - n[(a + 2) % 3] * tangents[0, (a + 1) % 3]
        for i in range(2 * d - 2):
            along, across = 1.0 if i in (1, 2) else -1.0, 1.0 if i > 1 else -1.0
            for a in range(d):
                polygon[i, a] = centre[a] - height * n[a] + radius * (along * tangents[0, a] + across * tangents[1, a])
        end = _fan(polygon, _clip_all(polygon, 2 * d - 2, planes, work), out, filled)
        for row in range(filled, end):
            which[row] = k
        filled = end
    return out[:filled], which[:filled]


@njit(cache=True)
def planes_of(vertices: Floats, normals: Floats, order: Ints, snap: float) -> tuple[Floats, Ints]:
    """The distinct planes of facets, taken in this order, and the plane of each; none if there are too many."""
    d, used = normals.shape[1], 0
    planes, which = np.empty((MOST_SIDES, d + 2)), np.full(len(normals), -1)
    for k in order:
        for known in range(used):
            cosine, is_on = 0.0, True
            for a in range(d):
                cosine += planes[known, a] * normals[k, a]
                is_on = is_on and _height(vertices[k], a, planes[known]) == 0
            if is_on and cosine > 0.999:
                which[k] = known
                break
        if which[k] < 0:
            if used == MOST_SIDES:
                return planes[:0], which
            planes[used, d], planes[used, d + 1] = 0.0, snap
            for a in range(d):
                planes[used, a] = normals[k, a]
                planes[used, d] += normals[k, a] * vertices[k, 0, a]
            which[k], used = used, used + 1
    return planes[:used], which


@njit(cache=True)
def clip_segments(segments: Floats, planes: Floats) -> tuple[Floats, Mask]:
    """The part of each segment (n, 2, d) within the planes, and whether it has one. A point counts if it is within."""
    d = segments.shape[2]
    out, is_kept = segments.copy(), np.ones(len(segments), np.bool_)
    for k in range(len(out)):
        for plane in planes:
            start, end = _height(out[k], 0, plane), _height(out[k], 1, plane)
            if max(start, end) > 0 and min(start, end) >= 0:
                is_kept[k] = False
                break
            if max(start, end) > 0:
                for a in range(d):
                    out[k, int(end > 0), a] = out[k, 0, a] + start / (start - end) * (out[k, 1, a] - out[k, 0, a])
    return out, is_kept
