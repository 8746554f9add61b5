"""Polynomials and random ridges in place of the prescribed features, as the tables of docs/trial-spaces.md.

    ./run python benchmarks/trial_spaces.py [PROBLEM ...]

The package has no polynomial space. This script swaps one in for the length of a solve.
"""

import time
import warnings
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from math import comb, sqrt
from statistics import median
from unittest import mock

import numpy as np
import scipy.linalg
from harness import ROOT, arguments, print_table, save_results
from numba import njit
from scipy.special import eval_gegenbauer
from speed_solvers import L_SHAPE, PROBLEMS

import ridgepde as rp
from ridgepde.features.nodes import half_sphere_grid
from ridgepde.quadrature import legendre
from ridgepde.spaces import dictionaries
from ridgepde.spaces.local import LocalSpace
from ridgepde.spaces.modes import Modes

SEEDS = (0, 1, 2)
# The spaces take turns at an adaptive solve, at least twice and until they have spent this much together.
SECONDS = 2.5


@dataclass(frozen=True)
class Case:
    source: str  # a problem of the speed benchmark, or a file in problems/
    tolerances: tuple[float, ...]
    resolutions: tuple[int, ...] = (7, 12)  # of the fixed spaces
    patches: int | None = None
    formulation: str = "least-squares"
    is_corner_function: bool = False

    def problem(self):
        if self.source not in PROBLEMS:
            return rp.read_problem(ROOT / "problems" / self.source)
        given = PROBLEMS[self.source]
        ones = np.ones(given.dimension)
        domain = rp.Domain.polygon(L_SHAPE) if given.has_corner else rp.Domain.box(-ones, ones)
        return rp.Poisson(domain, source=given.source, boundary=[rp.Dirichlet(given.solution)], exact=given.solution)


CASES = {
    "smooth": Case("smooth", (1e-8, 1e-12)),
    "L-shape": Case("corner", (1e-8,)),
    "oscillatory": Case("oscillatory", (1e-8,), patches=36),
    "peak": Case("nist/peak.yaml", (1e-7,), patches=64),
    "layer": Case("nist/layer.yaml", (1e-8,), patches=9),
    "Kellogg": Case("kellogg.yaml", (1e-6,), (7,), is_corner_function=True),
    "slit": Case("nist/slit.yaml", (1e-7,), (7,), is_corner_function=True),
    "cube": Case("cube", (1e-6,), (5,)),
    "variational": Case("corner", (1e-5,), (7,), formulation="variational"),
}


@cache
def directions(dimension, degree):
    """Ordered so that for each k ≤ degree, the leading ones carry independent ridge polynomials of degree k."""
    candidates = half_sphere_grid(dimension, 256)
    if degree == 0:
        return candidates[:1]
    known = directions(dimension, degree - 1)
    taken, rest = (eval_gegenbauer(degree, dimension / 2, candidates @ each.T) for each in (known, candidates))
    taken = np.linalg.qr(taken)[0]
    order = scipy.linalg.qr(rest - taken @ (taken.T @ rest), mode="r", pivoting=True)[1]
    return np.vstack([known, candidates[order[: comb(degree + dimension - 1, degree) - len(known)]]])


@cache
def layout(dimension, count):
    """The directions, and the first row of each degree from 2, for `count` polynomials after the affine ones."""
    starts = [0]
    while starts[-1] < count:
        starts.append(min(count, starts[-1] + len(directions(dimension, len(starts) + 1))))
    weights = np.vstack([directions(dimension, k + 2)[:size] for k, size in enumerate(np.diff(starts))])
    return weights, directions(dimension, len(starts)), np.array(starts)


@njit(fastmath=True)
def gegenbauer(arguments, index, starts, order):
    """The profiles and their derivatives (order + 1, N, n), from the arguments (directions, n)."""
    result = np.empty((order + 1, starts[-1], arguments.shape[1]))
    for j in range(len(arguments)):
        t = arguments[j]
        old, new = np.zeros((3, len(t))), np.zeros((3, len(t)))
        new[0] = 1
        for k in range(1, len(starts) + 1):
            rise, fall = 2 * (k + index - 1), k + 2 * index - 2
            for q in range(len(t)):
                old[0, q] = rise / k * t[q] * new[0, q] - fall / k * old[0, q]
            for m in range(order):
                for q in range(len(t)):
                    old[m + 1, q] += rise * new[m, q]
            old, new = new, old
            row = starts[max(k - 2, 0)] + j
            if row < starts[k - 1]:
                for m in range(order + 1):
                    for q in range(len(t)):
                        result[m, row, q] = new[m, q]
    return result


