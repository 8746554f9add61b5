"""Seeded eigenvalue problems whose spectra are known, for random_modes.py.

Each is drawn in coordinates X, Y, Z of order one, and then turned, scaled and shifted. Its truth is a closed form, a
published value, or that of separated variables, whose problems on a line are solved here by spectral elements.
"""

import itertools
from dataclasses import dataclass

import meshio
import numpy as np
from numpy.polynomial import legendre
from scipy import linalg, optimize, special
from scipy.spatial.transform import Rotation

import ridgepde as rp

DEGREE, ELEMENTS, TRUSTED = 18, 8, 28  # on a line: they give so many eigenvalues to rounding
# Trefethen and Betcke (2006), and Driscoll (1997).
LSHAPE = [9.6397238440219, 15.197251926454, 19.739208802179, 29.521481114145, 31.912635957138, 41.474509890215]
LSHAPE_OUTLINE = [[-1, -1], [0, -1], [0, 0], [1, 0], [1, 1], [-1, 1]]
DRUM = [2.5379439998, 3.65550971352, 5.17555935622, 6.53755744376, 7.24807786256]
DRUM_OUTLINE = [[-1, -1], [1, -1], [1, -3], [3, -1], [3, 1], [-1, 1], [-1, 3], [-3, 1]]


@dataclass
class Known:
    """`values` are the lowest of the spectrum, with none left out, before the units."""

    kind: type
    domain: rp.Domain
    keywords: dict
    values: np.ndarray
    digits: tuple = (2, 9)  # the range of the tolerance
    doubt: float = 1e-12  # of the values, relative
    most: int = 100  # the highest of them to ask for


