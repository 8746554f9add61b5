"""Finite elements of one library and order, on finer and finer meshes."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from ridgepde.errors import SolverError
from ridgepde.studies.fem.field import ElementField
from ridgepde.studies.fem.statement import ElementProblem

if TYPE_CHECKING:
    from ridgepde.problems.problem import Problem

# Refinement stops before this many unknowns, or after a run this long with its measuring, to end within a minute.
MAX_UNKNOWNS = 60_000
MAX_SECONDS = 4.0
# On the mesh as it was given, a library's factorisation of more unknowns than this takes a minute or more.
LIMIT_UNKNOWNS = {"scikit-fem": {2: 1_000_000, 3: 60_000}, "dolfinx": {2: 1_000_000, 3: 150_000}}
FEWEST_CELLS = 16  # on fewer, low orders have hardly a node off the boundary
ORDERS = {"scikit-fem": {2: (1, 2, 3, 4), 3: (1, 2)}, "dolfinx": {2: (1, 2, 3, 4), 3: (1, 2, 3)}}


class Library(Protocol):
    """A statement in a library's own mesh, space and forms."""

    def solve(self) -> ElementField:
        """Assemble, apply the Dirichlet conditions, and solve."""


class Method(NamedTuple):
    library: str
    order: int
    prepare: Callable[[ElementProblem], Library]

    @property
    def name(self) -> str:
        return f"{self.library} P{self.order}"


def methods(dimension: int) -> tuple[list[Method], list[str]]:
    """Those that are installed, and notes on any that do not load."""
    from ridgepde.studies.fem.with_skfem import ScikitFem

    libraries: dict[str, Callable[[ElementProblem], Library]] = {"scikit-fem": ScikitFem}
    notes = []
    if find_spec("dolfinx") is not None:
        try:
            from ridgepde.studies.fem.with_dolfinx import Dolfinx

            libraries["dolfinx"] = Dolfinx
        except ImportError as error:
            notes.append(f"dolfinx is installed but was left out, since it does not load: {error}")
    return [Method(name, order, each) for name, each in libraries.items() for order in ORDERS[name][dimension]], notes


def levels_for(problem: Problem, method: Method) -> range:
    """The numbers of refinements to try. It is empty if the mesh is too large as it is."""
    cells, dimension = len(problem.domain.mesh.cells), problem.domain.dimension
    unknowns = problem.law.components * cells * method.order**dimension / math.factorial(dimension)
    if unknowns > LIMIT_UNKNOWNS[method.library][dimension]:
        return range(0)
    first = max(0, math.ceil(math.log(FEWEST_CELLS / cells, 2**dimension)))
    return range(first, max(first, math.floor(math.log(MAX_UNKNOWNS / unknowns, 2**dimension))) + 1)


def timed(problem: Problem, method: Method, level: int) -> tuple[ElementField, float]:
    """The solution, and the seconds in which the library assembled, constrained and solved."""
    library = method.prepare(ElementProblem(problem.law, method.order, level, problem.guess))
    start = time.perf_counter()
    field = library.solve()
    seconds = time.perf_counter() - start
    if not np.isfinite(field.nodal).all():
        raise SolverError("its solution is not finite.")
    return field, seconds