class PolynomialSpace(LocalSpace):
    """Gegenbauer polynomials of ω·y, of index d/2. Those of different degrees are orthogonal on the unit ball."""

    @cached_property
    def _layout(self):
        return layout(self.weights.shape[1], len(self.biases))

    def profiles(self, local, order):
        _, along, starts = self._layout
        return list(gegenbauer(along @ local.T, local.shape[1] / 2, starts, order))


class AffineSpace(LocalSpace):
    """A space must have a ridge, so this has one that is zero."""

    def profiles(self, local, order):
        return [np.zeros((1, len(local))) for _ in range(order + 1)]


def polynomial_space(patch, options, resolution, corners, is_lean):
    """As many functions as the prescribed space has, lowest degrees first; or if lean, those of degree 2M − 1."""
    dimension = patch.mesh.dimension
    if is_lean:
        count = max(1, comb(round(2 * resolution) - 1 + dimension, dimension) - dimension - 1)
    else:
        count = len(dictionaries.local_space(patch, options, resolution, ()).biases)
    return PolynomialSpace(patch.frame, "polynomial", layout(dimension, count)[0], np.zeros(count), True, corners)


def affine_space(patch, options, resolution, corners):
    return AffineSpace(patch.frame, "zero", np.zeros((1, patch.mesh.dimension)), np.zeros(1), True, corners)


@cache
def legendre_modes(options, dimension, degree):
    """The Legendre polynomials themselves, as sums of the functions of a `PolynomialSpace`."""
    powers = legendre.powers(dimension, degree)
    series, count = np.diag(np.sqrt(2 * powers + 1).prod(axis=1)), max(1, len(powers) - dimension - 1)
    weights, along, starts = layout(dimension, count)
    nodes = np.polynomial.legendre.leggauss(degree + 2)[0]
    points = nodes[np.indices([len(nodes)] * dimension).reshape(dimension, -1).T]
    y = points / sqrt(dimension)
    functions = np.c_[np.ones(len(y)), y, gegenbauer(along @ y.T, dimension / 2, starts, 0)[0].T]
    sums = scipy.linalg.lstsq(functions, legendre.values(points, degree) @ series)[0]
    return Modes(degree, powers, "polynomial", weights, np.zeros(count), sums, series, degree, np.zeros(len(powers)))


@contextmanager
def substituted(local_space):
    """The package's caches of features lie behind the replaced names, and its tables last for one solve."""
    replacements = {
        "formulations.least_squares.space.local_space": local_space,
        "formulations.galerkin.space.modes_of": legendre_modes,
        "spaces.basis.LocalSpace": PolynomialSpace,
    }
    with ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(mock.patch(f"ridgepde.{name}", replacement))
        yield


def prescribed(problem, **options):
    return problem.solve(**options)


def random_ridges(seed, problem, space=None, **options):
    return problem.solve(space={**(space or {}), "sampling": "random", "seed": seed}, **options)


def polynomials(problem, is_lean=False, **options):
    with substituted(partial(polynomial_space, is_lean=is_lean)):
        return solved_in(PolynomialSpace, problem, options)


def corners_alone(problem, **options):
    with substituted(affine_space):
        u = solved_in(AffineSpace, problem, options)
    u.coefficients -= u.patches  # the zero ridges
    return u


def solved_in(kind, problem, options):
    u = problem.solve(**options)
    if not all(isinstance(piece.function.space, kind) for piece in u.piecewise.pieces):
        raise RuntimeError(f"the solver did not use {kind.__name__}; see `substituted`")
    return u


def solvers(case, seeds, with_lean):
    """Each kind of space, with one solver for each seed."""
    found = {"prescribed": [prescribed], "polynomials": [polynomials]}
    if with_lean and case.formulation == "least-squares":
        found["degree 2M − 1"] = [partial(polynomials, is_lean=True)]
    found["random"] = [partial(random_ridges, seed) for seed in seeds]
    return found | ({"corners alone": [corners_alone]} if case.is_corner_function else {})