class Units:
    """The random numbers of one problem, and its place and units."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.scale, self.stiffness, self.mass = (self.power(-6, 6) if self.chance(0.4) else 1.0 for _ in range(3))
        self.eigenvalue = self.stiffness / (self.mass * self.scale**2)

    def chance(self, share):
        return self.rng.random() < share

    def between(self, low, high):
        return float(self.rng.uniform(low, high))

    def power(self, low, high):
        return 10 ** self.between(low, high)

    def placed(self, points, may_turn=True):
        dimension = np.shape(points)[1]
        turns = self.rng.normal(size=3) * [dimension == 3, dimension == 3, 1] * (may_turn and self.chance(0.6))
        self.turn = Rotation.from_rotvec(turns).as_matrix()[:dimension, :dimension]
        origin = self.scale * self.rng.normal(size=dimension) * (may_turn and self.chance(0.4))
        arms = [f"({name} - ({own}))" for name, own in zip("xyz", origin, strict=False)]
        self.define = {
            name: " + ".join(f"({slope / self.scale})*{arm}" for slope, arm in zip(axis, arms, strict=True))
            for name, axis in zip("XYZ", self.turn.T, strict=False)
        }
        return origin + self.scale * np.asarray(points, float) @ self.turn.T

    def brick(self, lengths):
        """With the tags 2a + 1 and 2a + 2 at the ends of axis a."""
        corners = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]])
        cells = [("quad", [[0, 1, 2, 3]]), ("line", [[0, 3], [1, 2], [0, 1], [3, 2]])]
        if (dimension := len(lengths)) == 3:
            sides = [[0, 3, 7, 4], [1, 2, 6, 5], [0, 1, 5, 4], [3, 2, 6, 7], [0, 1, 2, 3], [4, 5, 6, 7]]
            cells = [("hexahedron", [list(range(8))]), ("quad", sides)]
        points = self.placed(corners[: 2**dimension, :dimension] * lengths)
        tags = {"tag": [np.array([1]), np.arange(1, 2 * dimension + 1)]}
        return rp.Domain.from_meshio(meshio.Mesh(points, cells, cell_data=tags))

    def walls(self, springs, axis):
        """The conditions at the ends of an axis: u is held by an infinite spring, with data that must not count."""
        return [
            rp.Dirichlet(1, tag=tag) if np.isinf(spring) else rp.Robin(spring * self.stiffness / self.scale, 2, tag=tag)
            for tag, spring in enumerate(springs, 2 * axis + 1)
            if spring
        ]

    def scalar(self, diffusion=1, capacity=1):
        return {"diffusion": f"{self.stiffness}*({diffusion})", "capacity": f"{self.mass}*({capacity})"}


def on_line(breaks, energy, mass, springs, potential=lambda x: 0 * x):
    """The lowest eigenvalues of Σ weight·strain² against mass·|u|², with `springs` (components, 2) at the ends.

    `energy(x, u, du)` lists the pairs of weight and strain, from the values and slopes of each component.
    """
    ends = np.unique(np.r_[breaks, np.linspace(breaks[0], breaks[-1], ELEMENTS + 1)])
    ends = ends[np.isin(ends, breaks) | (np.abs(ends[:, None] - breaks).min(axis=1) > 0.02 * breaks[-1])]
    t, w = legendre.leggauss(DEGREE + 8)
    series = np.c_[np.eye(DEGREE + 1, 2) @ [[0.5], [-0.5]], legendre.legint(np.eye(DEGREE)[:, 1:], lbnd=-1)]
    series = np.c_[series, np.eye(DEGREE + 1, 2) @ [[0.5], [0.5]]]
    halves, size = np.diff(ends) / 2, (len(ends) - 1) * DEGREE + 1
    values, slopes = np.zeros((2, len(halves), len(t), size))
    for k, half in enumerate(halves):
        values[k, :, k * DEGREE : (k + 1) * DEGREE + 1] = legendre.legval(t, series).T
        slopes[k, :, k * DEGREE : (k + 1) * DEGREE + 1] = legendre.legval(t, legendre.legder(series)).T / half
    x, weights = (ends[:-1, None] + np.outer(halves, t + 1)).ravel(), np.outer(halves, w).ravel()
    u, du = ([np.kron(row, each.reshape(len(x), -1)) for row in np.eye(len(springs))] for each in (values, slopes))
    tips = np.zeros((len(springs), size))
    tips[:, [0, -1]] = springs
    is_free = np.isfinite(tips := tips.ravel())
    terms = [*energy(x, u, du), *((potential(x), each) for each in u)]
    terms = [(weights * weight, rows[:, is_free]) for weight, rows in terms]
    terms.append((tips[is_free], np.eye(is_free.sum())))
    inertia = [(weights * mass(x), each[:, is_free]) for each in u]
    stiff, heavy = (sum(rows.T * weight @ rows for weight, rows in each) for each in (terms, inertia))
    shift = 1 + max(-(potential(x) / mass(x)).min(), 0) + 10 * min(tips.min(), 0) ** 2
    modes = linalg.eigh(heavy, stiff + shift * heavy)[1][:, : -TRUSTED - 1 : -1]
    # Rayleigh's quotient, as a sum of squares, keeps the digits of a slender part.
    above, below = (sum(weight @ (rows @ modes) ** 2 for weight, rows in each) for each in (terms, inertia))
    return np.sort(np.where(np.abs(above / below) < 1e-15, 0, above / below))


def _one(x):
    return 1 + 0 * x


def _diffusion(breaks, springs, diffusion=_one, capacity=_one, potential=lambda x: 0 * x):
    return on_line(np.array(breaks), lambda x, _, du: [(diffusion(x), du[0])], capacity, [springs], potential)


def _sums(lines):
    """Those that no eigenvalue beyond the lists could come before."""
    most = sum(each[0] for each in lines) + min(each[-1] - each[0] for each in lines)
    sums = np.sort([sum(each) for each in itertools.product(*lines)])
    return sums[sums < most]


def _merged(lines, beyond):
    """`beyond` is the lowest eigenvalue of the first line that is left out."""
    values = np.sort(np.concatenate(lines))
    return values[values < min(beyond, *(each[-1] for each in lines))]


def _waves(length, springs):
    """Squared wavenumbers between ends that are held or free."""
    return ((np.arange(TRUSTED) + np.isinf(springs).sum() / 2) * np.pi / length) ** 2


def _ends(draw):
    return draw.rng.choice([0, np.inf], 2)


def box(draw):
    """Any of the conditions, a stiff direction and a reaction; or a square or a cube, whose values repeat."""
    dimension, is_even = 2 + draw.chance(0.3), draw.chance(0.35)
    lengths = np.array([1] + [1 if is_even else draw.power(-1.3, 0.3) for _ in range(dimension - 1)])
    slopes = np.ones(dimension) if is_even or draw.chance(0.6) else 10 ** draw.rng.uniform(-1, 1, dimension)
    domain, lines, boundary, shared = draw.brick(lengths), [], [], _ends(draw)
    for axis, (length, slope) in enumerate(zip(lengths, slopes, strict=True)):
        choices = [0, np.inf, slope * draw.power(-3, 2), -slope * draw.power(-1, 1.3)]
        springs = shared if is_even else draw.rng.choice(choices, 2, p=[0.3, 0.35, 0.25, 0.1])
        if draw.chance(0.15):
            boundary.append(rp.Periodic(2 * axis + 2, 1, tag=2 * axis + 1))
            lines.append(slope * (2 * np.pi / length * (np.arange(1, TRUSTED) // 2)) ** 2)
        else:
            boundary += draw.walls(springs, axis)
            lines.append(slope * _diffusion([0, length], springs / slope))
    reaction = draw.rng.choice([0, draw.power(0, 4), -draw.power(0, 2.5)], p=[0.6, 0.2, 0.2])
    keywords = {
        "diffusion": (draw.stiffness * draw.turn * slopes @ draw.turn.T).tolist(),
        "capacity": draw.mass,
        "reaction": reaction * draw.stiffness / draw.scale**2,
        "source": 1,
        "boundary": boundary,
    }
    digits, most = ((2, 9), 150) if dimension == 2 else ((2, 6), 30)
    return Known(rp.ConvectionDiffusion, domain, keywords, _sums(lines) + reaction, digits, most=most)


def layers(draw):
    """A layer, which may be thin, of another diffusion and capacity; or a graded medium."""
    width, (start, share) = draw.power(-0.7, 0.2), (draw.between(0.1, 0.6), draw.power(-2.3, -0.5))
    inner, heavy, breaks = draw.power(-3, 3), draw.power(-2, 3), [0, start, start + share, 1]
    texts = [f"where(X > {start}, where(X < {start + share}, {value}, 1), 1)" for value in (inner, heavy)]
    functions = [
        lambda x, value=value: np.where((x > start) & (x < start + share), value, 1) for value in (inner, heavy)
    ]
    if draw.chance(0.3):
        rate, waves, breaks = draw.between(-4, 4), draw.between(1, 12), [0, 1]
        texts = [f"exp({rate}*X)", f"1.5 + sin({waves}*X)"]
        functions = [lambda x: np.exp(rate * x), lambda x: 1.5 + np.sin(waves * x)]
    along, across = _ends(draw), _ends(draw)
    lines = [_diffusion(breaks, along, *functions, lambda x, k=k: k * functions[0](x)) for k in _waves(width, across)]
    domain = draw.brick(np.array([1, width]))
    keywords = draw.scalar(*texts) | {"boundary": draw.walls(along, 0) + draw.walls(across, 1)}
    # A slow layer holds short waves, of which one element on the line has few.
    values = _merged([each[:6] for each in lines[:-1]], lines[-1][0])
    return Known(rp.Poisson, domain, keywords, values, (2, 8), most=40)


def well(draw):
    """A narrow well in a square, whose deep states do not reach the walls."""
    width, (a, b) = draw.power(-3, -1.8), draw.rng.uniform(0.3, 0.7, 2)
    depth, breaks = draw.between(8, 60) / width**2, np.r_[0, np.arange(1, 6), 8, 12, 20, 30] * width

    def potential(order):
        return lambda r: order**2 / r - r * depth * np.exp(-((r / width) ** 2))

    lines = [_diffusion(breaks, [np.inf if m else 0, np.inf], abs, abs, potential(m)) for m in range(6)]
    values = np.sort(np.concatenate(lines + lines[1:]))
    domain = draw.brick(np.ones(2))
    reaction = f"-{depth * draw.stiffness / draw.scale**2}*exp(-((X - {a})^2 + (Y - {b})^2)/{width**2})"
    keywords = draw.scalar() | {"reaction": reaction, "boundary": draw.walls(_ends(draw), 0)}
    return Known(rp.ConvectionDiffusion, domain, keywords, values[values < -1.5 / width**2], (2, 7), 1e-10)


def _bessel(order, is_held):
    """The squared zeros of J or of its slope, up to 40²."""
    function, k = special.jv if is_held else special.jvp, np.linspace(0.01, 40, 400)
    changes = np.flatnonzero(function(order, k[:-1]) * function(order, k[1:]) < 0)
    zeros = [optimize.brentq(lambda z: function(order, z), k[i], k[i + 1], xtol=1e-15) for i in changes]
    return np.r_[[0] * bool(order == 0 and not is_held), zeros] ** 2


def sector(draw):
    """Or a disc, recovered from a fan of straight cells. The apex turns by too much to be smoothed."""
    is_whole, is_held, sides = draw.chance(0.3), draw.chance(0.6), _ends(draw)
    angle = 2 * np.pi if is_whole else np.pi * (1 + draw.rng.choice([-0.8, 0.95]) * draw.between(0.25, 1))
    count = int(np.ceil(angle * draw.between(3, 12))) + 3
    turns = np.linspace(0, angle, count + 1)[: count + (not is_whole)]
    points = draw.placed(np.r_[[[0, 0]], np.c_[np.cos(turns), np.sin(turns)]])
    rim = np.c_[np.arange(count), np.arange(1, count + 1) % len(turns)] + 1
    lines = np.r_[rim, [[0, 1], [0, count + 1]]][: count + 2 * (not is_whole)]
    tags = {"tag": [np.ones(count, int), np.r_[[3] * count, 1, 2][: len(lines)]]}
    mesh = meshio.Mesh(points, [("triangle", np.c_[0 * rim[:, 0], rim]), ("line", lines)], cell_data=tags)
    orders = np.arange(1, 2 * TRUSTED) // 2 if is_whole else np.sqrt(_waves(angle, sides))
    values = np.sort(np.concatenate([_bessel(order, is_held) for order in orders]))
    boundary = [rp.Dirichlet(0, tag=3)] * bool(is_held) + ([] if is_whole else draw.walls(sides, 0))
    keywords, values = draw.scalar() | {"boundary": boundary}, values[values < orders[-1] ** 2]
    return Known(rp.Wave, rp.Domain.from_meshio(mesh, smooth=30), keywords, values, (2, 5.5), most=50)


def notched(draw):
    """The L-shape, a drum with notches, or a prism over the L-shape."""
    if draw.chance(0.6):
        outline, values = (LSHAPE_OUTLINE, LSHAPE) if draw.chance(0.5) else (DRUM_OUTLINE, DRUM)
        domain = rp.Domain.polygon(draw.placed(outline))
        keywords = draw.scalar() | {"boundary": [rp.Dirichlet(0)]}
        return Known(rp.Poisson, domain, keywords, np.array(values), (1.5, 9), 1e-13 if values is LSHAPE else 3e-11)
    height, ring = draw.power(-0.5, 0.7), np.arange(6)
    points = draw.placed(np.r_[np.c_[LSHAPE_OUTLINE, np.zeros(6)], np.c_[LSHAPE_OUTLINE, np.full(6, height)]])
    fan = np.array([[2, 3, 4], [2, 4, 5], [2, 5, 0], [2, 0, 1]])
    cells = [("wedge", np.c_[fan, fan + 6]), ("quad", np.c_[ring, (ring + 1) % 6, (ring + 1) % 6 + 6, ring + 6])]
    domain = rp.Domain.from_meshio(meshio.Mesh(points, cells, cell_data={"tag": [np.ones(4, int), np.ones(6, int)]}))
    keywords = draw.scalar() | {"boundary": [rp.Dirichlet(0, tag=1)]}
    return Known(rp.Poisson, domain, keywords, _sums([LSHAPE, _waves(height, [0, 0])]), (1.5, 4), most=10)


def _solid(draw):
    ratio = draw.between(0, 0.45)
    keywords = {"young": 2 * (1 + ratio) * draw.stiffness, "poisson": ratio, "density": draw.mass}
    return keywords, 2 * ratio / (1 - 2 * ratio)  # Lamé's λ, where μ is 1


def plate(draw):
    """A plate or a strip, which may be thin, between mirrors: Lamb's waves and those of shear along it."""
    (keywords, lame), dimension, is_held = _solid(draw), 2 + draw.chance(0.4), draw.chance(0.2)
    lengths = np.array([draw.power(-2.5 if dimension == 2 else -2, -0.2), 1, draw.power(-0.4, 0)])[:dimension]
    springs = [np.inf if is_held else 0, 0]

    def lamb(k):
        def energy(_, u, du):  # across the plate, and along the wave
            return [(lame, du[0] + k * u[1]), (2, du[0]), (2, k * u[1]), (1, du[1] - k * u[0])]

        return on_line(np.array([0, lengths[0]]), energy, _one, [springs] * 2)

    shear, lines = _waves(lengths[0], springs), []
    for orders in itertools.product(range(14 if dimension == 2 else 7), repeat=dimension - 1):
        k = np.pi * np.linalg.norm(orders / lengths[1:])
        lines.append(lamb(k) if k else (lame + 2) * shear)
        lines += [shear + k**2] * (dimension == 3 and all(orders))
    domain, k = draw.brick(lengths), np.pi * (14 if dimension == 2 else 7)
    boundary = [rp.Symmetry(tag=list(range(3, 2 * dimension + 1)))] + [rp.Dirichlet([0] * dimension, tag=1)] * bool(
        is_held
    )
    keywords |= {"boundary": boundary} | ({"plane": "strain"} if dimension == 2 else {})
    values = _merged(lines, min(lamb(k)[0], shear[0] + k**2))
    return Known(rp.Elasticity, domain, keywords, values, (2, 6 if dimension == 2 else 3.5), 1e-9, most=12)


