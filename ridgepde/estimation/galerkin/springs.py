"""Compiled loops over the points of a face, for its residuals.

Each side of a face is a spring, whose compliance is the length that it resolves over its diffusion. A jump of the
value stretches the two springs in series, and a jump of the flux loads them in parallel. The energies of these two
are the squared error indicators. An array's first axis has length 1 where it does not vary.
"""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.compiled import kernel

UNLIMITED = np.array([np.inf])
JUMP, FLUX = 0, 1
NOW, LOWER, PAIRED = 0, 1, 2


@kernel("f2 f5 f2 f i f1")
def spring(normals: Floats, factors: Floats, matrix: Floats, thinnest: float, degree: int, limits: Floats) -> Floats:
    """The length (q,) that one side resolves, at most `limits`, and its compliance (q,).

    `factors` are a weak form's and `matrix` is the box's; `thinnest` is the least width over the diffusion's root.
    """
    d, count, out = normals.shape[1], factors.shape[2], np.empty((2, len(normals)))
    diffusion = speed = reaction = length = 0.0
    for q in range(len(normals)):
        is_new = q == 0 or len(factors) > 1
        for a in range(d):
            is_new = is_new or normals[q, a] != normals[q - 1, a]
        if is_new:
            form, diffusion, speed, reaction, squares = factors[min(q, len(factors) - 1)], 1.0, 0.0, 0.0, 0.0
            for c in range(count):
                along = 0.0
                for a in range(d):
                    speed = max(speed, abs(form[0, c, c, 1 + a] - form[1 + a, c, c, 0]))
                    for b in range(d):
                        along += normals[q, a] * form[1 + a, c, c, 1 + b] * normals[q, b]
                diffusion *= abs(along) ** (1 / count) if count > 1 else abs(along)
                reaction = max(reaction, form[0, c, c, 0])
            for a in range(d):
                local = 0.0
                for b in range(d):
                    local += matrix[a, b] * normals[q, b]
                squares += local**2
            # However long the patch, a residual that waves across its thinnest direction dies within one such wave.
            length = min(1 / (np.sqrt(squares) * (degree + 1)), thinnest * np.sqrt(diffusion) / degree)
        out[0, q] = own = min(length, limits[min(q, len(limits) - 1)])
        out[1, q] = own / (diffusion + speed * own + reaction * own**2 + 1e-300)
    return out


@kernel("F4 i1 f1 f F4")
def share_seam(springs: Floats, owners: Ints, resistances: Floats, ratio: float, stiffnesses: Floats) -> None:
    """Write the stiffnesses (sides, 2, c, q) from the springs (fields, sides, 2, q) of each component's field.

    A jump strains the softer side and a load the stiffer. The larger patch is the likelier cause of either, and the
    first is `ratio` times the second.
    """
    for c in range(len(owners)):
        for q in range(springs.shape[3]):
            first, second = springs[owners[c], 0, 1, q], springs[owners[c], 1, 1, q]
            series = first + second + resistances[min(q, len(resistances) - 1)]
            for kind in range(2):
                weight = 1 / series if kind == JUMP else first * (second / (first + second))
                seconds = weight / (1 + (first / second if kind == JUMP else second / first) * ratio)
                stiffnesses[0, kind, c, q], stiffnesses[1, kind, c, q] = weight - seconds, seconds


@kernel("f2 f3 f1 i", fastmath=True)
def stiffening(x: Floats, segments: Floats, lengths: Floats, degree: int) -> Floats:
    """The factor (q,) by which springs of these lengths shorten toward singular edges (n, 2, d).

    A jump there peaks as narrowly as the modes allow, which at the end of a face is one more factor of the degree.
    """
    factors = np.empty(len(x))
    for q in range(len(x)):
        least = np.inf
        for ends in segments:
            along, span, squares = 0.0, 1e-300, 0.0
            for a in range(x.shape[1]):
                along += (x[q, a] - ends[0, a]) * (ends[1, a] - ends[0, a])
                span += (ends[1, a] - ends[0, a]) ** 2
            along = min(max(along / span, 0.0), 1.0)
            for a in range(x.shape[1]):
                squares += (x[q, a] - ends[0, a] - along * (ends[1, a] - ends[0, a])) ** 2
            least = min(least, squares)
        factors[q] = max(1.0, 1 / (np.sqrt(least) / lengths[q] + 1 / degree))
    return factors


