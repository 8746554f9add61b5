"""A PDE solver on prescribed ridge features. Names load on first use, so that importing is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # for editors
    from ridgepde.approximation.explicit import network_from_function as network_from_function
    from ridgepde.approximation.explicit import network_from_transform as network_from_transform
    from ridgepde.approximation.fitting import fit as fit
    from ridgepde.approximation.smoothness import estimate_smoothness as estimate_smoothness
    from ridgepde.drivers.afterwards import load as load
    from ridgepde.errors import AccuracyWarning as AccuracyWarning
    from ridgepde.errors import InputError as InputError
    from ridgepde.errors import SolverError as SolverError
    from ridgepde.features.dictionary import Dictionary as Dictionary
    from ridgepde.mesh.domain import Domain as Domain
    from ridgepde.problem_file import read_problem as read_problem
    from ridgepde.problems.checks import Requirement as Requirement
    from ridgepde.problems.conditions.convection import Convection as Convection
    from ridgepde.problems.conditions.dirichlet import Dirichlet as Dirichlet
    from ridgepde.problems.conditions.floating import Floating as Floating
    from ridgepde.problems.conditions.force import Force as Force
    from ridgepde.problems.conditions.neumann import Neumann as Neumann
    from ridgepde.problems.conditions.periodic import Periodic as Periodic
    from ridgepde.problems.conditions.pressure import Pressure as Pressure
    from ridgepde.problems.conditions.radiation import Radiation as Radiation
    from ridgepde.problems.conditions.robin import Robin as Robin
    from ridgepde.problems.conditions.symmetry import Symmetry as Symmetry
    from ridgepde.problems.conditions.total_flux import TotalFlux as TotalFlux
    from ridgepde.problems.equations.convection_diffusion import ConvectionDiffusion as ConvectionDiffusion
    from ridgepde.problems.equations.elasticity import Elasticity as Elasticity
    from ridgepde.problems.equations.equation import Coefficient as Coefficient
    from ridgepde.problems.equations.equation import Equation as Equation
    from ridgepde.problems.equations.flow import NavierStokes as NavierStokes
    from ridgepde.problems.equations.flow import Stokes as Stokes
    from ridgepde.problems.equations.helmholtz import Helmholtz as Helmholtz
    from ridgepde.problems.equations.poisson import Interface as Interface
    from ridgepde.problems.equations.poisson import Poisson as Poisson
    from ridgepde.problems.equations.wave import Wave as Wave
    from ridgepde.problems.forms.eigen import eigensolve as eigensolve
    from ridgepde.problems.forms.evolving import Dt as Dt
    from ridgepde.problems.forms.evolving import Time as Time
    from ridgepde.problems.forms.evolving import evolve as evolve
    from ridgepde.problems.forms.numbers import assemble as assemble
    from ridgepde.problems.forms.weak import Constant as Constant
    from ridgepde.problems.forms.weak import Function as Function
    from ridgepde.problems.forms.weak import MixedSpace as MixedSpace
    from ridgepde.problems.forms.weak import RidgeSpace as RidgeSpace
    from ridgepde.problems.forms.weak import solve as solve
    from ridgepde.problems.statements import Statement as Statement
    from ridgepde.solution import Solution as Solution
    from ridgepde.studies.sweep import study as study

__version__ = "0.1.0"

_HOMES = {
    "InputError": "errors",
    "SolverError": "errors",
    "AccuracyWarning": "errors",
    "Dictionary": "features.dictionary",
    "fit": "approximation.fitting",
    "network_from_transform": "approximation.explicit",
    "network_from_function": "approximation.explicit",
    "estimate_smoothness": "approximation.smoothness",
    "Domain": "mesh.domain",
    "Solution": "solution",
    "load": "drivers.afterwards",
    "Dirichlet": "problems.conditions.dirichlet",
    "Neumann": "problems.conditions.neumann",
    "Robin": "problems.conditions.robin",
    "Convection": "problems.conditions.convection",
    "Radiation": "problems.conditions.radiation",
    "TotalFlux": "problems.conditions.total_flux",
    "Pressure": "problems.conditions.pressure",
    "Force": "problems.conditions.force",
    "Floating": "problems.conditions.floating",
    "Symmetry": "problems.conditions.symmetry",
    "Periodic": "problems.conditions.periodic",
    "Poisson": "problems.equations.poisson",
    "Interface": "problems.equations.poisson",
    "ConvectionDiffusion": "problems.equations.convection_diffusion",
    "Helmholtz": "problems.equations.helmholtz",
    "Wave": "problems.equations.wave",
    "Stokes": "problems.equations.flow",
    "NavierStokes": "problems.equations.flow",
    "Equation": "problems.equations.equation",
    "Coefficient": "problems.equations.equation",
    "Statement": "problems.statements",
    "Requirement": "problems.checks",
    "Elasticity": "problems.equations.elasticity",
    "RidgeSpace": "problems.forms.weak",
    "MixedSpace": "problems.forms.weak",
    "Function": "problems.forms.weak",
    "assemble": "problems.forms.numbers",
    "Constant": "problems.forms.weak",
    "solve": "problems.forms.weak",
    "eigensolve": "problems.forms.eigen",
    "evolve": "problems.forms.evolving",
    "Dt": "problems.forms.evolving",
    "Time": "problems.forms.evolving",
    "read_problem": "problem_file",
    "study": "studies.sweep",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ridgepde' has no attribute {name!r}")
    import_module("ridgepde.parallel.communicator").stop_all_on_error()
    return getattr(import_module(f"ridgepde.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
