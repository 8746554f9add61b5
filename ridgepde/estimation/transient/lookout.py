"""Narrow features of the data that move, and so may pass between the points of any rule."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.space import Space
from ridgepde.formulations.transient.remainder import Rules
from ridgepde.formulations.transient.tables import Expressions, Tabulated
from ridgepde.law.events import HIDDEN, moving_features
from ridgepde.law.probes import probe_points
from ridgepde.patches.patch import CutPatch
from ridgepde.quadrature.points import Simplices
from ridgepde.symbolic import intervals
from ridgepde.symbolic.graph import Node
from ridgepde.symbolic.program import Program

# The rules see a feature if their points meet this share of its range.
SEEN = 0.5
# A feature's height is the greatest at so many times of the run, and at those in question.
TIMES = 257
# A patch is searched at no more than this many of the times.
SEARCHES = 3


@dataclass(frozen=True, eq=False)
class _Watched:
    """A patch or a face."""

    rule: Tabulated
    pieces: Simplices
    outline: Floats  # points (n, d) whose hull is nearly its own


class Lookout:
    def __init__(self, space: Space, rules: Rules, end: float) -> None:
        subdomains, self._end, self._bounds = space.subdomains, end, space.subdomains.domain.bounds
        found: dict[tuple[Node, ...], list[_Watched]] = defaultdict(list)
        features = [tuple(moving_features(material.searched)) for material in subdomains.materials]
        for part in space.patches:
            if nodes := features[part.patch.subdomain]:
                found[nodes].append(_Watched(rules.of(part), part.patch.interior, part.patch.outline))
        for face in space.faces:
            if nodes := tuple(moving_features(face.programs)):
                corners = face.face.facets.vertices.reshape(-1, subdomains.mesh.dimension)
                found[nodes].append(_Watched(rules.on(face), face.face.pieces, np.r_[corners, face.rule.points.x]))
        self._groups = [(nodes, Expressions(nodes, [each.rule for each in own]), own) for nodes, own in found.items()]

    def __call__(self, times: Floats) -> list[CutPatch]:
        """The patches in which a feature lies unseen at one of these times."""
        hiding: list[CutPatch] = []
        all_times = np.r_[times, np.linspace(0, self._end, TIMES)]
        for nodes, expressions, watched in self._groups:
            boxes = np.array([(each.outline.min(axis=0), each.outline.max(axis=0)) for each in watched])[..., None]
            with np.errstate(all="ignore"):
                ranges = intervals.enclosures(nodes, boxes[:, 0], boxes[:, 1], time=(times, times))
                heights = intervals.enclosures(nodes, self._bounds[:1], self._bounds[1:], time=(all_times, all_times))
                for node, seen, (low, high), height in zip(nodes, expressions(times), ranges, heights, strict=True):
                    least, most = seen.min(axis=0)[0], seen.max(axis=0)[0]
                    size = np.abs(np.nan_to_num(np.broadcast_arrays(*height), posinf=0, neginf=0)).max()
                    margins = np.maximum((most - least) * (1 / SEEN - 1), HIDDEN * size)
                    excesses = np.nan_to_num(np.maximum(high - most, least - low) / margins, posinf=0)
                    # Boxes are larger than what they hold, so a search must bear them out.
                    for k in np.flatnonzero((excesses > 1).any(axis=1)):
                        for j in np.argsort(-excesses[k])[: min(SEARCHES, int((excesses[k] > 1).sum()))]:
                            patch, program = watched[k].rule.part.patch, Program((node,)).at(times[j])
                            if patch not in hiding and (
                                probes := probe_points(watched[k].pieces, patch.frame, [program], 0.0)
                            ):
                                values = program(probes.x)
                                hiding += [patch] * bool(
                                    max(values.max() - most[j], least[j] - values.min()) > margins[j]
                                )
        return hiding
