"""A much finer answer to a problem file, on the geometry of its mesh, with its own uncertainty.

Each level raises the degree and adds a layer along the singular edges that matter. That divides the error by about
ten. The uncertainty is a third of the change from the level before, which is a bound if the error fell by four. A peak
stress settles less evenly, so its uncertainty is the whole change.
"""

import math
import time

import numpy as np
from ruamel.yaml import YAML

from parts.cells import Cells
from parts.elements import Solved
from parts.grading import Graded
from parts.judging import Reference, distance

SAMPLES, AIM = 3000, 0.2  # the aim is the uncertainty over the tolerance
MOST_UNKNOWNS, HIGHEST_DEGREE = {1: 450_000, 2: 450_000, 3: 330_000}, 8  # by the number of components
GRADED_SHARES = (0.92, 0.8, 0.6, 0.3)  # of the indicators at singular vertices: the first that is affordable
STRESS_TOLERANCE = 1e-2
UNCERTAIN_SHARE = 1 / 3  # of the change between levels


def level_of(problem, mean):
    """The number nearest to the mean in the range of the Dirichlet and ambient data."""
    data = [entry["dirichlet"] for entry in problem["boundary"] if "dirichlet" in entry]
    data += [e["robin"]["value"] / e["robin"]["coefficient"] for e in problem["boundary"] if "robin" in e]
    return np.clip(mean, np.min(data, axis=0), np.max(data, axis=0))


def size_of(report, value, solved, level, spread):
    """What a quantity's tolerance is relative to."""
    if "flux" in report:
        return max(np.linalg.norm(value), 1e-3 * sum(np.linalg.norm(solved.flux(tag)) for tag in solved.conditions))
    if report.get("max") == "von_mises":
        return value
    if report.get("mean", "u") != "u":
        level = level["xyz".index(report["mean"][1])]
    return max(np.linalg.norm(value - level), spread)


def count_unknowns(graded, degree, components):
    d, cells = graded.points.shape[1], len(graded.simplices)
    counts = [len(np.unique(graded.simplices)), len(graded.edges()[0]), cells]
    if d == 3:
        counts.insert(2, 2 * cells + len(graded.facets) // 2)
    return components * sum(count * math.comb(degree - 1, k) for k, count in enumerate(counts))


def near_peaks(problem, graded, solved):
    """The vertices of a wall at which its stress is near the reported peak."""
    found = []
    for report in problem["report"].values():
        if report.get("max") == "von_mises":
            facets = graded.facets[graded.tags == report["tag"]]
            stress = solved.at(graded.points[facets].mean(axis=1), "von_mises")[:, 0]
            highest = stress.argsort()[-12:]
            found += facets[highest[stress[highest] > 0.9 * stress.max()]].ravel().tolist()
    return found


def finer(problem, graded, solved, most_unknowns):
    """The mesh of the next level, or None if there is none that can be afforded."""
    most_unknowns = most_unknowns or MOST_UNKNOWNS[solved.u.dim]
    if count_unknowns(graded, solved.degree + 1, solved.u.dim) > most_unknowns:
        return None
    candidates = np.unique(graded.ridges)
    weights = np.repeat(solved.indicators(), graded.simplices.shape[1])
    scores = np.bincount(graded.simplices.ravel(), weights)[candidates]
    ranked, before = candidates[np.argsort(-scores)], np.cumsum([0, *np.sort(scores)[::-1]])[:-1]
    start = graded.halved(near_peaks(problem, graded, solved))
    # A value at a singular vertex settles only as fast as the cells shrink there, however little energy they hold.
    for report in problem["report"].values():
        if "value" in report and len(candidates):
            gaps = np.linalg.norm(graded.points[candidates] - report["value"], axis=1)
            probed = candidates[gaps < 1e-9 * np.ptp(graded.points, axis=0).max()]
            start = start.layered(probed).layered(probed)
    for share in GRADED_SHARES:
        mesh = start.layered(ranked[before < share * scores.sum()])
        if graded.points.shape[1] == 2:  # where layers cost next to nothing
            mesh = mesh.layered(candidates)
        if count_unknowns(mesh, solved.degree + 1, solved.u.dim) <= most_unknowns:
            return mesh
    return None


def compute(path, aim=AIM, most_unknowns=None, progress=None):
    start, problem = time.process_time(), YAML(typ="safe").load(path)
    cells, tolerance = Cells.read(path.parent / problem["domain"]["mesh"]), problem["solve"]["tolerance"]
    *sites, weights = cells.samples(SAMPLES)
    graded, earlier = Graded.of(cells), None
    for degree in range(2, HIGHEST_DEGREE + 1):
        solved = Solved(problem, cells, graded, degree)
        values = solved.at(cells.straight(*sites))
        level = level_of(problem, weights @ values)
        spread = distance(values, level, weights)
        size, quantities = min(distance(values, 0, weights), spread), {}
        uncertainty = UNCERTAIN_SHARE * distance(values, earlier.values, weights) / size if earlier else np.inf
        for name, report in problem["report"].items():
            value, is_stress = solved.quantity(report), "von_mises" in report.values()
            change = np.linalg.norm(value - earlier.quantities[name]["value"]) if earlier else np.inf
            if "value" in report:  # at one point, two levels may agree by chance
                change = max(change, uncertainty * size / UNCERTAIN_SHARE)
            quantities[name] = {
                "value": value.tolist(),
                "uncertainty": float(change if is_stress else UNCERTAIN_SHARE * change),
                "size": float(size_of(report, value, solved, level, spread)),
                "tolerance": report.get("tolerance", STRESS_TOLERANCE if is_stress else tolerance),
            }
        about = {"degree": degree, "unknowns": solved.u.space.ndof, "seconds": time.process_time() - start}
        earlier = Reference(cells.mapped(*sites), weights, values, size, tolerance, uncertainty, quantities, about)
        if progress:
            progress(earlier)
        if earlier.doubt <= aim or (graded := finer(problem, graded, solved, most_unknowns)) is None:
            break
    return earlier
