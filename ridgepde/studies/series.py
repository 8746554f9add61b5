"""Finite elements of one library and order, on finer and finer meshes."""

from __future__ import annotations

import math
import time
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from ridgepde.studies.fem.field import Field
from ridgepde.studies.fem.galerkin import solve_elements
from ridgepde.studies.fem.terms import Library

if TYPE_CHECKING:
    from ridgepde.problems.problem import Problem

# Refinement stops before this many unknowns, or after a run this long with its measuring, to end within a minute.
MAX_UNKNOWNS = 60_000
MAX_SECONDS = 4.0
# On the mesh as it was given, a factorisation of more unknowns than this takes minutes.
LIMIT_UNKNOWNS = {2: 1_000_000, 3: 150_000}
FEWEST_CELLS = 16  # on fewer, low orders have hardly a node off the boundary


class Method(NamedTuple):
    name: str
    library: type[Library]
    order: int


def methods(dimension: int) -> tuple[list[Method], list[str]]:
    """Those that are installed, and notes on any that do not load."""
    from ridgepde.studies.fem import with_skfem

    found = [Method(f"scikit-fem P{order}", with_skfem.ScikitFem, order) for order in with_skfem.ORDERS[dimension]]
    if find_spec("dolfinx") is not None:
        try:
            from ridgepde.studies.fem import with_dolfinx
        except ImportError as error:
            return found, [f"dolfinx is installed but was left out, since it does not load: {error}"]
        found += [Method(f"dolfinx P{order}", with_dolfinx.Dolfinx, order) for order in with_dolfinx.ORDERS[dimension]]
    return found, []


def levels_for(problem: Problem, order: int) -> range:
    """The numbers of refinements to try. It is empty if the mesh is too large as it is."""
    cells, dimension = len(problem.domain.mesh.cells), problem.domain.dimension
    unknowns = problem.law.components * cells * order**dimension / math.factorial(dimension)
    if unknowns > LIMIT_UNKNOWNS[dimension]:
        return range(0)
    first = max(0, math.ceil(math.log(FEWEST_CELLS / cells, 2**dimension)))
    return range(first, max(first, math.floor(math.log(MAX_UNKNOWNS / unknowns, 2**dimension))) + 1)


def timed(problem: Problem, method: Method, level: int, warm_up: bool) -> tuple[Field, float]:
    """The solution, and the seconds for refining, assembling and solving. Warming up leaves out compilation."""
    for _ in range(1 + warm_up):
        start = time.perf_counter()
        field = solve_elements(problem.law, method.library, method.order, level, problem.guess)
    return field, time.perf_counter() - start
