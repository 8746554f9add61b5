"""Seeded random problems with known solutions, for random_problems.py.

Each is drawn in coordinates X, Y, Z of order one, and then scaled and shifted to x, y, z.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import meshio
import numpy as np
from scipy.optimize import brentq

import ridgepde as rp


@dataclass
class Case:
    """`exact` is a formula, a list of them, or a dict by region. `width` gives the solution's local length at X."""

    kind: type
    domain: rp.Domain
    exact: str | list | dict
    keywords: dict = field(default_factory=dict)
    width: Callable | None = None
    has_mean_zero: bool = False
    cell: int = -1  # that holds the point of its reports
    side: int | None = None  # a tag on which the solution is smooth enough for a reported flux to be checked
    may_shift: bool = False  # a constant can be added to `exact`
    offset: float = 0.0  # and this one was
    tightest: float = 0.0  # tolerance


class Draw:
    """The random numbers and the units of one problem."""

    def __init__(self, seed, dimension):
        self.rng = np.random.default_rng(seed)
        self.axes = "XYZ"[:dimension]
        self.scale = self.power(-6, 6) if self.chance(0.5) else 1.0
        self.origin = self.scale * self.rng.normal(size=dimension) * (self.power(0, 3) if self.chance(0.4) else 0)
        self.unit = self.power(-11, 11) if self.chance(0.3) else 1.0  # of the diffusion
        self.define = {a: f"({a.lower()} - ({o}))/{self.scale}" for a, o in zip(self.axes, self.origin, strict=True)}

    def chance(self, share):
        return self.rng.random() < share

    def between(self, low, high):
        return float(self.rng.uniform(low, high))

    def power(self, low, high):
        return 10 ** self.between(low, high)

    def placed(self, points):
        return self.origin + self.scale * np.asarray(points, float)

    def linear(self, slopes, constant=0.0):
        return "(" + " + ".join(f"({s})*{a}" for s, a in zip(slopes, self.axes, strict=True)) + f" + ({constant}))"

    def wave(self, most=4):
        return f"sin{self.linear(self.rng.uniform(-most, most, len(self.axes)), self.between(0, 6))}"

    def smooth(self, most=4):
        growth = self.linear(self.rng.uniform(-1, 1, len(self.axes)))
        return f"({self.wave(most)}*{self.wave(most / 2)} + {self.between(0.1, 1)}*exp{growth})"

    def diffusion(self):
        a, b, c = (f"{self.unit}*{form}" for form in (f"(2 + {self.wave(2)})", self.between(-0.6, 0.6), "(1 + X^2)"))
        matrices = [[[a, b], [b, c]]] if len(self.axes) == 2 else []
        choices = [self.unit, a, f"{self.unit}*exp({self.wave(2)})", *matrices]
        return choices[self.rng.integers(len(choices))]

    def ring(self, count, least, opening=None):
        """Vertices around the origin, at radii from `least` to one."""
        steps = np.cumsum(self.rng.uniform(0.6, 1.4, count))
        if opening is None:
            angles = 2 * np.pi * steps / steps[-1]
        else:
            angles = opening * ((steps - steps[0]) / (steps[-1] - steps[0]) - 0.5)
        return self.rng.uniform(least, 1, (count, 1)) * np.c_[np.cos(angles), np.sin(angles)]

    def rotation(self):
        angle = self.between(0, 2 * np.pi)
        return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    def polygon(self):
        """A convex, star-shaped, thin or pierced polygon, and its number of sides."""
        shape, holes = self.rng.choice(["convex", "star", "thin", "pierced"]), []
        if shape == "star":
            outline = self.ring(self.rng.integers(6, 11), 0.35)
        elif shape == "pierced":
            outline, holes = self.ring(7, 0.9), [0.35 * self.ring(self.rng.integers(4, 6), 0.6)]
        else:
            outline = self.ring(self.rng.integers(3, 8), 1) * [1, self.power(-2, -0.7) if shape == "thin" else 1]
        turn = self.rotation()
        rings = [self.placed(ring @ turn) for ring in (outline, *holes)]
        return rp.Domain.polygon(rings[0], rings[1:]), sum(map(len, rings))

    def conditions(self, sides):
        """Dirichlet, Neumann and Robin conditions from the exact solution, with at least one of the first."""
        kinds = self.rng.choice(3, sides, p=[0.5, 0.3, 0.2]) * self.chance(0.75)
        kinds[self.rng.integers(sides)] = 0
        transfer = self.power(-1, 2) * self.unit / self.scale
        makers = (rp.Dirichlet, rp.Neumann, lambda value, tag: rp.Robin(transfer, value, tag=tag))
        return [makers[kind]("exact", tag=(np.flatnonzero(kinds == kind) + 1).tolist()) for kind in np.unique(kinds)]

    def meshed(self, points, triangles, regions):
        data = {"region": [np.asarray(regions)]}
        return rp.Domain.from_meshio(meshio.Mesh(self.placed(points), [("triangle", triangles)], cell_data=data))


