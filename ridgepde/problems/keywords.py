"""The keywords of a problem and of its solve. Their types, their checks and their keys in a file all come from here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Annotated, Any, Literal, TypeAlias, TypedDict

from ridgepde.adaptivity.options import LIMIT_UNKNOWNS, Options
from ridgepde.problems import settings
from ridgepde.problems.conditions.condition import BoundaryCondition
from ridgepde.problems.settings import Setting, positive, relative_error, whole

# A number, text, UFL, a callable, a solution or a list of these; or a map from region to one of them.
Data: TypeAlias = Any

LIMIT_RESOLUTION = 200  # beyond what fits on one patch in any preset


class SpaceKeywords(TypedDict, total=False):
    """The features. The solver chooses whatever is left out."""

    activation: Annotated[Literal["gaussian", "tanh-difference", "tanh"] | None, Setting("Default gaussian.")]
    offsets: Annotated[Literal["midpoint", "gauss-legendre"] | None, Setting("Default midpoint.")]
    sampling: Annotated[Literal["prescribed", "random"] | None, Setting("Default prescribed.")]
    seed: Annotated[int | None, Setting("For random sampling.", whole(0, 2**63 - 1))]
    preset: Annotated[Literal["tuned", "paper"] | None, Setting("Default tuned.")]
    resolution: Annotated[
        int | None, Setting("M. Giving it fixes the space: one solve and no refinement.", whole(1, LIMIT_RESOLUTION))
    ]
    smoothness: Annotated[
        float | None, Setting("s, for the margin of the paper preset.", positive(inf, "a positive number"))
    ]
    patches: Annotated[Sequence[int] | int | None, Setting("A count, or counts per axis of a box.", settings.counts)]
    corners: Annotated[
        bool | None, Setting("Whether singular functions are added at corners. Default true.", settings.switch)
    ]


class SolveKeywords(TypedDict, total=False):
    """How accurately to solve, and by what means."""

    tolerance: Annotated[
        float | None, Setting("The relative L2 error to reach. Default 1e-6 in 2D and 1e-4 in 3D.", relative_error)
    ]
    formulation: Annotated[Literal["auto", "least-squares", "variational"] | None, Setting("Default auto.")]
    max_unknowns: Annotated[int | None, Setting("Refinement stops before it passes this.", whole(1, LIMIT_UNKNOWNS))]
    max_seconds: Annotated[
        float | None,
        Setting(
            "Refinement ends in about this time, with the best solution so far.",
            positive(inf, "a positive number of seconds"),
        ),
    ]
    backend: Annotated[Literal["petsc", "scipy"] | None, Setting("Default petsc, where it is installed.")]
    preconditioner: Annotated[
        Literal["auto", "direct", "block-jacobi", "two-level", "field-split"] | None, Setting("Default auto.")
    ]
    petsc: Annotated[
        Mapping[str, Any] | None, Setting("PETSc options, such as {ksp_type: cg, pc_type: bjacobi}.", settings.petsc)
    ]
    guess: Annotated[Data, Setting("The first guess of a nonlinear problem.", lambda value, _: value)]
    space: SpaceKeywords | None


class FormKeywords(SolveKeywords, total=False):
    interfaces: Sequence[Mapping[str, Any]]
    define: Mapping[str, Data] | None
    fields: Mapping[str, Any] | None


class ProblemKeywords(FormKeywords, total=False):
    boundary: Sequence[BoundaryCondition]
    exact: Data
    report: Mapping[str, Mapping[str, Any]] | None
    time: Mapping[str, Any] | None
    modes: Mapping[str, Any] | None


SOLVE, SPACE = settings.settings_of(SolveKeywords), settings.settings_of(SpaceKeywords)
SOLVE_KEYS, PROBLEM_KEYS = tuple(SolveKeywords.__annotations__), tuple(ProblemKeywords.__annotations__)


def updated(base: Options, given: Mapping[str, Any], dimension: int) -> Options:
    """`base` with the keys under `solve`, and those under `space`, replaced by the given ones."""
    settings.known_keys(given, SOLVE_KEYS, ("solve",))
    options = settings.changed(base, given, SOLVE, "solve")
    if given.get("space") is None:
        return options
    settings.known_keys(given["space"], SPACE, ("space",))
    space = settings.changed(base.space, given["space"], SPACE, "space")
    if isinstance(space.patches, tuple) and len(space.patches) != dimension:
        expected = f"one count, or one for each of the {dimension} axes"
        raise settings.refused(list(space.patches), ("space", "patches"), expected)
    return replace(options, space=space)
