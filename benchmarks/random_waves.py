"""Are the estimate and the bars honest where the ridges are plane waves? As random_problems.py, whose checks it shares.

    ./run python benchmarks/random_waves.py [--seeds A:B] [--only N] [--family NAME] [--limit SECONDS]

The domains are 5 to 20 wavelengths across. Each solution has a part that no sum of a few plane waves gives: a source
outside or inside, a wave that dies away, a singular corner, or a mode near resonance.
"""

import sys
from functools import partial

import numpy as np
import random_problems
from random_complex import _conditions, _phase, _plane_wave, _rectangle
from random_families import Case, distance_to_origin

import ridgepde as rp

# From this kr on, the asymptotic series of H₀(kr) is good to 1e-11.
FAR = 22.0


def _helmholtz(draw, domain, k, exact, boundary, width=None, side=1, **keywords):
    keywords = {
        "diffusion": draw.unit,
        "wavenumber": k * draw.unit**0.5 / draw.scale,
        "boundary": boundary,
        "formulation": "least-squares",
    } | keywords

    def least_width(points):
        return np.minimum(4 / k, width(points) if width else np.full(len(points), np.inf))

    return Case(rp.Helmholtz, domain, exact, keywords, least_width, side=side, tightest=1e-8)


def _walls(draw, sides, k):
    absorbing = -1j * k * draw.unit / draw.scale
    return _conditions(draw, sides, absorbing) if draw.chance(0.5) else [rp.Robin(absorbing, "exact")]


def _hankel(k, first, second):
    phase, series = f"({k}*(({first})^2 + ({second})^2)^0.5)", "1"
    for m in range(10, 0, -1):
        series = f"(1 - {(2 * m - 1) ** 2 / (8 * m)}j/{phase}*{series})"
    return f"exp(1j*{phase})/{phase}^0.5*{series}"


def outside(draw):
    """A point source beyond the walls, in a medium that may be anisotropic."""
    (domain, sides), k, turn = draw.polygon(), draw.between(15, 50), draw.rotation()
    squeeze = draw.between(0.6, 1) if draw.chance(0.5) else 1.0
    axes = turn / [[1], [squeeze]]
    place = draw.rotation()[0] * (1 / squeeze + FAR / k)
    exact = _hankel(k, *(f"{draw.linear(axis)} - {at}" for axis, at in zip(axes, place, strict=True)))
    diffusion = draw.unit * (turn.T * [1, squeeze**2]) @ turn
    return _helmholtz(draw, domain, k, exact, _walls(draw, sides, k), diffusion=diffusion.tolist())


def inside(draw):
    """A narrow source, which may be faint, in a passing wave."""
    (domain, turn, s, t), k = _rectangle(draw, 1.5, 1), draw.between(20, 70)
    place, width = draw.rng.uniform(0.2, 0.8, 2), draw.power(-2.2, -1.4)
    bump = f"{draw.power(-3, 1)}*exp(-(({s} - {place[0]})^2 + ({t} - {place[1]})^2)/{width**2})"
    return _helmholtz(
        draw,
        domain,
        k,
        f"{_plane_wave(draw, k)} + {bump}",
        _walls(draw, 4, k),
        lambda points: np.linalg.norm(points - place @ turn, axis=1) / 3 + width,
        source="exact",
    )


def evanescent(draw):
    """A wave along one wall that dies away from it, and may be faint."""
    (domain, turn, s, t), k = _rectangle(draw, 1.5, 1), draw.between(20, 60)
    along = k * (1 + draw.power(-2, 0))
    decay = np.sqrt(along**2 - k**2)
    exact = f"{_plane_wave(draw, k)} + {draw.power(-4, 1)}*exp({along}j*{s} - {decay}*{t})"
    return _helmholtz(draw, domain, k, exact, _walls(draw, 4, k), lambda x: np.abs(x @ turn[1]) + 3 / along)


def cavity(draw):
    """Real, and near an eigenvalue, whose mode the walls hardly show."""
    height = draw.between(0.5, 1)
    domain, _, s, t = _rectangle(draw, 1.5, height)
    along, across = np.pi * draw.rng.integers([4, 3], [25, 12]) / [1.5, height]
    across *= 1 + draw.power(-7, -2)
    k, direction = np.hypot(along, across), draw.rotation()[0]
    exact = f"cos({k}*{draw.linear(direction)} + 1) + {draw.power(-2, 1)}*sin({along}*{s})*sin({across}*{t})"
    return _helmholtz(draw, domain, k, exact, [rp.Dirichlet("exact")])


def screen(draw):
    """J_½(kr) sin(θ/2), which may be faint, where a given value ends on a flat wall."""
    turn, k = draw.rotation(), draw.between(15, 50)
    outline = np.r_[[[0, 0]], draw.ring(draw.rng.integers(4, 7), 0.6, np.pi)] @ turn
    angle, radius = f"(atan2({draw.linear(turn[1])}, {draw.linear(turn[0])}) + {np.pi / 2})", "((X^2 + Y^2)^0.5)"
    exact = f"{draw.power(-3, 0) * _phase(draw)}*sin({k}*{radius})/{radius}^0.5*sin({angle}/2)"
    wave = _plane_wave(draw, k)
    boundary = [
        rp.Dirichlet(wave, tag=1),
        rp.Neumann("exact", tag=len(outline)),
        rp.Robin(-1j * k * draw.unit / draw.scale, "exact"),
    ]
    domain = rp.Domain.polygon(draw.placed(outline))
    return _helmholtz(draw, domain, k, f"{exact} + {wave}", boundary, distance_to_origin, side=None)


def refraction(draw):
    """At a flat interface, which may reflect it all."""
    turn, k, ratio, contrast = draw.rotation(), draw.between(15, 40), draw.between(0.4, 1.6), draw.power(-1, 1)
    points = np.array([[-1, -0.6], [0, -0.6], [1, -0.6], [1, 0.6], [0, 0.6], [-1, 0.6]]) @ turn
    domain = draw.meshed(points, np.array([[0, 1, 4], [0, 4, 5], [1, 2, 3], [1, 3, 4]]), [1, 1, 2, 2])
    s, t, along = draw.linear(turn[0]), draw.linear(turn[1]), k * np.sin(draw.between(0, 1.4))
    first, second = np.sqrt(k**2 - along**2), np.sqrt((ratio * k) ** 2 - along**2 + 0j)
    reflected = (first - contrast * second) / (first + contrast * second)
    exact = {
        1: f"exp({along}j*{t})*(exp({first}j*{s}) + {reflected}*exp(-{first}j*{s}))",
        2: f"exp({along}j*{t})*{1 + reflected}*exp({1j * second}*{s})",
    }
    size = k * draw.unit**0.5 / draw.scale
    materials = {
        "diffusion": {1: draw.unit, 2: contrast * draw.unit},
        "wavenumber": {1: size, 2: size * ratio * contrast**0.5},
    }
    walls = [rp.Robin(-1j * k * draw.unit / draw.scale, "exact")]
    return _helmholtz(draw, domain, k, exact, walls, side=None, **materials)


FAMILIES = outside, inside, evanescent, cavity, screen, refraction, outside
run = partial(random_problems.run, families=FAMILIES)

if __name__ == "__main__":
    sys.exit(random_problems.main(__doc__, FAMILIES, run, "0:70"))
