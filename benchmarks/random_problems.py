"""Is the error estimate honest? Solves seeded random problems whose solutions are known.

    ./run python benchmarks/random_problems.py [--seeds A:B] [--only N] [--family NAME] [--limit SECONDS]

Half of them report a value, a slope, an integral and, on many shapes, a flux. The truths come from NumPy's reading of
the formula and a quadrature of this script's own. Exits 1 if a run claims convergence with an error above its
tolerance, if an error is above 3 times its estimate or above its bar, or if under 97% converge.
"""

import argparse
import itertools
import signal
import sys
import time
import warnings
from dataclasses import dataclass

import numpy as np
from random_families import FAMILIES, Draw

import ridgepde as rp

LEAST_CONVERGED, MOST_ERROR_PER_ESTIMATE = 0.97, 3
LONGEST_EDGE = {2: 0.25, 3: 0.6}  # of a quadrature cell, in a domain of size 1 or 2
GAUSS_POINTS = 6
FUNCTIONS = {"sin": np.sin, "cos": np.cos, "exp": np.exp, "tanh": np.tanh, "atan2": np.arctan2}


@dataclass
class Run:
    seed: int
    family: str
    formulation: str
    tolerance: float
    estimate: float = np.nan
    error: float = np.nan
    bars: float = 0.0  # the largest error of a reported quantity, over its bar
    unknowns: int = 0
    seconds: float = 0.0
    converged: bool = False
    reason: str = ""

    @property
    def is_false_claim(self):
        return self.converged and not self.error <= self.tolerance

    @property
    def is_underestimate(self):
        return self.error > MOST_ERROR_PER_ESTIMATE * self.estimate

    def __str__(self):
        flags = "FALSE CLAIM " * self.is_false_claim + "UNDERESTIMATE " * self.is_underestimate
        flags += "FAILED BAR " * (self.bars > 1)
        return (
            f"{self.seed:4} {self.family:10} {self.formulation:13} {self.tolerance:9.0e} {self.estimate:8.1e} "
            f"{self.error:8.1e} {self.bars:5.2f} {self.unknowns:8} {self.seconds:6.2f} "
            f"{'yes' if self.converged else 'no':9} {flags}{self.reason}"
        ).rstrip()


def drawn(seed, families=FAMILIES):
    """The units, the case, and the problem with its tolerance and formulation."""
    family = families[seed % len(families)]
    draw = Draw(seed, 3 if (is_solid := family.__name__ == "cuboid") else 2)
    tolerance = 10.0 ** -int(draw.rng.integers(3, 7 if is_solid else 10))
    formulation = "variational" if draw.chance(0.4) else "least-squares"
    case = family(draw)
    tolerance = draw.power(-2.5, -1) if draw.chance(0.25) else max(tolerance, case.tightest)
    options = {"tolerance": tolerance, "formulation": case.keywords.pop("formulation", formulation)}
    if case.may_shift and not case.has_mean_zero and draw.chance(0.4):
        case.offset = draw.power(1, 3.5)
        case.exact = f"{case.offset} + {case.exact}"
    if draw.chance(0.5) and not case.has_mean_zero:
        mesh, u = case.domain.mesh, "ux" if isinstance(case.exact, list) else "u"
        case.cell = int(draw.rng.integers(len(mesh.cells)))
        point = (draw.rng.dirichlet(3 * np.ones(mesh.dimension + 1)) @ mesh.points[mesh.cells[case.cell]]).tolist()
        options["report"] = {
            "value": {"value": point, "of": u},
            "slope": {"value": point, "of": f"{u}_x"},
            "total": {"integral": u},
        } | ({"heat": {"flux": case.side}} if case.side else {})
    return draw, case, case.kind(case.domain, define=draw.define, exact=case.exact, **case.keywords, **options)


def quadrature(simplices, width, count=GAUSS_POINTS):
    """Points (n, d) and weights (n,) on simplices (m, d + 1, d), bisected until they are no longer than `width`."""
    dimension, done = simplices.shape[2], []
    edges = np.array(list(itertools.combinations(range(dimension + 1), 2)))
    while len(simplices):
        lengths = np.linalg.norm(simplices[:, edges[:, 0]] - simplices[:, edges[:, 1]], axis=2)
        allowed = np.minimum(LONGEST_EDGE[dimension], width(simplices.mean(axis=1)) if width else np.inf)
        is_long = lengths.max(axis=1) > allowed
        done.append(simplices[~is_long])
        first, second, rows = simplices[is_long], simplices[is_long], np.arange(is_long.sum())
        a, b = edges[lengths[is_long].argmax(axis=1)].T
        first[rows, a] = second[rows, b] = (first[rows, a] + first[rows, b]) / 2
        simplices = np.concatenate([first, second])
    simplices = np.concatenate(done)
    nodes, weights = np.polynomial.legendre.leggauss(count)
    index = np.array(list(itertools.product(range(count), repeat=dimension)))
    cube = (nodes[index] + 1) / 2
    left = np.cumprod(np.c_[np.ones(len(cube)), 1 - cube[:, :-1]], axis=1)  # Duffy's map from the cube
    spans = simplices[:, 1:] - simplices[:, :1]
    weights = np.outer(np.abs(np.linalg.det(spans)), (weights[index] / 2 * left).prod(axis=1))
    return (simplices[:, :1] + (cube * left) @ spans).reshape(-1, dimension), weights.ravel()


