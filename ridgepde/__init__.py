"""A PDE solver on prescribed ridge features. Names load on first use, so that importing is instant."""

from importlib import import_module
from typing import Any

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
    "load": "solution",
    "Dirichlet": "problems.conditions.kinds",
    "Neumann": "problems.conditions.kinds",
    "Robin": "problems.conditions.kinds",
    "Poisson": "problems.equations.scalar",
    "Interface": "problems.equations.scalar",
    "ConvectionDiffusion": "problems.equations.scalar",
    "Helmholtz": "problems.equations.scalar",
    "Elasticity": "problems.equations.elasticity",
    "RidgeSpace": "problems.forms.weak",
    "Function": "problems.forms.weak",
    "Constant": "problems.forms.weak",
    "solve": "problems.forms.weak",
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
