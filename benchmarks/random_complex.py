"""Are the estimate and the bars honest for complex fields? As random_problems.py, whose checks it shares.

    ./run python benchmarks/random_complex.py [--seeds A:B] [--only N] [--family NAME] [--limit SECONDS]

The families have pollution, resonance, skin layers, matched layers, corners with complex exponents, and diffusions of
any phase. Most have no derived source: their solutions are closed forms of the equation as it is stated.
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import random_families
import random_problems
from random_families import Case, distance_to_origin, nested
from scipy.optimize import newton

import ridgepde as rp


def _phase(draw, most=np.pi):
    return complex(np.exp(1j * draw.between(-most, most)))


def _smooth(draw, most=4):
    return f"({_phase(draw)}*{draw.smooth(most)} + {_phase(draw)}*{draw.wave(most)})"


def _plane_wave(draw, k, direction=None):
    direction = draw.rng.normal(size=len(draw.axes)) if direction is None else direction
    return f"{_phase(draw)}*exp({1j * k}*{draw.linear(direction / np.linalg.norm(direction))})"


def _conditions(draw, sides, transfer):
    """With this coefficient in the Robin ones."""
    return [replace(c, coefficient=transfer) if isinstance(c, rp.Robin) else c for c in draw.conditions(sides)]


def _rectangle(draw, width, height):
    """Turned at random; and the coordinates along its sides."""
    turn = draw.rotation()
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]]) @ turn
    return rp.Domain.polygon(draw.placed(corners)), turn, draw.linear(turn[0]), draw.linear(turn[1])


def lossy(draw):
    """Coefficients of any phase, which may vary, and differ along the axes."""
    (domain, sides), unit = draw.polygon(), draw.unit * _phase(draw)
    a, b = (f"{unit}*(2 + {draw.wave(2)})*exp({draw.between(0, 1.2)}j*{draw.wave(2)})" for _ in range(2))
    diffusion = [unit, a, [[a, 0], [0, b]], [[unit * _phase(draw, 1.2), 0.2 * unit], [0.2 * unit, unit]]]
    keywords = {
        "diffusion": diffusion[draw.rng.integers(4)],
        "reaction": unit / draw.scale**2 * draw.power(-1, 2) * _phase(draw) * draw.chance(0.7),
        "velocity": [unit / draw.scale * 2 * _phase(draw) * draw.chance(0.2) for _ in range(2)],
        "boundary": _conditions(draw, sides, unit / draw.scale * draw.power(-1, 2) * _phase(draw, 1.6)),
    }
    return Case(rp.ConvectionDiffusion, domain, _smooth(draw), keywords | {"source": "exact"}, side=1)


def waves(draw):
    """Up to ten wavelengths across."""
    (domain, sides), k = draw.polygon(), draw.between(3, 30) * (1 + 1j * draw.power(-3, -1) * draw.chance(0.4))
    absorbing = -1j * k * draw.unit / draw.scale
    keywords = {
        "diffusion": draw.unit,
        "wavenumber": k * draw.unit**0.5 / draw.scale,
        "boundary": _conditions(draw, sides, absorbing) if draw.chance(0.5) else [rp.Robin(absorbing, "exact")],
    }
    exact = " + ".join(_plane_wave(draw, k) for _ in range(3))
    return Case(rp.Helmholtz, domain, exact, keywords, lambda p: np.full(len(p), 2.5 / abs(k)), side=1, tightest=1e-7)


def resonance(draw):
    """A lightly damped cavity near one of its eigenvalues, whose mode the source drives only weakly."""
    height = draw.between(0.4, 1)
    domain, _, s, t = _rectangle(draw, 1, height)
    numbers = np.pi * np.array([[1, 1], draw.rng.integers(2, 6, 2)]) / [1, height]
    values = (numbers**2).sum(axis=1)
    square = values[1] * (1 + draw.power(-5, -1) * np.exp(1j * draw.between(0.1, 3)))
    modes, loads = [f"sin({a}*{s})*sin({b}*{t})" for a, b in numbers], [1, draw.power(-4, 0)]
    exact = " + ".join(f"{c / (value - square)}*{mode}" for c, value, mode in zip(loads, values, modes, strict=True))
    keywords = {
        "wavenumber": np.sqrt(square) / draw.scale,
        "source": f"({modes[0]} + {loads[1]}*{modes[1]})/{draw.scale**2}",
        "boundary": [rp.Dirichlet(0)],
    }
    return Case(rp.Helmholtz, domain, exact, keywords, lambda p: np.full(len(p), 0.1), side=2, tightest=1e-7)


def skin(draw):
    """A field that enters a conductor through two sides."""
    depth, (domain, turn, s, t) = draw.power(-2.7, -1), _rectangle(draw, 1, draw.between(0.3, 1))
    ripple, reaction = draw.between(0, 4), 2j / depth**2
    decay = np.sqrt(reaction + ripple**2)
    exact = f"exp(-{decay}*{s})*cos({ripple}*{t}) + {_phase(draw)}*exp(-{decay}*{t})*cos({ripple}*{s})"
    keywords = {
        "diffusion": draw.unit,
        "reaction": reaction * draw.unit / draw.scale**2,
        "boundary": _conditions(draw, 4, (1 + 1j) * draw.power(0, 2) * draw.unit / draw.scale),
    }

    def width(points):
        return np.abs(points @ turn.T).min(axis=1) + 2 * depth

    return Case(rp.ConvectionDiffusion, domain, exact, keywords, width, tightest=1e-7)


def matched(draw):
    """Plane waves that die in a perfectly matched layer along two sides."""
    (domain, turn, *along), k = _rectangle(draw, 1, 1), draw.between(4, 20)
    strength, power = draw.between(3, 10) / k, int(draw.rng.integers(2, 4))
    depths = [f"((abs({s} - 0.7) + {s} - 0.7)/0.6)" for s in along]
    stretched = [f"({s} + {strength}j*{depth}^{power})" for s, depth in zip(along, depths, strict=True)]
    a, b = (f"(1 + {strength * power / 0.3}j*{depth}^{power - 1})" for depth in depths)
    angles = draw.rng.uniform(0.1, 1.45, 2)
    exact = " + ".join(f"exp({k}j*({np.cos(t)}*{stretched[0]} + {np.sin(t)}*{stretched[1]}))" for t in angles)
    tensor = [[f"({p[0] * q[0]})*{b}/{a} + ({p[1] * q[1]})*{a}/{b}" for q in turn.T] for p in turn.T]
    keywords = {
        "diffusion": tensor,
        "reaction": f"-{(k / draw.scale) ** 2}*{a}*{b}",
        "boundary": [rp.Dirichlet("exact")],
    }

    def width(points):  # the formula has a kink where the layer begins
        return np.minimum(np.abs(points @ turn.T - 0.7).min(axis=1) + 0.004, 0.08)

    return Case(rp.ConvectionDiffusion, domain, exact, keywords, width, tightest=1e-6)


def screen(draw):
    """J_½(kr) sin(θ/2), where a given value ends on a flat wall."""
    turn, k = draw.rotation(), draw.between(1, 10) * np.exp(1j * draw.between(0, np.pi / 3))
    outline = np.r_[[[0, 0]], draw.ring(draw.rng.integers(4, 7), 0.6, np.pi)] @ turn
    angle, radius = f"(atan2({draw.linear(turn[1])}, {draw.linear(turn[0])}) + {np.pi / 2})", "((X^2 + Y^2)^0.5)"
    unit = draw.unit * _phase(draw)
    boundary = [rp.Dirichlet(0, tag=1), rp.Neumann(0, tag=len(outline)), rp.Dirichlet("exact")]
    keywords = {"diffusion": unit, "reaction": -unit * (k / draw.scale) ** 2, "boundary": boundary}
    exact = f"sin({k}*{radius})/{radius}^0.5*sin({angle}/2)"
    return Case(rp.ConvectionDiffusion, rp.Domain.polygon(draw.placed(outline)), exact, keywords, distance_to_origin)


def wedge(draw):
    """The tip of a wedge whose contrast is complex, and so is the exponent."""
    half, size, angle = draw.between(0.15, 0.45) * np.pi, draw.power(-3, 3), draw.between(-2.3, 2.3)
    rest = np.pi - half

    def mismatch(t, contrast):
        return contrast * np.sin(t * half) * np.cos(t * rest) + np.cos(t * half) * np.sin(t * rest)

    exponent = 1 + 0j
    for share in np.linspace(0, 1, 200)[1:]:  # from no contrast
        contrast = complex((size * np.exp(1j * angle)) ** share)
        exponent = newton(mismatch, exponent, args=(contrast,), tol=1e-14)
    domain, exact = random_families.wedge_of(draw, half, exponent)
    unit = draw.unit * _phase(draw)
    keywords = {"diffusion": {1: contrast * unit, 2: unit}, "boundary": [rp.Dirichlet("exact")]}
    return Case(rp.Interface, domain, exact, keywords, distance_to_origin)


def jumps(draw):
    """A conductor in a dielectric or the other way round, with jumps and a contact impedance."""
    contrast, outer = draw.power(-4, 4), draw.unit * _phase(draw, 1.57)
    exact = {1: f"{_phase(draw)} + {_smooth(draw)}/{max(contrast, 1)}", 2: _smooth(draw)}
    impedance = draw.power(-3, 1) * draw.scale / draw.unit * _phase(draw, 1.5) * draw.chance(0.6)
    keywords = {
        "diffusion": {1: contrast * draw.unit * _phase(draw, 0.8), 2: outer},
        "source": "exact",
        "boundary": [rp.Dirichlet("exact")],
        "interfaces": [{"between": [1, 2], "jump": "exact", "flux_jump": "exact", "resistance": impedance}],
    } | ({"formulation": "variational"} if impedance else {})
    domain = nested(draw, 0.45 * draw.ring(draw.rng.integers(4, 7), 0.7))
    return Case(rp.Interface, domain, exact, keywords, tightest=1e-6 if impedance else 0)


def vibration(draw):
    """A pressure wave and a shear wave, in a solid with hysteretic damping."""
    (domain, sides), young, ratio = draw.polygon(), 1 + 1j * draw.power(-2.5, -0.5), draw.between(0, 0.45)
    frequency, (first, second) = draw.between(0.5, 5), (draw.rotation() for _ in range(2))
    pressure = _plane_wave(draw, frequency * np.sqrt((1 - ratio**2) / young), first[0])
    shear = _plane_wave(draw, frequency * np.sqrt(2 * (1 + ratio) / young), second[0])
    held = (draw.rng.permutation(sides)[: draw.rng.integers(1, sides)] + 1).tolist()
    keywords = {
        "young": young * draw.unit,
        "poisson": ratio,
        "plane": "stress",
        "source": [f"{draw.unit * (frequency / draw.scale) ** 2}*u{axis}" for axis in "xy"],
        "boundary": [rp.Dirichlet("exact", tag=held), rp.Neumann("exact")],
    }
    exact = [f"({p})*{pressure} + ({s})*{shear}" for p, s in zip(first[0], second[1], strict=True)]
    return Case(rp.Elasticity, domain, exact, keywords, tightest=1e-7)


def kerr(draw):
    """A reaction that grows with |u|², which has no complex derivative."""
    (domain, sides), unit = draw.polygon(), draw.unit / draw.scale**2
    keywords = {
        "diffusion": draw.unit * _phase(draw, 0.8),
        "reaction": f"{unit * _phase(draw, 0.8)}*abs(u)^2 + {unit * draw.between(0, 10)}j",
        "source": "exact",
        "boundary": _conditions(draw, sides, (1 + 1j) * draw.unit / draw.scale),
    }
    return Case(rp.ConvectionDiffusion, domain, f"0.5*{_smooth(draw, 2)}", keywords, side=1)


def cuboid(draw):
    domain, k = rp.Domain.box(*draw.placed([[0, 0, 0], draw.rng.uniform(0.3, 1, 3)])), draw.between(2, 10)
    keywords = {"wavenumber": k / draw.scale, "boundary": _conditions(draw, 6, -1j * k / draw.scale)}
    exact = " + ".join(_plane_wave(draw, k) for _ in range(2))
    return Case(rp.Helmholtz, domain, exact, keywords, lambda p: np.full(len(p), 0.4), tightest=1e-4)


FAMILIES = lossy, waves, resonance, skin, matched, screen, wedge, jumps, vibration, kerr, cuboid, lossy, waves, wedge
run = partial(random_problems.run, families=FAMILIES)

if __name__ == "__main__":
    sys.exit(random_problems.main(__doc__, FAMILIES, run, "0:70"))
