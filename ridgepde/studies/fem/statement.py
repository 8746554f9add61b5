"""A conservation law as a finite element library is given it: a mesh, its marked cells and sides, and their data.

The weak form is ∫ F:∇v − S·v, less ∫ load·v on the sides with a condition. Where the law has transmissions, each
material has its own nodes, and an interface from a to b adds Nitsche's terms for ⟦u⟧ = jump + R F_a·n:

    ∫ (θ Q(u) + (⟦u⟧ − jump) / max(R, ρ))·⟦v⟧ + θ (⟦u⟧ − jump − R Q(u))·Q*(v) + flux_jump·v_b

Q(u) is a mean of F_a·n and F_b·n − flux_jump, weighted by each cell's own resistance, height / stiffness, and Q* is
its adjoint. ρ is the sum of those two over the penalty, and θ = 1 − R / max(R, ρ). So for R ≥ ρ it is the plain form.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.law.conservation import ConservationLaw, Operator, Pin
from ridgepde.law.free_parts import FreePart
from ridgepde.law.subdomains import Subdomains
from ridgepde.law.uniqueness import free_parts
from ridgepde.mesh.locate import SLACK, cells_at
from ridgepde.patches.simplicial.partition import SimplicialPartition
from ridgepde.patches.simplicial.patch import bent, components
from ridgepde.studies.fem.field import ElementField
from ridgepde.studies.fem.grid import Grid
from ridgepde.studies.fem.reference import reference_nodes
from ridgepde.studies.fem.sides import Sides, conditioned, interfaces
from ridgepde.symbolic.program import Program

NEWTON_STEPS = 40
# Convergence is quadratic, so after a step this small the error is at rounding level.
NEWTON_TOLERANCE = 1e-7
# In units of the trace inequality's constant. Stability needs more than a cell has sides on interfaces.
PENALTY = 8


class InexpressibleError(Exception):
    """The law has a feature that a library cannot state. The message names it."""


class Start(NamedTuple):
    guess: Floats  # (n, c): where Newton's method starts; by default the mean of the data
    data: Floats  # (n, c): the Dirichlet values
    is_fixed: Mask  # (n, c)


class Mean(NamedTuple):
    """A free motion, whose mean a multiplier sets to zero."""

    cells: Ints
    motion: Floats  # (c, 1 + d), which multiplies [1, x]


class ElementProblem:
    """For Lagrange elements of `order`, on the mesh refined `levels` times. `guess` is per material."""

    def __init__(self, law: ConservationLaw, order: int, levels: int, guess: tuple[Program, ...] | None = None) -> None:
        loads = [each.load for each in law.conditions]
        operators = [operator for each in law.materials for operator in (each.flux, each.source)] + loads
        if not all(load.gradient.is_zero for load in loads):
            raise InexpressibleError("a boundary condition that depends on derivatives of u")
        if law.domain.axisymmetric:
            raise InexpressibleError("an axisymmetric domain")
        if any(each.is_periodic or each.is_oblique for each in law.conditions):
            raise InexpressibleError("a periodic side, or symmetry on a wall that is not along the axes")
        if any(each.conductor for each in law.conditions):
            raise InexpressibleError("a floating conductor")
        if not all(each.hessian.is_zero for each in operators):
            raise InexpressibleError("a flux or a source that depends on second derivatives of u")
        self.law, self.order, self._guess = law, order, guess or ()
        self.is_linear = all(program.state_order < 0 for each in operators for program in each.programs)
        self.penalty = PENALTY * order * (order + law.domain.dimension - 1)
        self.uncut = Grid.refining(law.domain.mesh, levels)
        self.grid = grid = self.uncut.cut(law.cell_material) if law.transmissions else self.uncut
        materials = law.cell_material[grid.parents]
        self.materials = [(law.materials[i], np.flatnonzero(materials == i)) for i in np.unique(materials)]
        self.conditions = list(conditioned(law, grid))
        self.loads = [(each, sides) for each, sides in self.conditions if not (each.is_given or _is_zero(each.load))]
        self.interfaces = list(interfaces(law, grid)) if law.transmissions else []
        free = _free_parts(law)
        self.floating = [
            Mean(np.flatnonzero(is_in[grid.parents]), motion)
            for part, is_in in free
            for motion in part.unpinned.in_coordinates
        ]
        self._pins = {pin: self._vertex_at(pin) for part, _ in free for pin in part.pins}

    def _vertex_at(self, pin: Pin) -> tuple[int, int]:
        """A cell, and its corner."""
        distances = np.linalg.norm(self.grid.points[self.grid.cells] - pin.point, axis=2)
        if distances.min() > SLACK * self.law.domain.mesh.size + self.law.domain.mesh.rounding:
            raise InexpressibleError("a pin that is at no vertex of the mesh")
        return divmod(int(distances.argmin()), distances.shape[1])

    def matrix_kind(self) -> str:
        """What a user would know in choosing a factorisation: "definite", "symmetric" or "general"."""
        if not self.is_linear:
            return "general"
        centres = self.grid.nodes.mean(axis=1)
        gains = [each.source.value(centres[cells]) for each, cells in self.materials]
        for condition, numbers in self.loads:
            sides = Sides(self.grid, 1, numbers)
            gains.append(sides.values(condition.load.value).reshape(-1, *condition.load.value.shape))
        size = self.law.components * self.grid.dimension
        # Equal expressions are one object, so this tests symmetry everywhere.
        tensors = [np.reshape(np.array(each.flux.gradient.nodes), (size, size)) for each, _ in self.materials]
        has_flow = any(not (each.flux.value.is_zero and each.source.gradient.is_zero) for each, _ in self.materials)
        if has_flow or any((each != each.swapaxes(-1, -2)).any() for each in tensors + gains):
            return "general"
        return "symmetric" if self.floating or any((each > 0).any() for each in gains) else "definite"

    def start(self, cell_nodes: Ints) -> Start:
        """The data interpolated at a library's nodes (m, b)."""
        grid, points = self.grid, reference_nodes(self.grid.dimension, self.order)
        nodal = np.zeros((cell_nodes.max() + 1, self.law.components))
        is_fixed = np.zeros(nodal.shape, bool)
        for condition, numbers in self.conditions:
            if condition.is_held:
                sides, fixed = Sides(grid, self.order, numbers, at_nodes=True), np.flatnonzero(condition.fixed)
                places = sides.nodes(cell_nodes)[..., None], fixed
                nodal[places], is_fixed[places] = sides.values(condition.value)[..., fixed], True
        for pin, corner in self._pins.items():
            place = cell_nodes[corner], pin.component
            nodal[place], is_fixed[place] = pin.value, True
        field = self.field(cell_nodes, np.full(nodal.shape, nodal[is_fixed].mean() if is_fixed.any() else 0.0))
        for material, program in enumerate(self._guess):
            cells = np.flatnonzero(self.law.cell_material[grid.parents] == material)
            field.nodal[cell_nodes[cells]] = field.values(program, cells, points)
        return Start(field.nodal, nodal, is_fixed)

    def field(self, cell_nodes: Ints, nodal: Floats) -> ElementField:
        return ElementField(self.law, self.grid, self.order, cell_nodes, nodal)


def _is_zero(operator: Operator) -> bool:
    return all(program.is_zero for program in operator.programs)


@lru_cache(maxsize=1)
def _free_parts(law: ConservationLaw) -> list[tuple[FreePart, Mask]]:
    """Each with its cells (m,) in the mesh."""
    subdomains, mesh = Subdomains.of(law), law.domain.mesh
    labels = components(len(mesh.cells), mesh.facet_cells[law.facet_condition[:, 0] < 0])
    patches, found = list(SimplicialPartition(subdomains.markers)), []
    for part in free_parts(subdomains, patches, tolerance=1.0):  # the balance is for ridgepde's own run to judge
        patch = next(each for each in patches if each.origin in part.origins)
        inside = bent(subdomains.mesh, patch.cells[:1], patch.simplices[:1].mean(axis=1))
        found.append((part, labels == labels[cells_at(mesh, inside)]))
    return found
