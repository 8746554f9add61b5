"""A connected part of the domain that the conditions leave free to move, and what picks one of its solutions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.linalg import null_space

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.law.conservation import Pin
from ridgepde.law.subdomains import Subdomains
from ridgepde.mesh.locate import Locator
from ridgepde.patches.simplicial.patch import Frame, map_rows

# A motion whose share in something is below this has none: it covers coordinates written in single precision.
NEGLIGIBLE = 1e-5


class AnyPatch(Protocol):
    """A patch of either formulation."""

    origin: int
    subdomain: int
    faces: list[Any]

    @property
    def simplices(self) -> Floats: ...

    @property
    def cells(self) -> Ints: ...

    @property
    def frame(self) -> Frame: ...


@dataclass(frozen=True, eq=False)
class Motions:
    """k affine functions, matrices @ [1, (x − centre)/size], whose matrices are orthonormal."""

    matrices: Floats  # (k, c, 1 + d)
    centre: Floats
    size: float

    def __len__(self) -> int:
        return len(self.matrices)

    def __call__(self, x: Floats) -> Floats:
        """(n, c, k)."""
        return (self.matrices @ np.c_[np.ones(len(x)), (x - self.centre) / self.size].T).T

    @property
    def gradients(self) -> Floats:
        """(c, d, k)."""
        return np.moveaxis(self.matrices[..., 1:], 0, 2) / self.size

    @property
    def in_coordinates(self) -> Floats:
        """The matrices (k, c, 1 + d) that multiply [1, x]."""
        slopes = self.matrices[..., 1:] / self.size
        return np.concatenate([self.matrices[..., :1] - slopes @ self.centre[:, None], slopes], axis=2)

    @property
    def moves(self) -> Mask:
        """(c,): the components that any of them changes."""
        return np.abs(self.matrices).max(axis=(0, 2), initial=0) > NEGLIGIBLE

    @property
    def is_turn(self) -> Mask:
        return np.abs(self.matrices[..., 1:]).max(axis=(1, 2), initial=0) > NEGLIGIBLE

    def combined(self, columns: Floats) -> Motions:
        """The span of these sums (k, any), with its translations first and along the axes where they can be."""
        flat = np.linalg.qr(self.matrices.reshape(len(self), -1).T @ columns)[0].T
        matrices = flat.reshape(-1, *self.matrices.shape[1:])
        if not len(matrices):
            return Motions(matrices, self.centre, self.size)
        _, turning, rows = np.linalg.svd(matrices[..., 1:].reshape(len(flat), -1).T)
        matrices, turns = np.tensordot(rows, matrices, 1), int((turning > NEGLIGIBLE).sum())
        shifts = matrices[turns:, :, 0]
        along = np.flatnonzero(np.linalg.norm(shifts, axis=0) > 1 - NEGLIGIBLE**2)
        if len(along) == len(shifts):
            matrices[turns:] = np.einsum("ka,kci->aci", shifts[:, along], matrices[turns:])
        return Motions(np.concatenate([matrices[turns:], matrices[:turns]]), self.centre, self.size)


@dataclass(frozen=True, eq=False)
class FreePart:
    """Its solution meets the pins, and has no mean in each motion that those leave."""

    subdomains: Subdomains
    origins: frozenset[int]  # of its patches
    name: str  # for messages
    motions: Motions
    candidates: Sequence[Pin]  # all the pins in it

    @cached_property
    def pins(self) -> list[Pin]:
        """Those that each stop a motion. The solution must meet the others by itself."""
        kept: list[Pin] = []
        for pin in self.candidates:
            if len(kept) < len(self.motions) and np.linalg.svdvals(self._at([*kept, pin]))[-1] > NEGLIGIBLE:
                kept.append(pin)
        return kept

    @cached_property
    def unpinned(self) -> Motions:
        return self.motions.combined(null_space(self._at(self.pins))) if self.pins else self.motions

    def weighted(self, motions: Motions, x: Floats) -> Floats:
        """(n, c, k): what u is integrated against for its mean motions."""
        radii = x[:, 0] / motions.centre[0] if self.subdomains.domain.axisymmetric else np.ones(len(x))
        return motions(x) * radii[:, None, None]

    def freedoms(self, motions: Motions) -> str:
        """As in "free to …"."""
        vectors = motions.matrices[~motions.is_turn, :, 0]
        if self.subdomains.parts > 1:  # each comes twice
            _, strengths, directions = np.linalg.svd(vectors[:, ::2], full_matrices=False)
            along = np.linalg.norm(vectors[:, ::2], axis=0) > 1 - NEGLIGIBLE**2
            vectors = np.eye(len(along))[along] if 2 * along.sum() == len(vectors) else directions[strengths > 0.5]
        shifts = [_direction(vector) for vector in vectors]
        listed = " and ".join(filter(None, [", ".join(shifts[:-1]), *shifts[-1:]]))
        return " and to ".join([f"move along {listed}"] * bool(shifts) + ["turn"] * bool(motions.is_turn.any()))

    @property
    def is_body(self) -> bool:
        """Whether u is a displacement."""
        shown = [each for each in self.subdomains.fields if not each.is_auxiliary]
        return self.subdomains.may_bend and len(shown) == 1 and not self.is_follower

    @property
    def is_follower(self) -> bool:
        """Whether its motions are the levels of fields with no diffusion."""
        roles = self.subdomains.roles
        return not roles.is_diffused[roles.owners[self.motions.moves]].any()

    @property
    def field_names(self) -> str:
        """Of those that it leaves free."""
        moves = (self.unpinned or self.motions).moves
        return " and ".join(each.name for each in self.subdomains.fields if moves[each.rows].any())

    @property
    def warning(self) -> str | None:
        if not len(self.unpinned):
            return None
        if self.is_body:
            return (
                f"The conditions leave {self.name} free to {self.freedoms(self.unpinned)}. Its loads balance, so this "
                "is the solution with no mean motion of that kind."
            )
        return f"Nothing fixes the level of {self.field_names} in {self.name}, so its mean is set to zero."

    def _at(self, pins: Sequence[Pin]) -> Floats:
        """(pins, k)."""
        return np.array([self.motions(np.array([pin.point]))[0, pin.component] for pin in pins])


def holders(subdomains: Subdomains, patches: Sequence[AnyPatch], pins: Sequence[Pin]) -> Ints:
    """The patch that each pin lies in."""
    if not pins:
        return np.zeros(0, int)
    mesh, points = subdomains.mesh, np.array([pin.point for pin in pins])
    distances = np.array([np.linalg.norm(patch.frame(points), axis=1) for patch in patches])
    near = np.flatnonzero((distances <= np.maximum(distances.min(axis=0), 2)).any(axis=1)).tolist()  # twice its reach
    simplices, cells = (np.concatenate([getattr(patches[k], name) for k in near]) for name in ("simplices", "cells"))
    found = Locator(simplices, map_rows(mesh, cells), mesh.geometry_map, mesh.rounding)(points)
    owners = np.repeat(near, [len(patches[k].cells) for k in near])
    # A point that was typed for a curved wall may miss the small parts of a cell.
    return np.where(found >= 0, owners[found], distances.argmin(axis=0))


def shown(values: Floats, scale: float = 0.0) -> str:
    """A vector in a message, without the dust of rounding."""
    values = np.where(np.abs(values) > 1e-9 * max(scale, np.abs(values).max()), values, 0)
    return f"({', '.join(f'{value:.6g}' for value in values)})"


def _direction(vector: Floats) -> str:
    axis = int(np.abs(vector).argmax())
    return "xyz"[axis] if abs(vector[axis]) > 1 - NEGLIGIBLE**2 else shown(vector * np.sign(vector[axis]))