def _scalar(draw, kind, exact, **coefficients):
    domain, sides = draw.polygon()
    keywords = {"diffusion": draw.diffusion(), "source": "exact", "boundary": draw.conditions(sides)}
    return Case(kind, domain, exact, keywords | coefficients, side=1)


def poisson(draw):
    return replace(_scalar(draw, rp.Poisson, draw.smooth(draw.between(2, 8))), may_shift=True)


def nonlinear(draw):
    shapes = ["1 + u^2", "exp(u)", f"2 + tanh({draw.power(0, 1)}*(u - 0.3))", "1 + 2*exp(-4*u^2)"]
    return _scalar(draw, rp.Poisson, f"0.5*{draw.smooth(2)}", diffusion=f"{draw.unit}*({draw.rng.choice(shapes)})")


def neumann(draw):
    case = _scalar(draw, rp.Poisson, draw.smooth(), boundary=[rp.Neumann("exact")])
    case.has_mean_zero = True
    return case


def convection(draw):
    speed = draw.power(-0.5, 0.7) * draw.unit / draw.scale
    velocity = [f"{speed}*({draw.between(-1, 1)} + {turn})" for turn in ("Y", "-X")]
    reaction = draw.power(-1, 3) * draw.unit / draw.scale**2 * draw.chance(0.6)
    return _scalar(draw, rp.ConvectionDiffusion, draw.smooth(), velocity=velocity, reaction=reaction)


def helmholtz(draw):
    k = draw.between(1, 12)
    return _scalar(draw, rp.Helmholtz, draw.smooth(k), diffusion=draw.unit, wavenumber=k * draw.unit**0.5 / draw.scale)


def peak(draw):
    width, (a, b) = draw.power(-2.7, -1), draw.rng.uniform(-0.3, 0.3, 2)
    exact = f"exp(-((X - ({a}))^2 + (Y - ({b}))^2)/{width**2}) + {draw.power(-3, 0)}*{draw.smooth(2)}"
    keywords = {"diffusion": draw.unit, "source": "exact", "boundary": draw.conditions(6)}
    domain = rp.Domain.polygon(draw.placed(draw.ring(6, 0.8)))
    return Case(
        rp.Poisson, domain, exact, keywords, lambda p: np.hypot(*(p - [a, b]).T) / 2 + width / 2, may_shift=True
    )


def layer(draw):
    """A boundary layer at the outflow of a rectangle."""
    width, turn, height = draw.power(-2.5, -1), draw.rotation(), draw.between(0.3, 1)
    domain = rp.Domain.polygon(draw.placed(np.array([[-1, 0], [0, 0], [0, height], [-1, height]]) @ turn))
    exact = f"(1 - exp({draw.linear(turn[0])}/{width}))*{draw.smooth(2)}"
    velocity = (turn[0] * draw.unit / draw.scale / width).tolist()
    keywords = {"diffusion": draw.unit, "velocity": velocity, "source": "exact", "boundary": [rp.Dirichlet("exact")]}
    return Case(rp.ConvectionDiffusion, domain, exact, keywords, lambda p: np.abs(p @ turn[0]) + 2 * width, side=2)


def strip(draw):
    """A thin source across a rectangle, on a background."""
    width, turn, place = draw.power(-4, -2), draw.rotation(), draw.between(-0.8, -0.2)
    domain = rp.Domain.polygon(draw.placed(np.array([[-1, 0], [0, 0], [0, 0.5], [-1, 0.5]]) @ turn))
    exact = f"{draw.power(-2, 0)}*({draw.linear(turn[0], -place)}^2 + {width**2})^0.5 + {draw.smooth(2)}"
    keywords = {"diffusion": draw.unit, "source": "exact", "boundary": draw.conditions(4)}
    case = Case(rp.Poisson, domain, exact, keywords, lambda p: np.abs(p @ turn[0] - place) + max(width, 2e-3), side=2)
    return replace(case, may_shift=True, tightest=1e-5)


