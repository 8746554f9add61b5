"""The eigenvectors of a symmetric operator whose eigenvalues are largest in size: by SLEPc, ARPACK or LAPACK."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.linalg.linear import check_backend
from ridgepde.linalg.options import SolverOptions
from ridgepde.linalg.petsc_options import explained, is_complex, petsc

Operator = Callable[[Floats], Floats]  # on columns (n, k)

# LAPACK is the quicker below this many rows, and this many for each eigenvector.
DENSE_SIZE, DENSE_PER_VECTOR = 200, 4
# The Krylov space has twice as many vectors as are wanted, and this many more. It may restart so often.
SPARE_VECTORS, MOST_RESTARTS = 16, 8


def library(options: SolverOptions) -> str:
    """A complex build of SLEPc would give the real eigenvectors a phase, so it is not used."""
    has_slepc = check_backend(options) == "petsc" and find_spec("slepc4py") is not None and not is_complex()
    return "slepc" if has_slepc else "arpack"


def dominant(operator: Operator, start: Floats, count: int, accuracy: float, name: str) -> tuple[Floats, str]:
    """Orthonormal columns (n, count), or as many as have converged, and the library that found them.

    A copy of a repeated one may be missed.
    """
    if len(start) <= DENSE_SIZE + DENSE_PER_VECTOR * count:
        matrix = operator(np.eye(len(start)))
        values, vectors = np.linalg.eigh(matrix + matrix.T)
        return vectors[:, np.argsort(-np.abs(values))[:count]], "lapack"
    scale = float(np.linalg.norm(operator(start[:, None])) / np.linalg.norm(start))  # so that units do not matter

    def product(x: Floats) -> Floats:
        return operator(x.reshape(-1, 1))[:, 0] / scale

    return (_by_slepc if name == "slepc" else _by_arpack)(product, start, count, accuracy), name


def _by_arpack(product: Operator, start: Floats, count: int, accuracy: float) -> Floats:
    from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

    matrix = LinearOperator((len(start),) * 2, product, dtype=float)
    try:
        return eigsh(matrix, count, v0=start, ncv=2 * count + SPARE_VECTORS, maxiter=MOST_RESTARTS, tol=accuracy)[1]
    except ArpackNoConvergence as error:
        return error.eigenvectors.reshape(len(start), -1)


class _Product:
    """A shell matrix. SLEPc would lose an exception, so that is kept, and the identity ends the iteration."""

    def __init__(self, product: Operator) -> None:
        self._product = product
        self.error: BaseException | None = None

    def mult(self, _: Any, x: Any, result: Any) -> None:
        try:
            result.setArray(x.array_r if self.error else self._product(x.array_r))
        except BaseException as error:
            self.error = error
            x.copy(result)


def _by_slepc(product: Operator, start: Floats, count: int, accuracy: float) -> Floats:
    comm, shell = petsc().COMM_SELF, _Product(product)
    from slepc4py import SLEPc  # only once PETSc has started

    matrix, solver = petsc().Mat().createPython(len(start), shell, comm=comm), SLEPc.EPS().create(comm)
    vector = matrix.createVecRight()
    try:
        with explained({}):
            solver.setOperators(matrix)
            solver.setProblemType(SLEPc.EPS.ProblemType.HEP)
            solver.setWhichEigenpairs(SLEPc.EPS.Which.LARGEST_MAGNITUDE)
            solver.setDimensions(count, 2 * count + SPARE_VECTORS)
            solver.setTolerances(accuracy, MOST_RESTARTS)
            vector.setArray(start)
            solver.setInitialSpace([vector])
            solver.solve()
        if shell.error is not None:
            raise shell.error
        vectors = np.empty((len(start), min(solver.getConverged(), count)))
        for k in range(vectors.shape[1]):
            solver.getEigenvector(k, vector)
            vectors[:, k] = vector.array_r
        return vectors
    except SystemError:  # what slepc4py makes of a signal that comes between two products
        raise KeyboardInterrupt from None
    finally:
        for item in (solver, vector, matrix):
            with suppress(petsc().Error, SystemError):  # which would hide the interruption that caused it
                item.destroy()
