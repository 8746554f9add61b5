"""Looking between the collocation points for features of the data that they would miss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from math import ceil, log2
from weakref import WeakKeyDictionary

import numpy as np

from ridgepde.arrays import Floats, Mask
from ridgepde.law.subdomains import Subdomains
from ridgepde.mesh.locate import Locator
from ridgepde.mesh.mesh import lattice
from ridgepde.mesh.simplices import measures
from ridgepde.patches.simplicial.patch import Face, Frame, Patch, bent, map_rows
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.samples import Sample

# Bisection stops at this many open boxes, as along a layer, or after this many halvings of the width.
MOST_BOXES, MOST_LEVELS = 1500, 24
# A box stays open if the data may spread this much in it: a peak that no point has met does, a resolved one does not.
WIDE = 0.5
# On a line, one probe point stands for this many boxes in a row if they could not spread half that much together.
QUIET_RUN = 8
# Fewer boxes than this take no less time.
FEWEST_BOXES = 48
# Collocation resolves pieces down to this share of a patch's or a face's width.
RESOLVED_WIDTH = 1 / 24
MOST_PROBES = 400
# A function given as a callable can only be sampled: at this many points in the domain, or on a face.
SAMPLES, FACE_SAMPLES = 100_000, 2_000


class ProbeCache:
    """Remembers what it found in each patch and on each face."""

    def __init__(self, subdomains: Subdomains) -> None:
        self._subdomains = subdomains
        self._found: WeakKeyDictionary[Patch | Face, Points | None] = WeakKeyDictionary()
        self._volume = float(measures(subdomains.mesh.points[subdomains.mesh.cells]).sum())

    def in_patch(self, patch: Patch) -> Points | None:
        if patch not in self._found:
            material = self._subdomains.materials[patch.subdomain]
            programs = [p for p in (*material.flux.programs, *material.source.programs) if p.constant is None]
            self._found[patch] = probe_points(
                Simplices.of_patch(patch), patch.frame, programs, patch.volume / self._volume
            )
        return self._found[patch]

    def on_face(self, face: Face) -> Points | None:
        if face.label < 0:
            return None
        if face not in self._found:
            part = (self._subdomains.conditions if len(face.sides) == 1 else self._subdomains.transmissions)[face.label]
            pieces = Simplices.of_facets(self._subdomains.mesh, face.facets)
            self._found[face] = probe_points(pieces, face.sides[0].frame, part.programs, 0.0)
        return self._found[face]


def probe_points(pieces: Simplices, frame: Frame, programs: Sequence[Program], share: float) -> Points | None:
    """Points, with weights, in and around narrow features. `share` is the pieces' share of the domain."""
    found = []
    if suspects := [program for program in programs if program.can_hide_features]:
        found += _by_intervals(pieces, frame, Program(nodes := sum((p.nodes for p in suspects), ()), (len(nodes),)))
    for sample in dict.fromkeys(sample for program in programs for sample in program.samples):
        if hasattr(sample.function, "_probe_points"):
            found += _inherited(pieces, sample.function._probe_points)
        else:
            found.append(_outliers(pieces, frame, sample, share))
    if not found:
        return None
    points = Points.joined(found)
    if len(points) <= MOST_PROBES:
        return points
    chosen = points[np.random.default_rng(0).permutation(len(points))[:MOST_PROBES]]
    return replace(chosen, weights=chosen.weights * (len(points) / MOST_PROBES))


