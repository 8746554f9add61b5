"""Narrow features of the data that move, and so may pass between the points of any rule."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.space import Space
from ridgepde.formulations.transient.remainder import Rules
from ridgepde.formulations.transient.tables import Expressions, Tabulated
from ridgepde.law.events import HIDDEN, moving_features
from ridgepde.patches.patch import CutPatch
from ridgepde.symbolic import intervals
from ridgepde.symbolic.graph import Node

# The rules see a feature if their points meet this share of the range that interval arithmetic allows it.
SEEN = 0.5
# A feature's height is the greatest at so many times of the run, and at those in question.
TIMES = 257


class Lookout:
    def __init__(self, space: Space, rules: Rules, end: float) -> None:
        subdomains, self._end, self._bounds = space.subdomains, end, space.subdomains.domain.bounds
        found: dict[tuple[Node, ...], list[tuple[Tabulated, Floats]]] = defaultdict(list)
        features = [tuple(moving_features(material.searched)) for material in subdomains.materials]
        for part in space.patches:
            if nodes := features[part.patch.subdomain]:
                found[nodes].append((rules.of(part), part.patch.outline))
        for face in space.faces:
            if nodes := tuple(moving_features(face.programs)):
                corners = face.face.facets.vertices.reshape(-1, subdomains.mesh.dimension)
                found[nodes].append((rules.on(face), np.r_[corners, face.rule.points.x]))
        self._groups = [
            (
                nodes,
                Expressions(nodes, [rule for rule, _ in own]),
                np.array([(x.min(axis=0), x.max(axis=0)) for _, x in own])[..., None],
                [rule.part.patch for rule, _ in own],
            )
            for nodes, own in found.items()
        ]

    def __call__(self, times: Floats) -> list[CutPatch]:
        """The patches in which a feature may lie unseen at one of these times."""
        hiding: list[CutPatch] = []
        all_times = np.r_[times, np.linspace(0, self._end, TIMES)]
        for nodes, expressions, boxes, patches in self._groups:
            with np.errstate(all="ignore"):
                values = expressions(times)
                ranges = intervals.enclosures(nodes, boxes[:, 0], boxes[:, 1], time=(times, times))
                heights = intervals.enclosures(nodes, self._bounds[:1], self._bounds[1:], time=(all_times, all_times))
                for seen, (low, high), height in zip(values, ranges, heights, strict=True):
                    least, most, spread = seen.min(axis=0), seen.max(axis=0), high.max(axis=0) - low.min(axis=0)
                    size = np.abs(np.nan_to_num(np.broadcast_arrays(*height), posinf=0, neginf=0)).max()
                    is_unseen = np.isfinite(spread) & (spread > HIDDEN * size) & (most - least < SEEN * spread)
                    is_far = np.maximum(high - most, least - low) > SEEN / 2 * spread
                    hiding += [patches[k] for k in np.flatnonzero((is_far & is_unseen).any(axis=1))]
        return list(dict.fromkeys(hiding))
