"""Looking between the collocation points for features of the data that they would miss."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import replace
from math import ceil, log2
from weakref import WeakKeyDictionary

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.errors import AccuracyWarning
from ridgepde.law.coefficients import Jets
from ridgepde.law.subdomains import Subdomains
from ridgepde.mesh.locate import Locator
from ridgepde.mesh.mesh import lattice
from ridgepde.mesh.simplices import edge_lengths, measures
from ridgepde.patches.simplicial.patch import Face, Frame, Patch, bent, map_rows
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule
from ridgepde.symbolic import graph, intervals
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.samples import Sample

# Of more open boxes than this, as along a layer, a sample of a fifth as many stands for the rest.
MOST_BOXES = 1500
# Bisection ends after this many halvings of the width, unless a peak may still hide in a box.
MOST_LEVELS = 24
# A box stays open if the data may spread this much in it: a peak that no point has met does, a resolved one does not.
WIDE = 0.5
# Fewer boxes than this take no less time.
FEWEST_BOXES = 48
# On a line, one probe stands for this many boxes in a row if they could not spread half that much together.
QUIET_RUN = 8
# Collocation resolves pieces down to this share of a patch's or a face's width.
RESOLVED_WIDTH = 1 / 24
MOST_PROBES = 400
# A simplex is flat if it has less than this share both of the cube on its longest edge and of all the pieces.
FLAT_SHARE = 1e-9
# A function given as a callable can only be sampled: at this many points in the domain, or on a face.
SAMPLES, FACE_SAMPLES = 100_000, 2_000


class SparseProbes(Points):
    """Only a sample of the points that a feature needs, so a rule that is refined around them misses part of it."""

    @classmethod
    def of(cls, points: Points) -> SparseProbes:
        return cls(points.base, points.offset, points.weights, points.normals)


class ProbeCache:
    """Remembers what it found in each patch and on each face."""

    def __init__(self, subdomains: Subdomains) -> None:
        self._subdomains = subdomains
        self._found: WeakKeyDictionary[Patch | Face, Points | None] = WeakKeyDictionary()
        self._volume = float(measures(subdomains.mesh.points[subdomains.mesh.cells]).sum())

    def in_patch(self, patch: Patch) -> Points | None:
        if patch not in self._found:
            material = self._subdomains.materials[patch.subdomain]
            programs = [p for p in material.searched if p.constant is None]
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


def probe_points(
    pieces: Simplices, frame: Frame, programs: Sequence[Program], share: float, state: Jets | None = None
) -> Points | None:
    """Points, with weights, in and around narrow features. `share` is the pieces' share of the domain.

    With a `state`, they are those that its values bring about, and not those of the data alone.
    """
    parts = _localising(programs, state)
    nodes = tuple(node for node in parts.nodes if not _is_gentle(node, pieces))
    parts = Program(nodes, (len(nodes),))
    found = _by_intervals(pieces, frame, parts, state) if parts.nodes else []
    for sample in dict.fromkeys(sample for program in programs for sample in program.samples if state is None):
        if sample.is_field:
            for_slopes = any(program.differentiates_field for program in programs)
            own = [
                _thinned(each, np.ones(len(each))) for each in _inherited(pieces, sample.function.probes(for_slopes))
            ]
            found += map(SparseProbes.of, own) if for_slopes else own
        elif hasattr(sample.function, "_probe_points"):
            found += [_thinned(each, np.ones(len(each))) for each in _inherited(pieces, sample.function._probe_points)]
        else:
            found.append(_outliers(pieces, frame, sample, share))
    return type(found[0]).joined(found) if found else None


def resolving_simplices(
    pieces: Simplices, frame: Frame, programs: Sequence[Program], state: Jets | None
) -> tuple[Simplices, Simplices]:
    """The pieces, bisected wherever a feature may hide while they are few enough; and those in which one still may."""
    parts, done, k = _localising(programs, state), 0, pieces.simplices.shape[1] - 1
    sizes = np.zeros(len(parts.nodes))
    for _ in range(k * MOST_LEVELS):
        fresh = pieces[np.arange(done, len(pieces))]
        values, bounds = _bounded(fresh, fresh.place(*simplex_rule(k, 1)), parts, state)
        sizes = np.maximum(sizes, values.max(axis=0))
        is_open = intervals.spreads(parts.nodes, *bounds[0], sizes, bounds[1:]) > WIDE
        if not is_open.any() or len(pieces) > 10 * MOST_BOXES:
            break
        pieces, done = (
            pieces.halved(np.r_[np.zeros(done, bool), is_open], frame.matrix),
            len(pieces) - int(is_open.sum()),
        )
    return pieces, fresh[is_open]


def _localising(programs: Sequence[Program], state: Jets | None) -> Program:
    parts = [program.localising if state is None else program.localising_in_state for program in programs]
    nodes = tuple(dict.fromkeys(node for part in parts for node in part.nodes))
    return Program(nodes, (len(nodes),))


def _is_gentle(node: graph.Node, pieces: Simplices) -> bool:
    """Whether it is the exponential of an affine function, too slow to spread widely in a box that is resolved."""
    if node.op not in ("exp", "sinh", "cosh") or pieces.mesh.geometry_map is not None:
        return False
    terms = graph.combination(node.args[0])[0]
    if any(term.op != "x" for term in terms):
        return False
    rise = sum(abs(weight) * np.ptp(pieces.simplices[..., term.data[0]]) for term, weight in terms.items())
    return bool(rise * RESOLVED_WIDTH < WIDE / 2)


def _by_intervals(pieces: Simplices, frame: Frame, parts: Program, state: Jets | None) -> list[Points]:
    """Bisect wherever interval arithmetic allows a part a large change, so that no peak is too narrow to be found."""
    k, mesh = pieces.simplices.shape[1] - 1, pieces.mesh
    resolved = measures(pieces.simplices).sum() * RESOLVED_WIDTH**k
    # A probe's weight stands for its width. The boxes of its neighbours cover a simplex that a cut has left flat.
    is_flat = pieces.sizes < FLAT_SHARE * edge_lengths(pieces.simplices).max(axis=1) ** k
    pieces = pieces[~is_flat | (pieces.sizes > FLAT_SHARE * pieces.sizes.sum())]
    found, heights, wanted, counts = [], [], FEWEST_BOXES, np.ones(len(pieces))
    is_sparse = False
    sizes = mass = np.zeros(len(parts.nodes))
    for level in itertools.count():
        pieces, parents = pieces.subdivided(halvings := max(0, ceil(log2(wanted / len(pieces)))), frame.matrix)
        counts = counts[parents]
        centres = pieces.place(*simplex_rule(k, 1))
        values, bounds = _bounded(pieces, centres, parts, state)
        sizes = np.maximum(sizes, values.max(axis=0))
        spreads = intervals.spreads(parts.nodes, *bounds[0], sizes, bounds[1:])
        is_open, weights = spreads > WIDE, centres.weights * counts
        is_hiding = _may_hide_peak(pieces, centres, spreads)
        is_finest = centres.weights.min() < (1e3 * mesh.rounding) ** k
        is_last = is_finest or (
            (level >= MOST_LEVELS or centres.weights.max() < 1e-6**k * resolved) and not is_hiding.any()
        )
        before, mass = mass, (weights * np.isinf(spreads)) @ values
        if is_last:
            if is_hiding.any():
                _warn_of_limit(centres.x[is_hiding.argmax()])
            # What lies nearer to a singularity falls off as it has so far, level by level.
            weights[np.isinf(spreads)] /= 1 - min((mass / (before + 1e-300)).max(), 0.95)
            is_open[:] = False
        if (is_probe := ~is_open & (centres.weights < resolved) & (level > 0)).any():
            if k == 1 and (1 << halvings) >= QUIET_RUN:
                weights = _gathered(weights * is_probe, np.where(is_probe, spreads, np.inf))
                is_probe &= weights > 0
            found.append(replace(centres, weights=weights)[is_probe])
            heights.append(values[is_probe])
        if not is_open.any():
            break
        is_sparse = is_sparse or int(is_open.sum()) > max(MOST_BOXES, level == 0 and len(pieces))
        kept, stands_for = _sample(frame(centres.x[is_open]), MOST_BOXES // 5 if is_sparse else len(pieces))
        kept = np.flatnonzero(is_open)[kept]
        pieces, counts, wanted = pieces[kept], counts[kept] * stands_for, max(FEWEST_BOXES, len(kept) << k)
    if not found:
        return []
    points, values = Points.joined(found), np.concatenate(heights)
    points = _thinned(points, (values / (points.weights @ values + 1e-300)).sum(axis=1))
    return [SparseProbes.of(points) if is_sparse else points]


def _gathered(weights: Floats, spreads: Floats) -> Floats:
    """With those of each quiet run of boxes on its middle one."""
    runs, is_quiet = weights.reshape(-1, QUIET_RUN), spreads.reshape(-1, QUIET_RUN).sum(axis=1) < WIDE / 2
    middles = runs.sum(axis=1, keepdims=True) * (np.arange(QUIET_RUN) == QUIET_RUN // 2)
    return np.where(is_quiet[:, None], middles, runs).ravel()


def _may_hide_peak(pieces: Simplices, centres: Points, spreads: Floats) -> Mask:
    """A box beside a singular one spreads widely too, but hides nothing."""
    is_singular = np.isinf(spreads)
    is_hiding = (spreads > 10) & ~is_singular
    if is_hiding.any() and is_singular.any():
        gaps = np.linalg.norm(centres.x[is_hiding, None] - centres.x[is_singular], axis=2).min(axis=1)
        is_hiding[is_hiding] = gaps > 3 * edge_lengths(pieces.simplices[is_hiding]).max(axis=1)
    return is_hiding


def _bounded(
    pieces: Simplices, centres: Points, parts: Program, state: Jets | None
) -> tuple[Floats, list[tuple[Floats, Floats]]]:
    """The sizes of the parts at the centres; and the ranges of x, u and ∇u over each simplex, from its vertices."""
    total, width, dimension = pieces.simplices.shape
    vertices = bent(pieces.mesh, np.repeat(pieces.cells, width), pieces.simplices.reshape(-1, dimension))
    x = np.concatenate([centres.x[None], vertices.reshape(total, width, -1).swapaxes(0, 1)])
    jet = [] if state is None else state(Points.at(x.reshape(-1, dimension)), 1)
    jet = [each.reshape(width + 1, total, *each.shape[1:]) for each in jet]
    values = np.nan_to_num(np.abs(parts(centres.x, state=[each[0] for each in jet])), posinf=0)
    return values, [(each.min(axis=0), each.max(axis=0)) for each in (x, *jet)]


def _sample(local: Floats, most: int) -> tuple[Ints, Floats]:
    """Some of the points, and how many each stands for. Every neighbourhood keeps some, so a lone peak is not lost."""
    if len(local) <= most:
        return np.arange(len(local)), np.ones(len(local))
    keys = np.floor(local / (2 * RESOLVED_WIDTH)) @ 100.0 ** np.arange(local.shape[1])
    _, cells, crowds = np.unique(keys, return_inverse=True, return_counts=True)
    order = np.lexsort((np.random.default_rng(0).random(len(cells)), cells))
    ranks = np.arange(len(cells)) - (np.cumsum(crowds) - crowds)[cells[order]]
    kept = order[ranks < (each := max(most // len(crowds), 4))]
    return kept, np.maximum(crowds[cells[kept]] / each, 1)


def _thinned(points: Points, heights: Floats) -> Points:
    """At most MOST_PROBES, half by number and half by their share of the heights' integral, which they keep."""
    if len(points) <= MOST_PROBES:
        return points
    masses = points.weights * heights
    chances = (masses / (masses.sum() or 1) + 1 / len(points)) * MOST_PROBES / 2
    chosen = np.unique(np.searchsorted(np.cumsum(chances), np.arange(0.5, chances.sum())))
    return replace(points[chosen], weights=points.weights[chosen] / np.minimum(chances[chosen], 1))


def _warn_of_limit(x: Floats) -> None:
    near = ", ".join(f"{value:.2g}" for value in x)
    message = f"The data may have a peak near ({near}) that is too narrow to be found, and that no estimate covers."
    warnings.warn(f"{message} Widen it, or give it as a flux.", AccuracyWarning, stacklevel=2)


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
