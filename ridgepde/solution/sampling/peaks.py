"""The peaks that a picture of stress marks, and what it may say of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.plotting.field import Peak
from ridgepde.quadrature.points import Simplices
from ridgepde.solution import extremes
from ridgepde.solution.pieces import Piece, Piecewise
from ridgepde.solution.readings import Reading
from ridgepde.solution.sampling.values import is_flow
from ridgepde.symbolic.quantity import Quantity

# A reading without a value if the quantity, whose largest value was found at the point, is infinite; otherwise None.
Unbounded = Callable[[Piecewise, Quantity, Floats], Reading | None]
# The search is in so many pieces, those that are highest at about so many points on their rims.
LEADING, RIM_POINTS = 16, 60
# Two searches that agree to this share have found the same peak.
SAME = 1e-3
# The largest value is marked beside a singular point only if it lies this far from it, as a share of the domain.
APART = 0.1


def stress_peaks(
    field: Piecewise, readings: Mapping[Quantity, Reading], unbounded: Unbounded | None
) -> tuple[Peak, ...]:
    """The reported maxima of von Mises stress, and that of the whole domain. Finite ones come first."""
    programs = {piece.material: piece.outputs.get("von_mises") for piece in field.pieces}
    if None in programs.values() or is_flow(field):
        return ()
    peaks = [
        Peak(each.point, None if each.value is None else float(each.value), each.bar, quantity.name, is_overall)
        for quantity, each in readings.items()
        if quantity.kind == "max" and each.point is not None
        if all(quantity.program(material) == program for material, program in programs.items())
        for is_overall in [quantity.tag is None and quantity.region is None]
    ]
    if not any(peak.is_overall for peak in peaks):
        for found in _unreported(field, unbounded):
            # One that a report has found already is not marked twice.
            if congruent := [k for k, peak in enumerate(peaks) if peak.name and _covers(peak, found)]:
                peaks[congruent[0]] = replace(peaks[congruent[0]], is_overall=found.is_overall)
            else:
                peaks.append(found)
    return tuple(sorted(peaks, key=lambda peak: (peak.value is None, not peak.name, -(peak.value or 0))))


def _covers(reported: Peak, found: Peak) -> bool:
    if reported.value is None or found.value is None:
        return reported.value is None
    return found.value <= reported.value + SAME * abs(reported.value)


def _unreported(field: Piecewise, unbounded: Unbounded | None) -> list[Peak]:
    stresses = {piece.material: piece.outputs["von_mises"] for piece in field.pieces}
    programs = tuple(stresses.get(k, stresses[max(stresses)]) for k in range(max(stresses) + 1))
    quantity = Quantity("von_mises", "max", programs, field.components, field.domain.dimension, rows=field.rows)
    leading = sorted(field.pieces, key=_rough_height)[-LEADING:]
    _, values, points, _ = extremes.peaks(replace(field, pieces=leading), quantity)
    infinite = unbounded and unbounded(field, quantity, points[0])
    largest = Peak(points[0], float(values[0]))
    if infinite is None or infinite.point is None:
        return [replace(largest, is_overall=unbounded is not None)]
    is_apart = np.linalg.norm(infinite.point - largest.point) > APART * field.domain.mesh.size
    return [Peak(infinite.point, None, is_overall=True)] + [largest] * bool(is_apart)


def _rough_height(piece: Piece) -> float:
    rim, width = Simplices.of_facets(piece.mesh, piece.facets), piece.mesh.dimension
    chosen = np.arange(0, len(rim), len(rim) * width // RIM_POINTS + 1)
    points = rim[chosen].place(0.97 * np.eye(width) + 0.03 / width, np.ones(width))
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(piece.evaluate(piece.outputs["von_mises"], points)).max())