def spike(draw):
    """A dipole just outside a wall of a rectangle."""
    width, turn, place = draw.power(-4.5, -1.5), draw.rotation(), draw.between(0.1, 0.6)
    domain = rp.Domain.polygon(draw.placed(np.array([[-1, 0], [0, 0], [0, 0.7], [-1, 0.7]]) @ turn))
    across, along = draw.linear(-turn[0], width), draw.linear(turn[1], -place)
    exact = f"{width}*{across}/({across}^2 + {along}^2) + {draw.linear(draw.rng.uniform(-1, 1, 2))}"
    keywords = {"diffusion": draw.unit, "boundary": draw.conditions(4)}
    pole = np.array([width, place]) @ turn
    return Case(rp.Poisson, domain, exact, keywords, lambda p: np.hypot(*(p - pole).T) / 2, side=4, may_shift=True)


def neck(draw):
    """Two chambers, and a flow between them round vortices just outside their neck."""
    gap, turn, slope = draw.power(-3.5, -1), draw.rotation(), draw.between(0.4, 1)
    half = np.array([[-1, -slope], [0, -gap], [1, -slope]])
    domain = rp.Domain.polygon(draw.placed(np.r_[half, -half] @ turn))
    angles = [f"atan2({draw.linear(turn[0])}, {draw.linear(sign * turn[1], 2 * gap)})" for sign in (1, -1)]
    boundary = [rp.Dirichlet("exact", tag=[6, 3][: draw.rng.integers(1, 3)]), rp.Neumann("exact")]
    keywords = {"diffusion": draw.unit, "boundary": boundary}
    case = Case(
        rp.Poisson, domain, f"{angles[0]} + {angles[1]}", keywords, lambda p: (np.hypot(*p.T) + gap) / 2, side=6
    )
    return replace(case, may_shift=True)


def distance_to_origin(points):
    return np.linalg.norm(points, axis=1) + 1e-6


def corner(draw):
    """r^λ sin λθ or r^λ cos λθ, and a wave. The angle's branch cut is opposite the corner's bisector, so outside."""
    opening, turn = draw.between(0.6, 1.95) * np.pi, draw.rotation()
    outline = np.r_[[[0, 0]], draw.ring(draw.rng.integers(5, 8), 0.6, opening)] @ turn
    first, last = draw.rng.random(2) < 0.6  # which of the corner's sides have Dirichlet conditions
    exponent = np.pi / opening * (1 if first == last else 0.5)
    angle = f"(atan2({draw.linear(turn[1])}, {draw.linear(turn[0])}) + {opening / 2})"
    slopes = draw.rng.uniform(-3, 3, 2)
    phase = draw.linear(slopes, draw.between(0, 6))
    exact = f"(X^2 + Y^2)^{exponent / 2}*{'sin' if first else 'cos'}({exponent}*{angle}) + 0.3*sin{phase}"
    # The singular term adds nothing to the source or on the corner's sides, where it would be rounded badly.
    flux = f"{0.3 * draw.unit / draw.scale}*cos{phase}*(({slopes[0]})*nx + ({slopes[1]})*ny)"
    boundary = [
        rp.Dirichlet(f"0.3*sin{phase}", tag=side) if is_fixed else rp.Neumann(flux, tag=side)
        for side, is_fixed in ((1, first), (len(outline), last))
    ]
    source = f"{0.3 * draw.unit * (slopes @ slopes) / draw.scale**2}*sin{phase}"
    keywords = {"diffusion": draw.unit, "source": source, "boundary": [*boundary, rp.Dirichlet("exact")]}
    return Case(rp.Poisson, rp.Domain.polygon(draw.placed(outline)), exact, keywords, distance_to_origin)


def nested(draw, inner):
    """Region 1 is the polygon `inner`, and floats in region 2."""
    count = len(inner)
    i, j = np.arange(count), np.roll(np.arange(count), -1)
    triangles = np.r_[np.c_[i, j, 0 * i + 2 * count], np.c_[i, i + count, j + count], np.c_[i, j + count, j]]
    points = np.r_[inner, inner * draw.rng.uniform(1.8, 2.4, (count, 1)), [[0, 0]]]
    return draw.meshed(points, triangles, np.repeat([1, 2, 2], count))


