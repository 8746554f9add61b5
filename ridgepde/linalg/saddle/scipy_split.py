"""The field split of `petsc_split`, on a whole SciPy matrix."""

from collections.abc import Callable

from scipy.sparse import csr_array, tril, triu
from scipy.sparse.linalg import splu

from ridgepde.arrays import Floats, Mask

Inverse = Callable[[Floats], Floats]


def split_inverse(
    matrix: csr_array, is_multiplier: Mask, is_coarse: Mask, factorised: Callable[[csr_array], Inverse]
) -> Inverse:
    """Block upper triangular: the multipliers first, and then a cycle of two levels for the other fields."""
    is_primal, coarse = ~is_multiplier, is_coarse[~is_multiplier]
    primal, coupling = (matrix[is_primal][:, columns] for columns in (is_primal, is_multiplier))
    coarse_primal, coarse_saddle = factorised(primal[coarse][:, coarse]), factorised(matrix[is_coarse][:, is_coarse])
    forward, backward = (splu(part(primal, format="csc"), "NATURAL", 0.0).solve for part in (tril, triu))

    def smoothed(residual: Floats) -> Floats:
        """A symmetric sweep of Gauss and Seidel, with a unit diagonal."""
        return backward(forward(residual))

    def inverse(residual: Floats) -> Floats:
        result = residual * is_multiplier
        result[is_coarse & is_multiplier] = coarse_saddle(result[is_coarse])[is_multiplier[is_coarse]]
        load = residual[is_primal] - coupling @ result[is_multiplier]
        x = smoothed(load)
        x[coarse] += coarse_primal((load - primal @ x)[coarse])
        result[is_primal] = x + smoothed(load - primal @ x)
        return result

    return inverse
