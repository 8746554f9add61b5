"""Compiled loops over the points of a face, for its residuals.

Each side of a face is a spring, whose compliance is the length that it resolves over its diffusion. A jump of the
value stretches the two springs in series, and a jump of the flux loads them in parallel. The energies of these two
are the squared error indicators. An array's first axis has length 1 where it does not vary.
"""

from __future__ import annotations

import numpy as np
from numba import njit

from ridgepde.arrays import Floats

UNLIMITED = np.array([np.inf])
JUMP, FLUX = 0, 1
NOW, LOWER, PAIRED = 0, 1, 2


@njit(cache=True, error_model="numpy")
def spring(normals: Floats, factors: Floats, matrix: Floats, thinnest: float, degree: int, limits: Floats) -> Floats:
    """The length (q,) that one side resolves, at most `limits`, and its compliance (q,).

    `factors` are a weak form's and `matrix` is the box's; `thinnest` is the least width over the diffusion's root.
    """
    d, count, out = normals.shape[1], factors.shape[2], np.empty((2, len(normals)))
    for q in range(len(normals)):
        form, diffusion, speed, reaction, squares = factors[min(q, len(factors) - 1)], 1.0, 0.0, 0.0, 0.0
        for c in range(count):
            along = 0.0
            for a in range(d):
                speed = max(speed, abs(form[0, c, c, 1 + a] - form[1 + a, c, c, 0]))
                for b in range(d):
                    along += normals[q, a] * form[1 + a, c, c, 1 + b] * normals[q, b]
            diffusion, reaction = diffusion * abs(along) ** (1 / count), max(reaction, form[0, c, c, 0])
        for a in range(d):
            local = 0.0
            for b in range(d):
                local += matrix[a, b] * normals[q, b]
            squares += local**2
        # However long the patch, a residual that waves across its thinnest direction dies within one such wave.
        length = min(1 / (np.sqrt(squares) * (degree + 1)), thinnest * np.sqrt(diffusion) / degree)
        out[0, q] = length = min(length, limits[min(q, len(limits) - 1)])
        out[1, q] = length / (diffusion + speed * length + reaction * length**2 + 1e-300)
    return out


@njit(cache=True, fastmath=True, error_model="numpy")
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


@njit(cache=True, fastmath=True, error_model="numpy")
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


@njit(cache=True, fastmath=True, error_model="numpy")
def add_energies(
    sums: Floats, stiffnesses: Floats, weights: Floats, own: Floats, energies: Floats, nearby: Floats
) -> None:
    """Add one side's share of the mismatches' energies (2, 3, columns), as `Residuals` holds them.

    `stiffnesses` (2, q, c) turn their squares into that share, and `own` is the side's spring. `nearby` (2,) takes
    what they mean for u: its squared L² error, and its largest.
    """
    columns = energies.shape[2]
    for q in range(len(weights)):
        density = 0.0
        for kind in range(2):
            for c in range(sums.shape[2]):
                mismatches, stiffness = sums[kind, q, c], stiffnesses[kind, q, c]
                density += stiffness * mismatches[0] ** 2
                for k in range(columns):
                    energies[kind, NOW, k] += weights[q] * stiffness * mismatches[k] ** 2
                    energies[kind, LOWER, k] += weights[q] * stiffness * mismatches[columns + k] ** 2
                    energies[kind, PAIRED, k] += weights[q] * stiffness * mismatches[0] * mismatches[k]
        error = np.sqrt(density * own[1, q])
        nearby[0] += weights[q] * error**2 * own[0, q] / 2
        nearby[1] = max(nearby[1], error)
