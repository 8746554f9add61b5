"""Families of parts in Gmsh's OpenCASCADE kernel, in millimetres and along the axes.

A family gives its faces roles, which either physics can use: `support` and perhaps `second` can be held, and `load`
can be loaded; no two of these touch. `notch` is a smooth wall away from any singular edge. The rest is `skin`.
"""

from dataclasses import dataclass, field

import gmsh
import numpy as np

occ = gmsh.model.occ
SLACK = 1e-6


@dataclass
class Shape:
    """A face or a solid takes the first name whose test holds at all of its nodes (n, 3)."""

    tags: dict
    regions: dict = field(default_factory=dict)
    is_round: bool = False


class Sketch:
    """Solids with a profile in x and y. In 2D they are that profile."""

    def __init__(self, rng, dimension):
        self.rng, self.dimension, self.between = rng, dimension, rng.uniform

    def count(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def chance(self, probability):
        return self.rng.random() < probability

    def box(self, x, y, z):
        if self.dimension == 2:
            return [(2, occ.addRectangle(x[0], y[0], 0, x[1] - x[0], y[1] - y[0]))]
        return [(3, occ.addBox(x[0], y[0], z[0], x[1] - x[0], y[1] - y[0], z[1] - z[0]))]

    def rod(self, x, y, z, radius):
        if self.dimension == 2:
            return [(2, occ.addDisk(x, y, 0, radius, radius))]
        return [(3, occ.addCylinder(x, y, z[0], 0, 0, z[1] - z[0], radius))]


def fuse(body, others):
    return occ.fuse(body, others)[0]


def cut(body, others):
    return occ.cut(body, others)[0]


def plane(axis, position):
    return lambda p: abs(p[:, axis] - position) < SLACK


def within(*ranges):
    lower, upper = np.transpose(ranges)
    return lambda p: ((p[:, : len(lower)] > lower - SLACK) & (p[:, : len(lower)] < upper + SLACK)).all(axis=1)


def around(centre, radius, axes=(0, 1), filled=False):
    def test(p):
        excess = np.linalg.norm(p[:, axes] - centre, axis=1) - radius
        return (excess if filled else abs(excess)) < SLACK

    return test


def pad(s, body, length, width):
    """Imprints a rectangle on the face z = 0."""
    x, y = ((size * s.between(0.15, 0.35), size * s.between(0.6, 0.85)) for size in (length, width))
    occ.fragment(body, [(2, occ.addRectangle(x[0], y[0], 0, x[1] - x[0], y[1] - y[0]))])
    return within(x, y, (0, 0))


def holes(s):
    length, width, depth, count = s.between(80, 140), s.between(30, 55), (0, s.between(3, 10)), s.count(1, 3)
    pitch = length / (count + 1)
    centres = [(pitch * (k + s.between(0.9, 1.1)), width * s.between(0.4, 0.6)) for k in range(count)]
    radii = min(pitch, width) * s.between(0.14, 0.27, count)
    drills = [solid for centre, radius in zip(centres, radii, strict=True) for solid in s.rod(*centre, depth, radius)]
    cut(s.box((0, length), (0, width), depth), drills)
    tags = {"support": plane(0, 0), "load": plane(0, length), "notch": around(centres[-1], radii[-1])}
    if count == 3:
        tags["second"] = around(centres[0], radii[0])
    return Shape(tags, is_round=True)


def bosses(s):
    length, width, wall, count = s.between(70, 110), s.between(35, 55), s.between(3, 8), s.count(1, 2)
    body = s.box((0, length), (0, width), (0, wall))
    for k in range(count):
        centre = length * (k + s.between(0.42, 0.58)) / count, width * s.between(0.42, 0.58)
        radius, top = s.between(7, 11), wall + s.between(5, 20)
        body = fuse(body, s.rod(*centre, (0, top), radius))
        if s.chance(0.6):
            body = cut(body, s.rod(*centre, (0, top), radius * s.between(0.45, 0.65)))
    return Shape({"support": plane(0, 0), "second": plane(0, length), "load": plane(2, top)}, is_round=True)


def ribs(s):
    length, width, wall, rib = s.between(70, 130), s.between(35, 60), s.between(2, 5), s.between(2, 4)
    height, along, across = wall + s.between(6, 16), s.count(1, 2), s.count(0, 2)
    solids = []
    for y in width * (np.arange(along) + s.between(0.35, 0.55)) / along:
        solids += s.box((0, length), (y, y + rib), (0, height))
    for x in length * (np.arange(across) + s.between(0.4, 0.6)) / max(across, 1):
        solids += s.box((x, x + rib), (0, width), (0, wall + 0.6 * (height - wall)))
    body = fuse(s.box((0, length), (0, width), (0, wall)), solids)
    if s.chance(0.5):
        return Shape({"support": plane(0, 0), "load": plane(0, length)})
    return Shape({"support": plane(0, 0), "second": plane(0, length), "load": pad(s, body, length, width)})


def fins(s):
    count, fin, gap, base = s.count(3, 7), s.between(1, 3), s.between(4, 9), s.between(3, 7)
    length, top, depth = count * (fin + gap) + gap, base + s.between(12, 35), (0, s.between(20, 50))
    starts = gap + (fin + gap) * np.arange(count)
    blades = [solid for x in starts for solid in s.box((x, x + fin), (0, top), depth)]
    fuse(s.box((0, length), (0, base), depth), blades)
    if s.chance(0.5):
        return Shape({"support": plane(0, 0), "second": plane(0, length), "load": plane(1, top)})
    return Shape({"support": within((0, starts[1] + fin), (top, top)), "load": plane(1, 0)})


def pins(s):
    rows, columns, pitch, base, is_round = s.count(2, 3), 2, s.between(12, 18), s.between(3, 6), s.chance(0.5)
    length, width, height, half = rows * pitch, columns * pitch, (0, base + s.between(8, 22)), s.between(2, 3.5)
    solids = []
    for x, y in pitch * (np.array(list(np.ndindex(rows, columns))) + 0.5):
        solids += s.rod(x, y, height, half) if is_round else s.box((x - half, x + half), (y - half, y + half), height)
    body = fuse(s.box((0, length), (0, width), (0, base)), solids)
    if s.chance(0.5):
        return Shape({"support": plane(2, 0), "load": plane(2, height[1])}, is_round=is_round)
    tags = {"support": plane(0, 0), "second": plane(0, length), "load": pad(s, body, length, width)}
    return Shape(tags, is_round=is_round)


def channel(s):
    """A U, an L or a closed section."""
    length, width, height, wall = s.between(70, 160), s.between(20, 40), s.between(15, 35), s.between(1.2, 3)
    right, top = [(width - wall, height), (width, height), (width - wall, height - wall)][s.count(0, 2)]
    cut(s.box((0, width), (0, height), (0, length)), s.box((wall, right), (wall, top), (0, length)))
    return Shape({"support": plane(2, 0), "load": plane(2, length)})


def housing(s):
    """An open box, perhaps with a window."""
    length, width, height, wall = s.between(45, 80), s.between(30, 50), s.between(15, 30), s.between(1.5, 3)
    hollow = s.box((wall, length - wall), (wall, width - wall), (wall, height))
    if s.chance(0.5):
        hollow += s.box((0.3 * length, 0.6 * length), (0, wall), (0.35 * height, 0.7 * height))
    body = cut(s.box((0, length), (0, width), (0, height)), hollow)
    return Shape({"support": plane(2, height), "load": pad(s, body, length, width)})


def tube(s):
    """Perhaps with a flange."""
    length, radius, wall = s.between(40, 100), s.between(10, 20), s.between(1.5, 4)
    body = s.rod(0, 0, (0, length), radius)
    if s.chance(0.5):
        body = fuse(body, s.rod(0, 0, (0, s.between(3, 7)), radius + s.between(6, 12)))
    cut(body, s.rod(0, 0, (0, length), radius - wall))
    return Shape({"support": plane(2, 0), "load": plane(2, length)}, is_round=True)


def bracket(s):
    """An angle with a fillet, held by its upper end or in two bolt holes."""
    length, height, wall, radius = s.between(45, 80), s.between(48, 70), s.between(5, 9), s.between(5, 10)
    depth, centre = (0, s.between(20, 36)), wall + radius
    body = s.box((0, length), (0, height), depth)
    body = cut(body, s.box((centre, length), (wall, height), depth) + s.box((wall, length), (centre, height), depth))
    body = cut(body, s.rod(centre, centre, depth, radius))
    tags = {"support": plane(1, height), "load": plane(0, length), "notch": around((centre, centre), radius)}
    if s.dimension == 3 and s.chance(0.6):
        bore = s.between(3, 4)
        for name, y in [("support", height - 8), ("second", height - 22)]:
            z = depth[1] * s.between(0.35, 0.65)
            body = cut(body, [(3, occ.addCylinder(0, y, z, wall, 0, 0, bore))])
            tags[name] = around((y, z), bore, axes=(1, 2))
    return Shape(tags, is_round=True)


def layers(s):
    """Bonded layers, flush or each smaller than the one beneath."""
    length, width, step = s.between(40, 90), s.between(20, 40), s.between(0.06, 0.14) * s.chance(0.6)
    heights, solids, regions = np.cumsum([0, *s.between(1.5, 6, s.count(2, 3))]), [], {}
    for k in range(len(heights) - 1):
        x, z = ((k * step * size, (1 - k * step) * size) for size in (length, width))
        solids += s.box(x, heights[k : k + 2], z)
        regions[f"layer{k + 1}"] = within(x, heights[k : k + 2])
    occ.fragment(solids[:1], solids[1:])
    if not step:
        return Shape({"support": plane(0, 0), "load": plane(0, length)}, regions)
    return Shape({"support": plane(0, 0), "second": plane(0, length), "load": plane(1, heights[-1])}, regions)


def insert(s):
    """A plate with a plug or a bush of another material."""
    length, width, depth = s.between(60, 110), s.between(30, 50), (0, s.between(4, 10))
    centre, radius = (length * s.between(0.35, 0.65), width * s.between(0.45, 0.55)), width * s.between(0.2, 0.32)
    solids = occ.fragment(s.box((0, length), (0, width), depth), s.rod(*centre, depth, radius))[0]
    tags = {"support": plane(0, 0), "load": plane(0, length)}
    if s.chance(0.5):
        cut(solids, s.rod(*centre, depth, 0.6 * radius))
        tags = {"support": plane(0, 0), "second": plane(0, length), "load": around(centre, 0.6 * radius)}
    return Shape(tags, {"insert": around(centre, radius, filled=True)}, is_round=True)


FAMILIES = {
    2: [holes, fins, bracket, layers, insert],
    3: [holes, bosses, ribs, fins, pins, channel, housing, tube, bracket, layers, insert, bracket],
}