def formula_at(draw, formula, x, **more):
    """Its values (n, c) at points (n, d)."""
    names = FUNCTIONS | more | dict(zip(draw.axes, ((x - draw.origin) / draw.scale).T, strict=True))
    return np.stack([eval(text.replace("^", "**"), names) for text in np.atleast_1d(formula)], axis=1)


def _atan2(y, x):
    return np.arctan2(y.real, x.real) + 1j * (x.real * y.imag - y.real * x.imag) / (x.real**2 + y.real**2)


def _slopes(draw, formula, x, radius):
    """(2, n), by a complex step; for a complex formula, by Cauchy's integral over a circle of this radius."""
    if np.iscomplexobj(formula_at(draw, formula, x[:1])):
        steps, part = radius * np.exp(2j * np.pi * np.arange(12) / 12), np.asarray
    else:
        steps, part = [1e-20j * draw.scale], np.real
    terms = [[formula_at(draw, formula, x + h * axis, atan2=_atan2)[:, 0] / h for h in steps] for axis in np.eye(2)]
    return part(np.mean(terms, axis=1))


def true_flux(draw, case):
    """Through the case's side, and what that may be off."""
    mesh, totals = case.domain.mesh, []
    ends = mesh.points[mesh.facets[facets := case.domain.facets_in(case.side)]]
    spans, inside = ends[:, 1] - ends[:, 0], mesh.points[mesh.cells[mesh.facet_cells[facets, 0]]].mean(axis=1)
    normals = spans @ [[0, -1], [1, 0]]
    normals *= np.sign(((ends[:, 0] - inside) * normals).sum(axis=1))[:, None]
    for count in (60, 45):
        nodes, weights = np.polynomial.legendre.leggauss(count)
        x = (ends[:, :1] + (nodes[:, None] + 1) / 2 * spans[:, None]).reshape(-1, 2)
        u, slopes = formula_at(draw, case.exact, x)[:, 0], _slopes(draw, case.exact, x, 3e-4 * count * draw.scale)
        given = np.array(case.keywords.get("diffusion", 1), object)
        tensor = np.array([formula_at(draw, f"{each} + 0*X", x, u=u)[:, 0] for each in given.ravel()])
        fluxes = np.einsum("ijn,jn->in", tensor.reshape(2, 2, -1), slopes) if given.ndim else tensor * slopes
        totals.append((fluxes.T.reshape(len(ends), count, 2) * normals[:, None]).sum(axis=(0, 2)) @ weights / 2)
    noise = 1e-14 * (np.abs(u).max() + np.abs(slopes).max() * np.abs(x).max()) * np.abs(tensor).max()
    return totals[0], abs(totals[0] - totals[1]) + noise


def worst_bar(draw, case, problem, solution):
    """The largest error of a report over its bar, less what the truth itself may be off."""
    if not problem.reports:
        return 0.0
    mesh, totals, point = case.domain.mesh, np.zeros(3, complex), problem.reports[0].point
    for region, formula in (case.exact if isinstance(case.exact, dict) else {None: case.exact}).items():
        cells = np.arange(len(mesh.cells)) if region is None else case.domain.cells_in(region)
        for k, count in enumerate((GAUSS_POINTS + 4, GAUSS_POINTS + 1)):
            points, weights = quadrature((mesh.points[mesh.cells[cells]] - draw.origin) / draw.scale, case.width, count)
            terms = weights * formula_at(draw, formula, draw.placed(points))[:, 0] * draw.scale**mesh.dimension
            totals[k] += terms.sum()
        totals[2] += np.abs(terms).sum()
        if case.cell in cells:
            step = 1e-5 * draw.scale
            along = formula_at(draw, formula, point + np.outer([0, 1, -1, 2, -2], step * np.eye(len(point))[0]))[:, 0]
    near, far = (along[1] - along[2]) / (2 * step), (along[3] - along[4]) / (4 * step)
    # Coordinates far from the origin are rounded.
    noise = 1e-14 * (10 + np.abs(draw.origin).max() / draw.scale)
    # A formula's own constants are rounded too, relative to the whole solution.
    size = max(np.abs(along).max() + abs(near) * draw.scale, totals[2].real / case.domain.measure)
    truths = {
        "value": (along[0], noise * size),
        "slope": ((4 * near - far) / 3, noise * size / step + abs(near - far) / 100),
        "total": (totals[0], abs(totals[0] - totals[1]) + noise * totals[2].real),
    } | ({"heat": true_flux(draw, case)} if case.side else {})
    found, bars = problem.report(solution), problem.report_errors(solution)
    return max(max(abs(found[name] - value) - doubt, 0) / bars[name] for name, (value, doubt) in truths.items())