def inclusion(draw):
    """u − 1 is a function that vanishes on the interface, over κ. So u and its flux are continuous."""
    inner, contrast = 0.45 * draw.ring(draw.rng.integers(4, 6), 1), draw.power(-6, 6)
    normals = (np.roll(inner, -1, axis=0) - inner) @ [[0, -1], [1, 0]]
    bubble = "*".join(draw.linear(n / (n @ p), -1) for n, p in zip(normals, inner, strict=True))
    shape = f"{bubble}*(2 + {draw.wave(2)})"
    keywords = {"diffusion": {1: contrast * draw.unit, 2: draw.unit}, "source": "exact"}
    exact = {1: f"1 + {shape}/{contrast}", 2: f"1 + {shape}"}
    return Case(rp.Interface, nested(draw, inner), exact, keywords | {"boundary": [rp.Dirichlet("exact")]})


def jumps(draw):
    """Unrelated solutions inside and outside. A good conductor is nearly level, so that the fluxes are alike."""
    contrast = draw.power(-6, 6)
    exact = {1: f"{draw.between(-2, 2)} + {draw.smooth()}/{max(contrast, 1)}", 2: draw.smooth()}
    resistance = draw.power(-3, 1) * draw.scale / draw.unit * draw.chance(0.5)
    keywords = {
        "diffusion": {1: contrast * draw.unit, 2: f"{draw.unit}*(2 + {draw.wave(2)})"},
        "source": "exact",
        "boundary": [rp.Dirichlet("exact")],
        "interfaces": [{"between": [1, 2], "jump": "exact", "flux_jump": "exact", "resistance": resistance}],
    }
    return Case(rp.Interface, nested(draw, 0.45 * draw.ring(draw.rng.integers(4, 7), 0.7)), exact, keywords)


def wedge(draw):
    """The first even singular function at the tip of a wedge |θ| < half, within another material."""
    half, contrast = draw.between(0.15, 0.45) * np.pi, draw.power(-6, 6)
    rest = np.pi - half

    def mismatch(t):
        return contrast * np.sin(t * half) * np.cos(t * rest) + np.cos(t * half) * np.sin(t * rest)

    grid = np.linspace(0.01, 2, 400)
    exponent = brentq(mismatch, 0.01, grid[np.argmax(mismatch(grid) < 0)], xtol=1e-15)
    domain, exact = wedge_of(draw, half, exponent)
    keywords = {"diffusion": {1: contrast * draw.unit, 2: draw.unit}, "boundary": [rp.Dirichlet("exact")]}
    return Case(rp.Interface, domain, exact, keywords, distance_to_origin)


def wedge_of(draw, half, exponent):
    """Its domain, and its function of this exponent."""
    rest = np.pi - half
    angles = np.r_[-half, 0, half + 2 * rest * np.arange(4) / 4]
    points = np.r_[draw.rng.uniform(0.7, 1, (6, 1)) * np.c_[np.cos(angles), np.sin(angles)], [[0, 0]]]
    triangles = np.c_[np.arange(6), np.roll(np.arange(6), -1), np.full(6, 6)]
    radial = f"(X^2 + Y^2)^{exponent / 2}"
    exact = {
        1: f"({np.cos(exponent * rest)})*{radial}*cos({exponent}*atan2(Y, X))",
        2: f"({np.cos(exponent * half)})*{radial}*cos({exponent}*atan2(-Y, -X))",
    }
    return draw.meshed(points, triangles, [1, 1, 2, 2, 2, 2]), exact


def elasticity(draw):
    domain, sides = draw.polygon()
    held = (draw.rng.permutation(sides)[: draw.rng.integers(1, sides)] + 1).tolist()
    keywords = {
        "young": draw.unit,
        "poisson": draw.between(0, 0.45),
        "plane": str(draw.rng.choice(["stress", "strain"])),
        "source": "exact",
        "boundary": [rp.Dirichlet("exact", tag=held), rp.Neumann("exact")],
    }
    return Case(rp.Elasticity, domain, [draw.smooth(3), draw.smooth(3)], keywords)


def cuboid(draw):
    domain = rp.Domain.box(*draw.placed([[0, 0, 0], draw.rng.uniform(0.3, 1, 3)]))
    keywords = {"diffusion": draw.diffusion(), "source": "exact", "boundary": draw.conditions(6)}
    return Case(rp.Poisson, domain, draw.smooth(2), keywords)


# Seed n takes entry n modulo the length, so that any run of seeds is a fair sample.
FAMILIES = (
    *(poisson, corner, inclusion, convection, peak, jumps, neumann, wedge, helmholtz, layer),
    *(poisson, corner, inclusion, convection, elasticity, jumps, cuboid, corner, wedge, poisson),
    *(strip, spike, neck, nonlinear, peak),
)