def rod(draw):
    """A cylinder or a tube as a body of revolution: a scalar, or Pochhammer's waves between mirrors."""
    inner, length = draw.between(0.1, 0.97) * draw.chance(0.4), draw.power(-0.5, 1)
    corners = draw.placed([[inner, 0], [1, length]], may_turn=False)
    domain, breaks = rp.Domain.box(*corners, axisymmetric=True), np.array([inner, 1])
    if draw.chance(0.4):
        spring, ends = draw.rng.choice([0, np.inf, draw.power(-1, 1)]), _ends(draw)
        keywords = draw.scalar() | {"boundary": draw.walls([0, spring], 0) + draw.walls(ends, 1)}
        values = _sums([_diffusion(breaks, [0, spring], abs, abs), _waves(length, ends)])
        return Known(rp.Poisson, domain, keywords, values, (2, 8), most=30)
    (keywords, lame), axis = _solid(draw), 0 if inner else np.inf

    def waves(k):
        def energy(r, u, du):  # radial and axial
            hoop = u[0] / r[:, None]
            stretches = [(2 * r, each) for each in (du[0], hoop, k * u[1])]
            return [(lame * r, du[0] + hoop + k * u[1]), *stretches, (r, du[1] - k * u[0])]

        return on_line(breaks, energy, abs, [[axis, 0], [0, 0]])

    def breathing(r, u, du):
        return [(lame * r, du[0] + u[0] / r[:, None]), (2 * r, du[0]), (2 / r, u[0])]

    lines = [on_line(breaks, breathing, abs, [[axis, 0]]), *(waves(n * np.pi / length) for n in range(1, 20))]
    values = _merged(lines[:-1], 0.9 * min(each[0] for each in lines[-3:]))
    return Known(rp.Elasticity, domain, keywords | {"boundary": [rp.Symmetry(tag=[3, 4])]}, values, (2, 7), 1e-10, 12)


FAMILIES = [box, layers, well, sector, notched, plate, rod]
