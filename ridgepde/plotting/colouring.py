"""What each view shows of a field, and in which colours."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.mesh.simplices import measures
from ridgepde.plotting.field import SampledField

SHOWN_FRACTION = 0.995  # of the domain lies within the colour bar, where the quantity may be singular
SPIKE = 2  # a largest sample of stress that is more than this times above that is left to the arrow
TAIL = 0.02  # of the domain may lie beyond each end of a pressure's colour bar, as it is far more singular
SIGNED_SHARE = 0.25  # a field whose smaller extreme is this share of the larger is coloured about zero
DEFORMATION = 0.1  # the largest displacement drawn, over the domain's size


@dataclass(frozen=True, eq=False)
class Colouring:
    values: Floats  # (n,), finite and within the limits
    label: str
    limits: tuple[float, float]
    colours: str = "viridis"
    is_clipped: bool = False  # the true values pass the upper limit
    has_contours: bool = True
    is_clipped_below: bool = False

    @property
    def fractions(self) -> Floats:
        """The values on [0, 1], which keeps their digits through VTK's single precision."""
        return (self.values - self.limits[0]) / (self.limits[1] - self.limits[0])


def is_displacement(field: SampledField) -> bool:
    data = field.point_data
    return "von_mises" in data and "speed" not in data and data["u"].shape[1:] == (field.dimension,)


def has_streamlines(field: SampledField, view: str) -> bool:
    return view == "streamlines" or (view == "solution" and "speed" in field.point_data)


def shown_apart(field: SampledField, view: str) -> list[SampledField]:
    """The fields that a view draws beside each other."""
    return [field] if view in ("patches", "gradient", "pressure") else field.split()


def colouring_of(field: SampledField, view: str) -> Colouring:
    data, name = field.point_data, _symbol(field)
    if view == "gradient":
        return _without_peaks(field, _magnitude(data["gradient"]), rf"$|\nabla {name}|$", "magma")
    if view == "pressure":
        return _without_tails(field, data["pressure"], "pressure")
    if has_streamlines(field, view):
        return _speed(field, "speed" if "speed" in data else f"$|{name}|$")
    if view == "solution" and is_displacement(field):
        return _stress(field)
    if view == "error":
        error = data["error"]
        size = _without_peaks(field, _magnitude(error), r"$|\mathrm{error}|$", "magma")
        if error.ndim > 1 or np.iscomplexobj(error):
            return size
        signed, reach = np.copysign(size.values, error), size.limits[1]
        return replace(
            size,
            values=signed,
            label="error",
            limits=(-reach, reach),
            colours="RdBu_r",
            is_clipped_below=size.is_clipped,
        )
    if view == "phase":
        return Colouring(
            np.nan_to_num(np.angle(data["u"])), r"$\arg u$", (-np.pi, np.pi), "twilight", has_contours=False
        )
    u = data["u"]
    if np.iscomplexobj(u) and view != "modulus":
        u, name = (u.imag, rf"\mathrm{{Im}}\,{name}") if view == "imaginary" else (u.real, rf"\mathrm{{Re}}\,{name}")
    values, label = (u, f"${name}$") if u.ndim == 1 and view != "modulus" else (_magnitude(u), f"$|{name}|$")
    # Any field of a mixed form may be as singular as a pressure.
    return _without_tails(field, values, label) if field.parts else _in_full(values, label)


def _in_full(values: Floats, label: str) -> Colouring:
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    values, reach = np.nan_to_num(values, nan=low, posinf=high, neginf=low), max(-low, high)
    if min(-low, high) > SIGNED_SHARE * reach:
        return Colouring(values, label, (-reach, reach), "RdBu_r")
    limits = _widened(low, high)
    return Colouring(values, label, limits, has_contours=limits == (low, high))


def magnification(field: SampledField) -> float:
    """The factor, 1, 2 or 5 times a power of ten, that makes the displacement plain to see."""
    largest = np.nanmax(_magnitude(field.point_data["u"].real))
    if not largest > 0:
        return 1.0
    wanted = DEFORMATION * np.ptp(field.points, axis=0).max() / largest
    power = 10.0 ** np.floor(np.log10(wanted))
    return float(power * max((step for step in (2, 5) if step * power <= wanted), default=1))