def measured(problem, u):
    return {"coefficients": u.coefficients, "error": problem.errors(u)["l2"], "converged": u.converged}


def fixed(case, resolution, seeds):
    problem = case.problem()
    options = {"formulation": case.formulation, "space": {"resolution": resolution, "patches": case.patches}}
    runs = {
        kind: [measured(problem, solve(problem, **options)) for solve in solves]
        for kind, solves in solvers(case, seeds, with_lean=False).items()
    }
    if len({run["coefficients"] for kind in ("prescribed", "polynomials", "random") for run in runs[kind]}) > 1:
        raise RuntimeError(f"the fixed spaces of {case.source} differ in size")
    return runs


def adaptive(case, tolerance, seeds, seconds):
    """Each time is the least of the turns, so that compiling and making the dictionaries do not count."""
    problem, kinds = case.problem(), solvers(case, seeds, with_lean=True)
    times, solutions = {solve: [] for solves in kinds.values() for solve in solves}, {}
    while len(times[prescribed]) < 2 or sum(map(sum, times.values())) < seconds:
        for solve, taken in times.items():
            start = time.process_time()
            solutions[solve] = solve(problem, formulation=case.formulation, tolerance=tolerance)
            taken.append(time.process_time() - start)
    return {
        kind: [measured(problem, solutions[solve]) | {"seconds": min(times[solve])} for solve in solves]
        for kind, solves in kinds.items()
    }


def scientific(number, digits=1):
    mantissa, exponent = f"{number:.{digits}e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def cell(runs, key, text):
    """The median, and of several runs the worst in brackets."""
    values = [run[key] for run in runs]
    return text(median(values)) + (f" ({text(max(values))})" if len(values) > 1 else "") if values else ""


def print_fixed(rows):
    kinds = ["prescribed", "polynomials", "random", "corners alone"]
    table = []
    for row in rows:
        runs = row["runs"]
        errors = [cell(runs.get(kind, []), "error", scientific) for kind in kinds]
        errors[-1] += "".join(f", with {run['coefficients']}" for run in runs.get("corners alone", []))
        table.append([row["problem"], row["resolution"], f"{runs['prescribed'][0]['coefficients']:,}", *errors])
    print_table("The true error in a fixed space:", ["problem", "M", "functions", *kinds], table)


def print_adaptive(rows):
    kinds = ["prescribed", "polynomials", "degree 2M − 1", "random", "corners alone"]

    def table(title, key, text):
        lines = [
            [row["problem"], scientific(row["tolerance"], 0)]
            + [cell(row["runs"].get(kind, []), key, partial(text, row["runs"]["prescribed"][0])) for kind in kinds]
            for row in rows
        ]
        print_table(title, ["problem", "tolerance", *kinds], lines)

    table("Coefficients:", "coefficients", lambda _, count: f"{count:,.0f}")
    table("The true error:", "error", lambda _, error: scientific(error))
    table("CPU time, as a ratio to the prescribed features:", "seconds", lambda own, t: f"{t / own['seconds']:.2f}")
    missed = [
        f"{row['problem']} at {scientific(row['tolerance'], 0)} ({kind})"
        for row in rows
        for kind, runs in row["runs"].items()
        if any(not run["converged"] or run["error"] > row["tolerance"] for run in runs)
    ]
    print(f"These missed their tolerances: {', '.join(missed)}." if missed else "Every run met its tolerance.")


def main():
    options = arguments(__doc__, "problem", CASES)
    warnings.simplefilter("ignore", rp.AccuracyWarning)
    seeds, seconds, most = (SEEDS[:2], 0, 1) if options.quick else (SEEDS, SECONDS, None)
    cases = {name: CASES[name] for name in options.chosen}
    fixed_rows = [
        {"problem": name, "resolution": resolution, "runs": fixed(case, resolution, seeds)}
        for name, case in cases.items()
        for resolution in case.resolutions[:most]
    ]
    print_fixed(fixed_rows)
    adaptive_rows = [
        {"problem": name, "tolerance": tolerance, "runs": adaptive(case, tolerance, seeds, seconds)}
        for name, case in cases.items()
        for tolerance in case.tolerances[:most]
    ]
    print_adaptive(adaptive_rows)
    save_results({"fixed": fixed_rows, "adaptive": adaptive_rows}, options.out / "trial_spaces.json")


if __name__ == "__main__":
    main()
