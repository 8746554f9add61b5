"""The conditions that a problem file can name."""

from ridgepde.problems.conditions.condition import BoundaryCondition
from ridgepde.problems.conditions.dirichlet import Dirichlet
from ridgepde.problems.conditions.neumann import Neumann
from ridgepde.problems.conditions.periodic import Periodic
from ridgepde.problems.conditions.robin import Robin
from ridgepde.problems.conditions.symmetry import Symmetry

CONDITIONS: dict[str, type[BoundaryCondition]] = {
    each.key: each for each in (Dirichlet, Neumann, Robin, Symmetry, Periodic)
}
