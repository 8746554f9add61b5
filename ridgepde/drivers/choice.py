"""Which formulation solves a problem."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ridgepde.adaptivity.formulation import Formulation, Task
from ridgepde.adaptivity.least_squares.formulation import AdaptiveLeastSquares
from ridgepde.adaptivity.options import DEFAULT_TOLERANCE, Options
from ridgepde.adaptivity.stopping import NEAR_ROUNDING
from ridgepde.errors import InputError
from ridgepde.law.conservation import ConservationLaw
from ridgepde.law.roles import Roles
from ridgepde.patches.simplicial.patch import Facets
from ridgepde.solution import Solution
from ridgepde.spaces.wave_vectors import has_short_waves
from ridgepde.symbolic.quantity import Quantity

# At this tolerance and above, the bars of reported quantities are cheaper by adjoints than by further digits.
LOOSE = 1e-5
# Least squares pays for every flat side of the boundary with corner functions and patches of its own.
MOST_SIDES = {2: 40, 3: 6}


def chosen_formulation(law: ConservationLaw, options: Options, quantities: Sequence[Quantity]) -> str:
    """The one that was asked for, or for `auto` the one that suits the problem."""
    has_impedance = any(each.resistance.is_complex for each in law.transmissions.values())
    if has_impedance or (law.complex_shape is not None and any(each.conductor for each in law.conditions)):
        if options.formulation == "least-squares":
            cause = "a complex resistance" if has_impedance else "a floating wall in a complex problem"
            raise InputError(f"{cause} needs the variational form; leave out formulation", ("solve", "formulation"))
        return "variational"
    if not Roles.of(law.fields, [(each.flux, each.source) for each in law.materials]).is_diffused.all():
        if options.formulation == "least-squares":
            raise InputError(
                "a pressure, or another field with no diffusion, needs the variational form; leave out formulation",
                ("solve", "formulation"),
            )
        return "variational"
    if options.formulation != "auto":
        return options.formulation
    return "least-squares" if _suits_least_squares(law, options, quantities) else "variational"


def formulation_named(name: str) -> Callable[[Task], Formulation]:
    if name == AdaptiveLeastSquares.name:
        return AdaptiveLeastSquares
    from ridgepde.adaptivity.galerkin.formulation import AdaptiveGalerkin  # which loads Numba

    return AdaptiveGalerkin


def may_do_better(solution: Solution) -> bool:
    """Whether least squares has stopped where Galerkin's method may not, which keeps digits and balances fluxes."""
    is_rounded = solution.status == "rounding" and solution.error_estimate > NEAR_ROUNDING
    return solution.formulation == "least-squares" and (is_rounded or solution.status == "newton")


def _suits_least_squares(law: ConservationLaw, options: Options, quantities: Sequence[Quantity]) -> bool:
    """It wins where few patches and corner functions give many digits: a scalar on a simple shape."""
    mesh = law.domain.mesh
    tolerance = options.tolerance or DEFAULT_TOLERANCE[mesh.dimension]
    if len(law.fields) > 1 or any(condition.is_periodic for condition in law.conditions):
        return False
    # Its patches hold the dictionaries themselves, whose study is what a fixed space is for.
    if options.space.resolution is not None:
        return True
    # A residual at points cannot see the diffusion jump with u.
    if any(material.flux.gradient.jumps_with_state for material in law.materials):
        return False
    # Nor does it follow a front in u until the front is resolved, which a loose tolerance does not need.
    if tolerance >= LOOSE and any(material.flux.gradient.localising_in_state.nodes for material in law.materials):
        return False
    is_system = law.components > law.fields[0].parts
    if is_system or any(quantity.is_pointwise and quantity.uses_gradient for quantity in quantities):
        return False
    # In the plane it also wins on the layers and peaks that flows and varying data bring, at any tolerance.
    is_plain = all(
        material.source.gradient.is_zero and program.constant is not None
        for material in law.materials
        for program in (*material.flux.programs, *material.source.programs)
    )
    if tolerance >= LOOSE and (mesh.dimension == 3 or (quantities and is_plain and not has_short_waves(law))):
        return False
    first, second = mesh.facet_cells.T
    walls = np.flatnonzero((second < 0) | (law.cell_material[first] != law.cell_material[second]))
    walls = walls[mesh.map_rows[first[walls]] < 0] if mesh.dimension == 2 else walls
    facets = Facets.of(mesh, walls)
    offsets = ((facets.vertices[:, 0] - mesh.points[0]) * facets.normals).sum(axis=1) / mesh.size
    sides = np.unique(np.rint(1e6 * np.c_[facets.normals, offsets]) @ np.sqrt([2, 3, 5, 7])[: mesh.dimension + 1])
    return len(sides) <= MOST_SIDES[mesh.dimension]