def true_error(draw, case, solution):
    """The relative L² error. Beside an offset, it is relative to no more than the solution's range."""
    mesh, parts = case.domain.mesh, []
    for region, formula in (case.exact if isinstance(case.exact, dict) else {None: case.exact}).items():
        cells = mesh.cells if region is None else mesh.cells[case.domain.cells_in(region)]
        points, weights = quadrature((mesh.points[cells] - draw.origin) / draw.scale, case.width)
        x = draw.placed(points)
        known = formula_at(draw, formula, x)
        parts.append((weights, known, solution(x, region).reshape(known.shape)))
    weights, known, found = map(np.concatenate, zip(*parts, strict=True))
    if case.has_mean_zero:
        known = known - weights @ known / weights.sum()
    size = min((weights @ np.abs(known) ** 2).sum(), weights.sum() * np.ptp(known) ** 2 if case.offset else np.inf)
    return float(np.sqrt((weights @ np.abs(found - known) ** 2).sum() / size))


def _out_of_time(*_):
    raise TimeoutError("past the time limit")


def limited(problem, result, limit, progress):
    """Its solution, whose facts go into `result`; None if it fails, or takes over `limit` seconds of CPU time."""
    start, handler = time.process_time(), signal.signal(signal.SIGPROF, _out_of_time)
    signal.setitimer(signal.ITIMER_PROF, limit)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rp.AccuracyWarning)
            solution = problem.solve(progress=progress)
    except Exception as error:  # one failure must not lose the other runs
        if progress:
            raise
        result.reason = f"{type(error).__name__}: {error}"
        return None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        result.seconds = time.process_time() - start
    result.estimate, result.unknowns = solution.error_estimate, solution.unknowns
    result.converged, result.reason = solution.converged, solution.reason or ""
    return solution


def run(seed, limit=60.0, progress=None, families=FAMILIES):
    draw, case, problem = drawn(seed, families)
    result = Run(seed, families[seed % len(families)].__name__, problem.options.formulation, problem.options.tolerance)
    if (solution := limited(problem, result, limit, progress)) is not None:
        result.error, result.bars = true_error(draw, case, solution), float(worst_bar(draw, case, problem, solution))
    return result


def summarise(runs):
    """Print the totals, and return whether the targets are met."""
    false = [each.seed for each in runs if each.is_false_claim]
    low = [each.seed for each in runs if each.is_underestimate]
    missed = [each.seed for each in runs if not each.converged]
    share, seconds = 1 - len(missed) / len(runs), [each.seconds for each in runs]
    print(f"\nproblems: {len(runs)}\nconverged: {share:.1%}; not: {missed}\nfalse claims: {len(false)} {false}")
    print(f"errors above {MOST_ERROR_PER_ESTIMATE} times the estimate: {len(low)} {low}")
    failed = [each.seed for each in runs if each.bars > 1]
    print(f"failed bars: {len(failed)} {failed}; worst error over its bar: {max(each.bars for each in runs):.2g}")
    for formulation in sorted({each.formulation for each in runs}):
        if ratios := [r.error / r.estimate for r in runs if r.formulation == formulation and r.estimate > 0]:
            print(f"error / estimate, {formulation}: median {np.median(ratios):.2g}, worst {max(ratios):.2g}")
    print(f"CPU seconds: median {np.median(seconds):.2g}, worst {max(seconds):.3g}, total {sum(seconds):.0f}")
    return not false and not low and not failed and share >= LEAST_CONVERGED


def main(description=__doc__, families=FAMILIES, run=run, seeds="0:200"):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", default=seeds, metavar="A:B", help="from A up to but not including B")
    parser.add_argument("--only", type=int, metavar="N", help="one seed, with its steps and any traceback")
    parser.add_argument("--family", choices=sorted({family.__name__ for family in families}))
    parser.add_argument("--limit", type=float, default=60, metavar="SECONDS", help="of CPU time for each problem")
    given = parser.parse_args()
    seeds = range(*map(int, given.seeds.split(":"))) if given.only is None else [given.only]
    seeds = [seed for seed in seeds if given.family in (None, families[seed % len(families)].__name__)]
    if not seeds:
        parser.error("no seed is selected")
    print("seed family     formulation   tolerance estimate    error  bars unknowns  CPU s converged reason")
    runs = []
    for seed in seeds:
        runs.append(run(seed, given.limit, None if given.only is None else print))
        print(runs[-1], flush=True)
    return 0 if summarise(runs) else 1


if __name__ == "__main__":
    sys.exit(main())