@kernel("F4 f2 f5 f3 f i F4", fastmath=True)
def add_traces(
    jets: Floats, normals: Floats, factors: Floats, constant: Floats, sign: float, columns: int, sums: Floats
) -> None:
    """Add one side's values and normal fluxes to sums (2, q, c, k), from its jets (q, 1 + d, c, k).

    The first of every `columns` is a solution of the law, and the others are adjoints.
    """
    width, count, size = jets.shape[1:]
    for q in range(len(jets)):
        form, given = factors[min(q, len(factors) - 1)], constant[min(q, len(constant) - 1)]
        for c in range(count):
            values, fluxes = sums[JUMP, q, c], sums[FLUX, q, c]
            for k in range(size):
                values[k] += sign * jets[q, 0, c, k]
            for b in range(width):
                for e in range(count):
                    own, adjoint, jet = 0.0, 0.0, jets[q, b, e]
                    for a in range(1, width):
                        own += sign * normals[q, a - 1] * form[a, c, e, b]
                        adjoint += sign * normals[q, a - 1] * form[b, e, c, a]
                    for k in range(size):
                        fluxes[k] += adjoint * jet[k]
                    for k in range(0, size, columns):
                        fluxes[k] += (own - adjoint) * jet[k]
            for a in range(1, width):
                for k in range(0, size, columns):
                    fluxes[k] += sign * normals[q, a - 1] * given[a, c]


@kernel("F4 F4 F1 F3 i2 F4 F2", fastmath=True, nogil=True)
def add_energies(
    sums: Floats, stiffnesses: Floats, weights: Floats, own: Floats, runs: Ints, energies: Floats, nearby: Floats
) -> None:
    """Add each side's share of the energies of the mismatches (2, c, 2 × columns, q) on runs of points.

    A row of `runs` has a face's first point, its number of them, and of sides. `stiffnesses` (sides, 2, c, q) turn
    squares into that share, and `own` are the springs (sides, 2, q). There are two rows of `energies` (…, 2, 3,
    columns) for each face, and of `nearby` (…, 2), which takes u's squared L² error and its largest.
    """
    columns = energies.shape[3]
    for run in range(len(runs)):
        start, total = runs[run, 0], runs[run, 1]
        densities, weighted = np.empty(total), np.empty(total)
        for side in range(runs[run, 2]):
            row = 2 * run + side
            for q in range(total):
                densities[q] = 0
            for kind in range(2):
                for c in range(sums.shape[1]):
                    stiffness, first, areas = (
                        stiffnesses[side, kind, c, start:],
                        sums[kind, c, 0, start:],
                        weights[start:],
                    )
                    for q in range(total):
                        densities[q] += stiffness[q] * first[q] ** 2
                        weighted[q] = areas[q] * stiffness[q]
                    for k in range(columns):
                        mismatches, earlier = sums[kind, c, k, start:], sums[kind, c, columns + k, start:]
                        now = lower = paired = 0.0
                        for q in range(total):
                            now += weighted[q] * mismatches[q] ** 2
                            lower += weighted[q] * earlier[q] ** 2
                            paired += weighted[q] * first[q] * mismatches[q]
                        energies[row, kind, NOW, k] += now
                        energies[row, kind, LOWER, k] += lower
                        energies[row, kind, PAIRED, k] += paired
            for q in range(total):
                square = densities[q] * own[side, 1, start + q]
                nearby[row, 0] += weights[start + q] * square * own[side, 0, start + q] / 2
                nearby[row, 1] = max(nearby[row, 1], np.sqrt(square))