def _by_intervals(pieces: Simplices, frame: Frame, program: Program) -> list[Points]:
    """Bisect wherever interval arithmetic allows a large change, so that no peak is too narrow to be found."""
    k, dimension = pieces.simplices.shape[1] - 1, pieces.mesh.dimension
    resolved = measures(pieces.simplices).sum() * RESOLVED_WIDTH**k
    seen = np.empty((0, dimension))
    found, wanted = [], FEWEST_BOXES
    for level in range(MOST_LEVELS):
        halvings = max(0, ceil(log2(wanted / len(pieces))))
        pieces = pieces.subdivided(halvings, frame.matrix)
        centres = pieces.place(*simplex_rule(k, 1))
        seen = np.concatenate([seen[:: 1 + len(seen) // 500], centres.x])
        vertices = bent(pieces.mesh, np.repeat(pieces.cells, k + 1), pieces.simplices.reshape(-1, dimension))
        vertices = np.concatenate([vertices.reshape(pieces.simplices.shape), centres.x[:, None]], axis=1)
        corners = vertices.swapaxes(0, 1)
        spreads = program.spreads(reduce(np.minimum, corners), reduce(np.maximum, corners), seen)
        is_open = spreads > WIDE
        is_tiny = (
            centres.weights.min() < (1e4 * pieces.mesh.rounding) ** k or centres.weights.max() < 1e-6**k * resolved
        )
        if is_open.sum() > max(MOST_BOXES, level == 0 and len(pieces)) or level == MOST_LEVELS - 1 or is_tiny:
            is_open[:] = False
        if (is_probe := ~is_open & (centres.weights < resolved) & (level > 0)).any():
            has_runs = k == 1 and (1 << halvings) % QUIET_RUN == 0
            found.append(_sparing(centres, is_probe, spreads) if has_runs else centres[is_probe])
        if not is_open.any():
            break
        pieces = pieces[is_open]
        wanted = max(FEWEST_BOXES, len(pieces) << k)
    return found


def _sparing(centres: Points, is_probe: Mask, spreads: Floats) -> Points:
    """The probe points on a line, where each run of boxes is of adjacent parts of one segment."""
    is_quiet = np.where(is_probe, spreads, np.inf).reshape(-1, QUIET_RUN).sum(axis=1) < WIDE / 2
    weights = (centres.weights * is_probe).reshape(-1, QUIET_RUN)
    weights[is_quiet] = weights[is_quiet].sum(axis=1, keepdims=True) * (np.arange(QUIET_RUN) == QUIET_RUN // 2)
    return replace(centres, weights=weights.ravel())[weights.ravel() > 0]


def _outliers(pieces: Simplices, frame: Frame, sample: Sample, share: float) -> Points:
    """Of many points, those where the sample is farthest from a smooth fit."""
    k = pieces.simplices.shape[1] - 1
    count = max(FACE_SAMPLES, int(SAMPLES * share))
    generator = np.random.default_rng(0)
    sizes = measures(pieces.simplices)
    spots = generator.dirichlet(np.ones(k + 1), count)
    chosen = pieces[generator.choice(len(sizes), count, p=sizes / sizes.sum())]
    moved = chosen.simplices.copy()
    moved[:, 0] = np.einsum("nk,nkd->nd", spots, chosen.simplices)
    points = chosen.replaced(moved, np.arange(count)).place(np.eye(1, k + 1), np.ones(1))
    values = sample(points.x)
    local = frame(points.x)
    powers = lattice(local.shape[1], 6 if local.shape[1] == 2 else 4)
    tables = [np.vander(column, 7, increasing=True)[:, power] for column, power in zip(local.T, powers.T, strict=True)]
    basis: Floats = np.prod(tables, axis=0)
    values = np.nan_to_num(values, posinf=0, neginf=0)
    misfits = np.abs(values - basis @ np.linalg.lstsq(basis[:400], values[:400], rcond=1e-10)[0])
    worst = np.argpartition(misfits, -50)[-50:]
    return replace(points[worst], weights=np.full(len(worst), sizes.sum() / count))


def _inherited(pieces: Simplices, probes: Points) -> list[Points]:
    """An earlier solution has narrow features only where its own patches are small."""
    mesh = pieces.mesh
    if pieces.normals is not None:
        return []
    small = probes[probes.weights < measures(pieces.simplices).sum() * RESOLVED_WIDTH**mesh.dimension]
    if not len(small):
        return []
    is_inside = Locator(pieces.simplices, map_rows(mesh, pieces.cells), mesh.geometry_map, mesh.rounding)(small.x) >= 0
    return [small[is_inside]] if is_inside.any() else []
