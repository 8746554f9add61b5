"""Are the estimate and the bars honest for flows and mixed forms? As random_problems.py, whose checks it shares.

    ./run python benchmarks/random_flows.py [--seeds A:B] [--only N] [--family NAME] [--limit SECONDS]

The error of a mixed form is that of its worst field. Half of the flows and solids report a velocity, a pressure and the
force on a side. The known solutions are formulas in UFL.
"""

import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
import random_problems
import ufl
from random_families import Draw, distance_to_origin
from scipy.optimize import brentq
from ufl import as_vector, cos, div, dot, ds, dx, exp, grad, inner, sin

import ridgepde as rp
from ridgepde.problems.forms.weak import WeakForm


@dataclass
class Case:
    make: partial  # the problem, from its options
    domain: rp.Domain
    fields: list  # the known ones
    pressure: object = None  # with the stress, if reports can be checked
    stress: object = None
    width: object = None
    tightest: float = 1e-7


def _coordinates(draw, domain):
    return (ufl.SpatialCoordinate(domain) - as_vector(draw.origin.tolist())) / draw.scale


def _smooth(draw, x, most=3):
    def linear(size):
        return dot(as_vector(draw.rng.uniform(-size, size, len(x)).tolist()), x) + draw.between(0, 1)

    return sin(linear(most)) * cos(linear(most / 2)) + draw.between(0.1, 1) * exp(linear(1))


def _curl(draw, potential):
    return draw.scale * (ufl.curl(potential) if potential.ufl_shape else as_vector([potential.dx(1), -potential.dx(0)]))


def _some_sides(draw, count):
    return (draw.rng.permutation(count)[: draw.rng.integers(1, count)] + 1).tolist()


def _flow(draw, domain, sides, reynolds=0.0, **more):
    x, speed = _coordinates(draw, domain), draw.power(-3, 3)
    potential = _smooth(draw, x) if len(x) == 2 else as_vector([_smooth(draw, x, 2) for _ in x])
    u, density = speed * _curl(draw, potential), reynolds * draw.unit / (speed * draw.scale)
    p = draw.unit * speed / draw.scale * draw.power(-1, 2.5) * _smooth(draw, x)
    viscosity = draw.unit * (exp(sin(2 * x[0] + x[1])) if draw.chance(0.3) else 1)
    stress = 2 * viscosity * ufl.sym(grad(u)) - p * ufl.Identity(len(x))
    boundary = [rp.Dirichlet(u)]
    if is_open := draw.chance(0.6):
        boundary = [rp.Dirichlet(u, tag=_some_sides(draw, sides)), rp.Neumann(stress * ufl.FacetNormal(domain))]
    else:
        mean = rp.assemble(p * dx) / domain.measure
        p, stress = p - mean, stress + mean * ufl.Identity(len(x))
    keywords = {"viscosity": viscosity, "source": density * grad(u) * u - div(stress), "boundary": boundary}
    # Inertia that enters by a free side may allow two flows, so Newton's method starts near the known one.
    make = partial(rp.NavierStokes, density=density, guess=u if is_open else None) if reynolds else rp.Stokes
    return Case(partial(make, domain, **keywords), domain, [u], p, stress if len(x) == 2 or is_open else None, **more)


def stokes(draw):
    return _flow(draw, *draw.polygon())


def inertia(draw):
    return _flow(draw, *draw.polygon(), draw.power(-0.5, 1.3), tightest=1e-5)


def cuboid(draw):
    return _flow(draw, rp.Domain.box(*draw.placed([[0, 0, 0], draw.rng.uniform(0.3, 1, 3)])), 6, tightest=1e-3)


def corner(draw):
    """Dean and Montagnon's flow round a re-entrant corner, whose pressure is unbounded."""
    half, turn = draw.between(0.6, 0.97) * np.pi, draw.rotation()
    domain = rp.Domain.polygon(draw.placed(np.r_[[[0, 0]], draw.ring(draw.rng.integers(5, 8), 0.6, 2 * half)] @ turn))
    power = brentq(lambda a: np.sin(2 * half * a) + a * np.sin(2 * half), 0.5, 0.99)
    x = ufl.as_matrix(turn.tolist()) * _coordinates(draw, domain)
    angle, up, down = ufl.atan2(x[1], x[0]), power + 1, power - 1
    stream = dot(x, x) ** (up / 2) * (cos(up * angle) * np.cos(down * half) - cos(down * angle) * np.cos(up * half))
    boundary = [rp.Dirichlet(0, tag=[1, len(domain.boundaries)]), rp.Dirichlet(u := _curl(draw, stream))]
    make = partial(rp.Stokes, domain, viscosity=draw.unit, boundary=boundary)
    return Case(make, domain, [u], width=distance_to_origin, tightest=1e-4)


def rubber(draw):
    (domain, sides), ratio = draw.polygon(), 0.5 - draw.power(-6, -2.1) * draw.chance(0.6)
    x, shear, squeeze = _coordinates(draw, domain), draw.unit / (2 + 2 * ratio), (1 - 2 * ratio) / (2 * ratio)
    potential = draw.scale * _smooth(draw, x)
    u, p = _curl(draw, _smooth(draw, x)) + squeeze * grad(potential), -shear * div(grad(potential))
    stress = 2 * shear * ufl.sym(grad(u)) - p * ufl.Identity(2)
    boundary = [rp.Dirichlet(u, tag=_some_sides(draw, sides)), rp.Neumann(stress * ufl.FacetNormal(domain))]
    keywords = {"young": draw.unit, "poisson": ratio, "plane": "strain", "source": -div(stress), "boundary": boundary}
    return Case(partial(rp.Elasticity, domain, **keywords), domain, [u], None, stress)


