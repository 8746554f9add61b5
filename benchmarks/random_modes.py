"""Do the bars of eigenvalues hold, and is none missed? Solves seeded random problems whose spectra are known.

    ./run python benchmarks/random_modes.py [--seeds A:B] [--only N] [--family NAME] [--limit SECONDS]

A third of them ask for the eigenvalues near a number, which may be an eigenvalue itself. A missed or spurious one
shows as an error. Exits 1 if a run claims convergence with an error above its tolerance, if an error is above its
bar, or if under 97% converge.
"""

import sys

import numpy as np
from mode_families import FAMILIES, Units
from random_problems import Run, limited, main


def drawn(seed):
    """The problem, and its true spectrum with what that may be off."""
    draw = Units(seed)
    known = FAMILIES[seed % len(FAMILIES)](draw)
    values, near = known.values * draw.eigenvalue, None
    most = min(known.most, len(values))
    count = int(draw.rng.integers(1, min(most, 30 if draw.chance(0.15) else 10) + 1))
    if draw.chance(0.35) and len(values) > count + 1:
        k = draw.rng.integers(min(most, len(values) - count - 1))
        near = values[k] + draw.chance(0.6) * draw.between(0, 1) * (values[k + 1] - values[k])
        near = float(near) if np.sort(np.abs(values - near))[count - 1] < values[-1] - near else None
    tolerance = 10 ** -draw.between(*known.digits)
    backend = "scipy" if draw.chance(0.2) else None
    options = {"modes": {"count": count, "near": near}, "tolerance": tolerance, "backend": backend}
    return known.kind(known.domain, define=draw.define, **known.keywords, **options), near, values, known.doubt


def compared(modes, near, values, doubt):
    """The largest error over the eigenvalue's size, and over its bar."""
    count, tolerance = len(modes), modes.tolerance
    sizes = np.where(values == 0, np.abs(values[values != 0]).min(), np.abs(values))
    firsts = [0]
    if near is not None:  # of two that are equally near to within the tolerance, either will do
        reach = np.sort(np.abs(values - near))[count - 1]
        is_near = np.abs(values - near) <= reach + 2 * tolerance * sizes
        firsts = [k for k in range(len(values) - count + 1) if is_near[k : k + count].all()]
    results = []
    for own in (slice(first, first + count) for first in firsts):
        errors = np.maximum(np.abs(modes.eigenvalues - values[own]) - doubt * sizes[own], 0)
        results.append((float((errors / sizes[own]).max()), float((errors / modes.eigenvalue_errors).max())))
    return min(results)


def run(seed, limit=60.0, progress=None):
    problem, *truth = drawn(seed)
    result = Run(seed, FAMILIES[seed % len(FAMILIES)].__name__, "variational", problem.options.tolerance)
    if (modes := limited(problem, result, limit, progress)) is not None:
        result.error, result.bars = compared(modes, *truth)
    return result


if __name__ == "__main__":
    sys.exit(main(__doc__, FAMILIES, run, "0:70"))