def volumes(field: SampledField) -> Floats:
    """Each cell's measure (m,), up to a common factor."""
    return measures(field.points[field.cells] / np.ptp(field.points, axis=0).max())


def _symbol(field: SampledField) -> str:
    """Its name, as mathematics."""
    name = next(iter(field.parts)) if len(field.parts) == 1 else "u"
    letters, digits = re.sub(r"[\W_]|[\d_]+$", "", name, flags=re.ASCII), re.findall(r"[0-9]+$", name)
    return (letters if len(letters) == 1 else rf"\mathrm{{{letters or 'u'}}}") + "".join(f"_{{{d}}}" for d in digits)


def _magnitude(values: Floats) -> Floats:
    return np.linalg.norm(values.reshape(len(values), -1), axis=1)


def _widened(low: float, high: float) -> tuple[float, float]:
    """Limits within which the rounding in a constant field does not show as a pattern."""
    size = max(abs(low), abs(high))
    return (low, high) if high - low > 1e-7 * size else (low - 0.1 * (size or 1), high + 0.1 * (size or 1))


def _stress(field: SampledField) -> Colouring:
    """The colour bar reaches the finite peaks. It has an arrow unless one of them is known to be the highest."""
    finite, values = [peak for peak in field.peaks if peak.value is not None], field.point_data["von_mises"]
    usual = _without_peaks(field, values, "von Mises stress", "viridis")
    if not field.peaks:
        return usual
    # One that was only sampled may lie at a singular point, where it is as high as the patches are small.
    reached = [p.value or 0 for p in finite if p.name or p.is_overall or (p.value or 0) <= SPIKE * usual.limits[1]]
    is_bounded = any(peak.is_overall for peak in finite)
    limit = max(reached if is_bounded else [*reached, usual.limits[1]]) or 1
    return replace(usual, values=np.fmin(values, limit), limits=(0, limit), is_clipped=not is_bounded)


def _speed(field: SampledField, label: str) -> Colouring:
    """Walls are at rest, and the cut may miss the fastest place, so the limit is that of the inside too."""
    values = np.nan_to_num(_magnitude(field.point_data["u"]))
    top = float(max(values.max(), np.nanmax(_magnitude((field.interior or field).point_data["u"]))))
    top *= max(1.0, 10 * field.accuracy)  # a fluid at rest has only its error, which is not to show as a pattern
    return Colouring(values, label, (0, top or 1), has_contours=False)


def _without_tails(field: SampledField, values: Floats, label: str) -> Colouring:
    """An extreme is left to an arrow if it lies further beyond the bulk of the values than that is wide."""
    whole = _in_full(values, label)
    values, (least, most) = whole.values, (whole.values.min(), whole.values.max())
    means, weights = values[field.cells].mean(axis=1), volumes(field)
    low, high = np.quantile(means, [TAIL, 1 - TAIL], weights=weights, method="inverted_cdf")
    beyond = np.average(np.abs(means - means.clip(low, high)), weights=weights)
    if high - low <= 2 * beyond or not whole.has_contours:  # the field lies mostly in its tails, or is constant
        return whole
    low, high = low if low - least > high - low else least, high if most - high > high - low else most
    limits = (bulk := _in_full(np.array([low, high]), label)).limits
    return replace(
        bulk, values=values.clip(*limits), is_clipped=bool(most > limits[1]), is_clipped_below=bool(least < limits[0])
    )


def _without_peaks(field: SampledField, values: Floats, label: str, colours: str) -> Colouring:
    """Samples crowd at singular points, so the limit is a quantile by volume and not by count."""
    is_finite = np.isfinite(values)
    top = float(values[is_finite].max(initial=0))
    values = np.where(is_finite, values, top)
    in_cells = values[field.cells].max(axis=1)
    limit = float(np.quantile(in_cells, SHOWN_FRACTION, weights=volumes(field), method="inverted_cdf"))
    if not 1e-3 * top < limit < 0.8 * top:  # all the field is in a small part, or there is no peak to cut
        limit = top
    is_clipped = limit < top or not is_finite.all()
    return Colouring(np.minimum(values, limit), label, (0, limit or 1), colours, is_clipped, has_contours=False)
