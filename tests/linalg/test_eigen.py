"""Shift and invert on block systems, against LAPACK on the whole matrix."""

import os
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import linalg

from ridgepde.linalg.eigen.lanczos import dominant
from ridgepde.linalg.eigen.pencil import Eigenpairs, Pencil

HAS_SLEPC = find_spec("slepc4py") is not None or "CI" in os.environ
LIBRARIES = pytest.mark.parametrize("library", ["arpack", "slepc"] if HAS_SLEPC else ["arpack"])


def chains(copies=1, length=40, size=8, well=0.0):
    """Equal chains of random blocks that do not touch, and their eigenvalues."""
    rng = np.random.default_rng(1)
    links = rng.normal(size=(length, size, size))
    masses = [each @ each.T / size + np.eye(size) for each in rng.normal(size=(length, size, size))]
    blocks = {(k, k): links[k] @ links[k].T + links[k - 1].T @ links[k - 1] + np.eye(size) for k in range(length)}
    blocks[0, 0] -= well * masses[0]
    for k in range(length - 1):
        blocks[k, k + 1], blocks[k + 1, k] = links[k], links[k].T
    whole = np.block([[blocks.get((i, j), np.zeros((size, size))) for j in range(length)] for i in range(length)])
    values = linalg.eigh(whole, linalg.block_diag(*masses), eigvals_only=True)
    blocks = {(i + n * length, j + n * length): block for (i, j), block in blocks.items() for n in range(copies)}
    return Pencil(blocks, masses * copies), values.repeat(copies)


@pytest.mark.parametrize("below", [0, 1, 57, 319])
def test_an_indefinite_factor_solves_and_counts(below):
    pencil, values = chains()
    shift = values[below] - 1e-4
    factor, x = pencil.factor(shift), np.random.default_rng(0).normal(size=(len(values), 2))
    assert factor.negatives == below
    np.testing.assert_allclose(factor.solve(pencil.times(x) - shift * pencil.mass @ x), x, atol=1e-7)


@LIBRARIES
def test_the_count_shows_a_missed_copy_and_a_further_search_finds_it(library):
    pencil, values = chains(copies=3)
    shift = values[150] + (values[153] - values[150]) / 10
    pairs, radius = Eigenpairs(pencil, shift, pencil.factor(shift), 1e-10, library), 2 * (shift - values[150])
    for missing in 2, 1, 0:
        pairs.extend(1)
        assert pairs.missing(radius) == missing
    np.testing.assert_allclose(pairs.values, values[150:153], rtol=1e-11)
    np.testing.assert_allclose(pairs.vectors.T @ pencil.mass @ pairs.vectors, np.eye(3), atol=1e-12)
    assert pairs.library == library


@LIBRARIES
def test_values_above_a_deep_well_are_found_from_a_nearer_shift(library):
    pencil, values = chains(well=1e6)
    pairs = Eigenpairs(pencil, *pencil.factor_below(0.0, 1.0), 1e-8, library)
    pairs.extend(12)
    np.testing.assert_allclose(pairs.values, values[:12], rtol=1e-7)


@LIBRARIES
def test_an_interruption_leaves_the_iteration_as_itself(library):
    calls = iter(range(5))

    def operator(x):
        if next(calls, None) is None:
            raise KeyboardInterrupt("by the user")
        return np.arange(500.0)[:, None] * x

    with pytest.raises(KeyboardInterrupt, match="by the user"):
        dominant(operator, np.ones(500), 3, 1e-10, library)