def _mixed(domain, *shapes):
    space = rp.MixedSpace(*(rp.RidgeSpace(domain, shape) for shape in shapes))
    return ufl.TrialFunctions(space), ufl.TestFunctions(space), ufl.FacetNormal(domain)


def darcy(draw):
    domain, sides = draw.polygon()
    (flux, head), (v, q), n = _mixed(domain, (2,), ())
    known = _smooth(draw, x := _coordinates(draw, domain), 5)
    permeability = draw.unit * exp(draw.between(0, 2) * sin(3 * x[0] - x[1]))
    flow, scale = -permeability * grad(known), draw.rng.choice([1, -1, draw.power(-5, 5)])
    a = (inner(flux, v) / permeability - head * div(v) + scale * div(flux) * q) * dx
    boundary = [rp.Dirichlet(dot(flow, n) * n, tag=_some_sides(draw, sides), field=0)] * draw.chance(0.7)
    make = partial(WeakForm, a == scale * div(flow) * q * dx - known * dot(v, n) * ds, boundary=boundary)
    return Case(make, domain, [flow, known])


def plate(draw):
    """Clamped; or simply supported, if that leaves the moment smooth."""
    domain, _ = draw.polygon()
    (w, m), (v, t), n = _mixed(domain, (), ())
    sag = _smooth(draw, _coordinates(draw, domain))
    moment = -draw.unit * div(grad(sag))
    a = (m * t - draw.unit * inner(grad(w), grad(t)) + inner(grad(m), grad(v))) * dx
    load = -div(grad(moment)) * v * dx - draw.unit * dot(grad(sag), n) * t * ds
    boundary = [rp.Dirichlet(sag, field=0), *[rp.Dirichlet(moment, field=1)] * draw.chance(0.4)]
    return Case(partial(WeakForm, a == load, boundary=boundary), domain, [sag, moment], tightest=1e-5)


def species(draw):
    """Two that turn into each other, of very different sizes."""
    domain, sides = draw.polygon()
    trials, tests, _ = _mixed(domain, (), ())
    x, ratio, rate = _coordinates(draw, domain), draw.power(-9, 0), draw.power(-1, 2) / draw.scale**2
    known = [_smooth(draw, x, 1), ratio * _smooth(draw, x, 8)]

    def form(first, second):
        exchange = rate * (ratio * first - second)
        diffusion = inner(grad(first), grad(tests[0])) + draw.unit * inner(grad(second), grad(tests[1]))
        return (diffusion + exchange * (tests[0] - draw.unit * tests[1])) * dx

    boundary = [rp.Dirichlet(each, tag=_some_sides(draw, sides), field=k) for k, each in enumerate(known)]
    return Case(partial(WeakForm, form(*trials) == form(*known), boundary=boundary), domain, known)


FAMILIES = stokes, inertia, darcy, plate, rubber, corner, species, stokes, inertia, cuboid


def _values(domain, formula, x):
    return rp.Function(rp.RidgeSpace(domain, formula.ufl_shape), formula)(x)


def _worst_bar(case, problem, solution, point):
    domain = case.domain
    force = case.stress * ufl.FacetNormal(domain)
    truths = {
        "velocity": _values(domain, case.fields[0], point[None])[0],
        "force": np.array([rp.assemble(each * domain.ds(1)) for each in force]),
    } | ({} if case.pressure is None else {"pressure": _values(domain, case.pressure, point[None])[0]})
    found, bars = problem.report(solution), problem.report_errors(solution)
    gaps = {name: np.linalg.norm(found[name] - value) - 1e-10 * np.linalg.norm(value) for name, value in truths.items()}
    return float(max(max(gap, 0) / bars[name] for name, gap in gaps.items()))


def run(seed, limit=60.0, progress=None):
    family = FAMILIES[seed % len(FAMILIES)]
    draw = Draw(seed, 3 if family is cuboid else 2)
    case = family(draw)
    mesh, tolerance = case.domain.mesh, max(draw.power(-7, -1), case.tightest)
    point = draw.rng.dirichlet(3 * np.ones(mesh.dimension + 1)) @ mesh.points[draw.rng.choice(mesh.cells)]
    report = {"velocity": {"value": point.tolist()}, "force": {"flux": 1}}
    report |= {} if case.pressure is None else {"pressure": {"value": point.tolist(), "of": "p"}}
    problem = case.make(tolerance=tolerance, report=report if case.stress is not None and draw.chance(0.5) else None)
    result = random_problems.Run(seed, family.__name__, "variational", tolerance)
    if (solution := random_problems.limited(problem, result, limit, progress)) is not None:
        local, weights = random_problems.quadrature((mesh.points[mesh.cells] - draw.origin) / draw.scale, case.width)
        x, result.error = draw.placed(local), 0.0
        for part, formula in zip(solution.split(), case.fields, strict=False):
            known = _values(case.domain, formula, x)
            error = np.sqrt(np.sum(weights @ (part(x) - known) ** 2) / np.sum(weights @ known**2))
            result.error = max(result.error, float(error))
        result.bars = _worst_bar(case, problem, solution, point) if problem.reports else 0.0
    return result


if __name__ == "__main__":
    sys.exit(random_problems.main(__doc__, FAMILIES, run, "0:50"))
