"""Compiled loops that clip cells and facets by planes.

A plane is a row (normal, offset, snap), which keeps normal·x ≤ offset; a vertex within `snap` of it lies on it.
In 2D a polygon is a segment.
"""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.compiled import kernel

# A patch with more flat sides than this is not worth treating as a convex one.
MOST_SIDES = 26


@kernel("f2 i f1")
def _height(x: Floats, row: int, plane: Floats) -> float:
    d = len(plane) - 2
    height = -plane[d]
    for a in range(d):
        height += x[row, a] * plane[a]
    return 0.0 if abs(height) <= plane[d + 1] else height


@kernel("F2 i f1 f F2")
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


@kernel("F2 i f2 F2")
def _clip_all(polygon: Floats, count: int, planes: Floats, work: Floats) -> int:
    for k in range(len(planes)):
        count = _clip(polygon, count, planes[k], 1.0, work)
    return count


@kernel("F2 i F3 i")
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


@kernel("f2 i i")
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


@kernel("f3")
def areas_of(vertices: Floats) -> Floats:
    """Of facets (n, d, d)."""
    areas = np.empty(len(vertices))
    for k in range(len(vertices)):
        areas[k] = _measure(vertices[k], 1, vertices.shape[1] - 1)
    return areas


@kernel("f1 f2 f2")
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


@kernel("f3 f2 f1 f")
def lies_in_plane(nodes: Floats, normals: Floats, normal: Floats, slack: float) -> bool:
    """Whether facets with these nodes (n, m, d) all have this normal, and lie in one plane."""
    for k in range(len(nodes)):
        for node in range(nodes.shape[1]):
            height, turn = 0.0, 0.0
            for a in range(len(normal)):
                height += normal[a] * (nodes[k, node, a] - nodes[0, 0, a])
                turn = max(turn, abs(normals[k, a] - normal[a]))
            if abs(height) > slack or turn > 1e-12:
                return False
    return True


@kernel("f2 i1 i F2")
def _facet(points: Floats, cell: Ints, opposite: int, polygon: Floats) -> int:
    d = points.shape[1]
    for i in range(d):
        for a in range(d):
            polygon[i, a] = points[cell[i + (i >= opposite)], a]
    return d


@kernel("f2 i1 f1 F2")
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


@kernel("f2 i1 f1")
def _reach(points: Floats, cell: Ints, plane: Floats) -> tuple[bool, bool]:
    """Whether a cell has a vertex below the plane, and one above."""
    below = above = False
    for vertex in cell:
        height = _height(points, vertex, plane)
        below, above = below or height < 0, above or height > 0
    return below, above


@kernel("f2 i1 f2")
def _is_whole(points: Floats, cell: Ints, planes: Floats) -> bool:
    is_whole = True
    for k in range(len(planes)):
        is_whole = is_whole and not _reach(points, cell, planes[k])[1]
    return is_whole


@kernel("I1 i")
def _root(parents: Ints, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel("f3 f2 i2 i1 b2 f1 i1 i2 i f1")
def split_facets(
    vertices: Floats,
    normals: Floats,
    cells: Ints,
    ends: Ints,
    is_mine: Mask,
    plane: Floats,
    slots: Ints,
    labels: Ints,
    count: int,
    centre: Floats,
) -> tuple[Floats, Ints, Ints, Floats]:
    """Share the facets (n, d, d) of a patch's faces, which stop at `ends`, among its `count` parts.

    `is_mine` (faces, 2) marks the patch's own sides; `slots` and `labels` are as in `split_cells`. Returns pieces of
    the facets, their parents, and their keys: the digits, in base count + 1, of the face and of one more than the
    part on each side. Last come the volume and the surface (2, count) of each part.
    """
    d, filled, face = vertices.shape[1], 0, 0
    out, sizes = np.empty((3 * len(vertices), d, d)), np.zeros((2, count))
    parents, keys = np.empty(len(out), np.int64), np.empty(len(out), np.int64)
    polygon, work = np.empty((5, d)), np.empty((5, d + 1))
    for k in range(len(vertices)):
        while k >= ends[face]:
            face += 1
        is_in_plane, upward, depth = True, 0.0, 0.0
        for i in range(d):
            is_in_plane = is_in_plane and _height(vertices[k], i, plane) == 0
            upward += normals[k, i] * plane[i]
            depth += normals[k, i] * (vertices[k, 0, i] - centre[i]) / d
        for half in range(1 if is_in_plane else 2):
            for i in range(d):
                for a in range(d):
                    polygon[i, a] = vertices[k, i, a]
            key, is_lost = face, False
            for side in range(2):
                above = int((upward > 0) == (side == 1)) if is_in_plane else half
                row, part = max(slots[cells[k, side]], 0), -1
                if is_mine[face, side]:
                    # A sliver that rounding puts just past its cell's last piece belongs to that piece.
                    part = labels[row, above] if labels[row, above] >= 0 else labels[row, 1 - above]
                    is_lost = is_lost or part < 0
                key = key * (count + 1) + part + 1
            size = 0 if is_lost else _clip(polygon, d, plane, 1.0 - 2 * half, work)
            start, filled = filled, _fan(polygon, size, out, filled)
            for row in range(start, filled):
                area = _measure(out[row], 1, d - 1)
                parents[row], keys[row] = k, key if area > 0 else -1
                for side in range(2):
                    part = (key if side else key // (count + 1)) % (count + 1) - 1
                    if part >= 0:
                        sizes[0, part] += (1 - 2 * side) * area * depth
                        sizes[1, part] += area
    return out[:filled], parents[:filled], keys[:filled], sizes


@kernel("f2 i2 i2 i1 i1 f2 f1")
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


@kernel("f1 f3 i F3 i f")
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


@kernel("f3 f")
def cone(facets: Floats, rounding: float) -> Floats:
    """Simplices that fill the convex set with these facets."""
    out = np.empty((len(facets), facets.shape[1] + 1, facets.shape[1]))
    return out[: _cone(facets[0, 0], facets, len(facets), out, 0, rounding)]


@kernel("f2 i2 i1 f2 f F3 I1")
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


@kernel("f2 f2 f1 f")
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


@kernel("f3 f2 i1 f")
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


@kernel("f3 f2")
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
