"""The conditions that a problem file can name."""

from ridgepde.problems.conditions.condition import BoundaryCondition
from ridgepde.problems.conditions.convection import Convection
from ridgepde.problems.conditions.dirichlet import Dirichlet
from ridgepde.problems.conditions.floating import Floating
from ridgepde.problems.conditions.force import Force
from ridgepde.problems.conditions.neumann import Neumann
from ridgepde.problems.conditions.periodic import Periodic
from ridgepde.problems.conditions.pressure import Pressure
from ridgepde.problems.conditions.radiation import Radiation
from ridgepde.problems.conditions.robin import Robin
from ridgepde.problems.conditions.symmetry import Symmetry
from ridgepde.problems.conditions.total_flux import TotalFlux

CONDITIONS: dict[str, type[BoundaryCondition]] = {
    each.key: each
    for each in (
        Dirichlet,
        Neumann,
        Robin,
        Convection,
        Radiation,
        TotalFlux,
        Floating,
        Pressure,
        Force,
        Symmetry,
        Periodic,
    )
}
