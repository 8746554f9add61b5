"""Is the error estimate honest in time? Solves seeded random problems whose solutions are known at every saved time.

    ./run python benchmarks/random_evolutions.py [--seeds A:B] [--only N] [--family NAME] [--limit SECONDS]

Most of them report a value and an integral, and some a flux. The truths are series, closed forms and NumPy's reading of
formulas, under the quadrature of random_problems.py, whose verdicts and exit status this shares.
"""

import sys

import numpy as np
from evolution_families import FAMILIES, TimedDraw
from random_problems import Run, limited, main, quadrature

FADED = 1e-3


def drawn(seed):
    draw = TimedDraw(seed)
    story = FAMILIES[seed % len(FAMILIES)](draw)
    times = np.sort(draw.rng.uniform(0.1, 1, 3)) * story.end * draw.duration
    save = [1, 4, 10, times.tolist()][draw.rng.integers(4)]
    options = {"tolerance": 10 ** -draw.between(*story.digits)}
    if draw.chance(0.7):
        mesh, u = story.domain.mesh, "ux" if story.kind.fields["u"] else "u"
        corners = mesh.points[mesh.cells[draw.rng.integers(len(mesh.cells))]]
        options["report"] = {"mean": {"mean": u}}
        if story.is_smooth:
            options["report"]["value"] = {"value": (draw.rng.dirichlet([3] * len(corners)) @ corners).tolist(), "of": u}
        if story.pressure is not None:
            options["report"]["pressure"] = options["report"]["value"] | {"of": "p"}
        if story.flux is not None and draw.chance(0.5):
            options["report"]["heat"] = {"flux": "xmin"}
    time = {"end": story.end * draw.duration, "save": save} | story.start
    return draw, story, story.kind(story.domain, define=draw.define, time=time, **story.keywords, **options)


def level_of(draw, story, time, mean):
    if story.level != "walls":
        return np.clip(mean, *story.level or (0, 0))
    mesh, held = story.domain.mesh, story.domain.mesh.facet_cells[:, 1] < 0
    for condition in story.keywords["boundary"]:
        if condition.key == "neumann":
            held[story.domain.facets_in(condition.tag)] = False
    ends, shares = (
        (mesh.points[mesh.facets[held]] - draw.origin) / draw.scale,
        np.linspace(1e-9, 1 - 1e-9, 200)[:, None, None],
    )
    x = (ends[:, 0] + shares * (ends[:, 1] - ends[:, 0])).reshape(-1, 2)
    values = story.truth(x, time).reshape(len(x), -1)
    return np.clip(mean, values.min(axis=0), values.max(axis=0))


def judged(draw, story, problem, evolution):
    """The worst relative L² error over the saved times, and the worst error of a report over its bar."""
    mesh, largest, errors, bars = story.domain.mesh, 0.0, [], [0.0]
    cells = (mesh.points[mesh.cells] - draw.origin) / draw.scale
    for time, state in zip([0, *evolution.times / draw.duration], [None, *evolution.states], strict=True):
        width = story.width(time or story.end) if callable(story.width) else story.width
        rules = [quadrature(cells, width if callable(width) else lambda _, w=width: w, count) for count in (9, 7)]
        known = [story.truth(x, time).reshape(len(x), -1) for x, _ in rules]
        means = [weights @ values / weights.sum() for (_, weights), values in zip(rules, known, strict=True)]
        (x, weights), level = rules[0], level_of(draw, story, time, means[0])
        size = np.sqrt(min((weights @ each**2).sum() for each in (known[0], known[0] - level)))
        largest = max(largest, size)
        if state is None or (not time and story.start.get("initial") != "exact"):
            continue
        gap = np.sqrt((weights @ (state(draw.placed(x)).reshape(known[0].shape) - known[0]) ** 2).sum())
        # Coordinates far from the origin are rounded, and so is a level.
        noise = 1e-13 * (10 + np.abs(draw.origin).max() / draw.scale) * np.abs(known[0]).max()
        errors.append(max(gap - noise, 0) / (max(size, FADED * largest) or 1))
        found, given = problem.report(state), problem.report_errors(state)
        for quantity in problem.reports:
            if quantity.kind == "mean":
                truth, doubt = means[0][0], 3 * abs(means[0][0] - means[1][0]) + noise
            elif quantity.name == "pressure":
                point = (quantity.point[None] - draw.origin) / draw.scale
                truth = story.pressure(point, time)[0, 0] - weights @ story.pressure(x, time)[:, 0] / weights.sum()
                doubt = noise * draw.unit
            elif quantity.kind == "value":
                truth, doubt = np.ravel(story.truth((quantity.point[None] - draw.origin) / draw.scale, time))[0], noise
            else:
                truth, doubt = story.flux(time), 1e-11 * abs(story.flux(time))
            bars.append(max(abs(found[quantity.name] - truth) - doubt, 0) / (given[quantity.name] or 1e-300))
    return float(max(errors, default=np.nan)), float(max(bars))


def run(seed, limit=60.0, progress=None):
    draw, story, problem = drawn(seed)
    result = Run(seed, FAMILIES[seed % len(FAMILIES)].__name__, story.kind.kind[:13], problem.options.tolerance)
    if (evolution := limited(problem, result, limit, progress)) is not None:
        result.error, result.bars = judged(draw, story, problem, evolution)
    return result


if __name__ == "__main__":
    sys.exit(main(__doc__, FAMILIES, run, "0:100"))
