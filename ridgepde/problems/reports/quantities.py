"""The quantities that a problem reports: values at points, integrals, means, extremes, fluxes and intensities."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import AccuracyWarning, InputError, Key
from ridgepde.law.conservation import ConservationLaw
from ridgepde.mesh.locate import locator_of
from ridgepde.problems.checks import Inside, normals, shown
from ridgepde.problems.regions import classes, with_materials_split
from ridgepde.problems.reports.cracks import crack_tip, notch_warning
from ridgepde.problems.reports.lines import ReportedLine, check_names, stations_on
from ridgepde.problems.settings import known_keys, relative_error
from ridgepde.solution.profiles import checked_ends, labels_of
from ridgepde.symbolic import graph
from ridgepde.symbolic.fields import shown_rows
from ridgepde.symbolic.quantity import KINDS, Quantity
from ridgepde.symbolic.text.parser import quoted
from ridgepde.symbolic.text.scope import Scope, keyed

if TYPE_CHECKING:
    from ridgepde.plotting.lines.profile import Profile
    from ridgepde.solution import Solution
    from ridgepde.solution.readings import Reading

# The keys that only some kinds take, with the remedy where they have no meaning.
_EXTRAS = {
    "of": (("value", "line"), "an integral, a mean or an extreme takes its expression directly, as in {max: u}"),
    "tag": (("integral", "mean", "max", "min"), "remove it"),
    "direction": (("flux",), "remove it"),
}
_KINDS = (*KINDS, "line")
CROSSINGS = 3  # so many values on a line may fall on interfaces, slits or singular points, as its two ends often do
TANGENT = 1e-6  # the cosine below which a direction does not tell a facet's sides apart
BESIDE = 1e-7  # of the way from a slit to the middle of a cell
TWO_VALUED = 1e-3  # of the solution's size: more than the error, or than the slope over that way


def reading_of(law: ConservationLaw, quantity: Quantity, solution: Solution) -> Reading:
    """The solver's, or else one off the solution as it is, such as a saved one."""
    if quantity not in solution.readings and quantity.is_pointwise and quantity.uses_gradient:
        from ridgepde.estimation.unbounded import Unbounded
        from ridgepde.law.subdomains import Subdomains

        if (infinite := Unbounded(Subdomains.of(law))(solution.piecewise, quantity)) is not None:
            return infinite
    return solution.reading(quantity)


def reported(law: ConservationLaw, quantity: Quantity, solution: Solution) -> Any:
    """A number, a list, or None if it is infinite; with its warnings."""
    if quantity.sides is not None:
        _warn_if_two_valued(quantity.name, solution, quantity.sides)
    reading = reading_of(law, quantity, solution)
    if (warning := reading.warning or (quantity.tip and notch_warning(quantity.name, quantity.tip))) is not None:
        warnings.warn(warning, AccuracyWarning, stacklevel=3)
    return np.asarray(quantity.presented(reading.value)).tolist()


def checked_reports(scope: Scope, law: ConservationLaw, given: Any) -> tuple[list[Quantity], list[ReportedLine]]:
    """The quantities, among which are the values with bars on each line; and those lines."""
    if given is not None and not isinstance(given, Mapping):
        raise InputError("report must map names to quantities, as in {total: {integral: u}}", ("report",))
    if not given:
        return [], []
    scope = scope.for_reports("stress" in dict(law.materials[0].outputs))
    check_names(
        [name for name, entry in given.items() if isinstance(entry, Mapping) and "line" in entry], scope.is_complex
    )
    quantities, lines, values = list[Quantity](), [], dict[int, Key]()
    for name, entry in given.items():
        quantity, key = _quantity(scope, law, name, entry), ("report", name)
        if quantity.on_line:
            lines.append(_line(scope, quantity, entry, (*key, "line")))
            quantities += _stations(law, quantity, lines[-1].ends, key)
        else:
            if quantity.point is not None:
                values[len(quantities)] = key
            quantities.append(quantity)
    for (k, own), holders in zip(values.items(), _holders(law, [quantities[k].point for k in values]), strict=True):
        quantities[k] = _placed(law, quantities[k], holders, own)
    return quantities, lines


def profile_of(line: ReportedLine, quantities: Sequence[Quantity], solution: Solution) -> Profile:
    """With the warnings of its values."""
    stations = [each for each in quantities if each.on_line and each.name == line.name]
    if (slit := next((each.sides for each in stations if each.sides is not None), None)) is not None:
        _warn_if_two_valued(line.name, solution, slit)
    readings = [solution.readings[each] for each in stations if each in solution.readings]
    if len(texts := [each.warning for each in readings if each.warning is not None]) > CROSSINGS:
        warnings.warn(texts[len(texts) // 2], AccuracyWarning, stacklevel=3)
    return line.profile(solution, stations)


def with_regions_apart(
    law: ConservationLaw, quantities: Sequence[Quantity]
) -> tuple[ConservationLaw, tuple[Quantity, ...]]:
    """With materials repeated so that each region that is integrated or searched is a union of them."""
    masks = []
    for quantity in quantities:
        if quantity.region is not None and quantity.tag is None and quantity.point is None:
            masks.append(np.zeros(len(law.cell_material), bool))
            masks[-1][law.domain.cells_in(quantity.region)] = True
    members, cell_material = classes([law.cell_material, *masks]) if masks else ((), law.cell_material)
    if len(members) <= len(law.materials):
        return law, tuple(quantities)
    law, origins = with_materials_split(law, np.asarray(members), cell_material)
    return law, tuple(
        replace(each, programs=each.programs and tuple(each.programs[origin] for origin in origins))
        for each in quantities
    )


def _quantity(scope: Scope, law: ConservationLaw, name: Any, entry: Any) -> Quantity:
    key, domain = ("report", name), law.domain
    known_keys(entry, (*_KINDS, *_EXTRAS, "region", "tolerance"), key)
    kinds = [kind for kind in _KINDS if kind in entry]
    if len(kinds) != 1:
        raise InputError(f"the report {quoted(name)} needs exactly one of {', '.join(_KINDS[:-1])} and line", key)
    kind, region, tolerance = kinds[0], entry.get("region"), entry.get("tolerance")
    for extra, (takers, remedy) in _EXTRAS.items():
        if entry.get(extra) is not None and kind not in takers:
            raise InputError(f"{extra} has no meaning beside {kind}; {remedy}", (*key, extra))
    if tolerance is not None:
        tolerance = relative_error(tolerance, (*key, "tolerance"))
    with keyed((*key, "region")):
        cells = None if region is None else domain.cells_in(region)
    quantity = Quantity(str(name), kind, (), law.components, domain.dimension, region=region, tolerance=tolerance)
    quantity = replace(quantity, rows=shown_rows(law.fields))
    if kind == "flux":
        direction = None if entry.get("direction") is None else _vector(scope, entry["direction"], (*key, "direction"))
        with keyed((*key, kind)):
            facets = domain.facets_in(entry[kind])
        _check_flux(law, facets, cells, direction, key)
        return replace(quantity, tag=entry[kind], direction=direction, complex_shape=law.complex_shape)

    if kind == "intensity":
        return replace(quantity, tip=_tip(scope, law, entry, key))

    tag, home = entry.get("tag"), "of" if kind in ("value", "line") else kind
    data = "u" if home == "of" and entry.get("of") is None else entry[home]
    program = scope.integrand(data, (*key, home), 0 if tag is None else graph.NORMAL)
    if kind in ("max", "min") and program.shape:
        raise InputError(
            f"{kind} needs a single value, not a vector; take a component such as ux, or a length such as "
            "sqrt(ux^2 + uy^2)",
            (*key, kind),
        )
    if kind in ("max", "min") and program.is_complex:
        raise InputError(
            f"{kind} needs a real value, and that of the report {quoted(name)} is complex; take its abs or its real "
            f"part, as in {{{kind}: abs({'ux' if scope.shape else 'u'})}}",
            (*key, kind),
        )
    quantity = quantity.of(program, [dict(material.outputs) for material in law.materials])
    if kind == "line":
        return replace(quantity, kind="value", on_line=True)
    if kind == "value":
        return replace(quantity, point=_vector(scope, entry[kind], (*key, kind)))
    if tag is not None:
        inside = _beside(law, tag, cells, bool(program.uses & graph.NORMAL), key)
    elif cells is None or len(cells):
        inside = Inside(domain.mesh, np.arange(len(domain.mesh.cells)) if cells is None else cells)
    else:
        raise InputError(f"the region {quoted(region)} has no cells; check the name", (*key, "region"))
    if not program.uses & graph.TEST:
        inside.check(program, (*key, kind))
    return replace(quantity, tag=tag)


def _tip(scope: Scope, law: ConservationLaw, entry: Mapping[str, Any], key: Key) -> Any:
    with keyed((*key, "intensity")):
        if len(law.fields) > 1:
            raise InputError("intensity needs a solid with a Poisson ratio below 0.5")
        if scope.is_complex:
            raise InputError("intensity needs a real displacement, and this problem is complex")
        if law.domain.dimension != 2 or law.shape != (2,) or "stress" not in dict(law.materials[0].outputs):
            raise InputError("intensity needs elasticity on a domain in 2D, which may be axisymmetric")
        if entry.get("region") is not None:
            raise InputError("region has no meaning beside intensity; remove it", (*key, "region"))
        return crack_tip(law, _vector(scope, entry["intensity"], (*key, "intensity")))


def _line(scope: Scope, quantity: Quantity, entry: Mapping[str, Any], key: Key) -> ReportedLine:
    ends, dimension = entry["line"], scope.domain.dimension
    is_pair = isinstance(ends, list | tuple | np.ndarray) and len(ends) == 2
    if is_pair and all(isinstance(end, list | tuple | np.ndarray) and len(end) == dimension for end in ends):
        ends = [_vector(scope, end, key) for end in ends]
    with keyed(key):
        shape = quantity.shape if quantity.complex_shape is None else quantity.complex_shape
        labels = labels_of("u" if entry.get("of") is None else entry["of"], shape)
        return ReportedLine(quantity.name, checked_ends(ends, dimension), labels)


def _stations(law: ConservationLaw, quantity: Quantity, ends: Floats, key: Key) -> list[Quantity]:
    """The values with bars on a line. It may cross an interface or a slit, but not run along one without a side."""
    cells = None if quantity.region is None else law.domain.cells_in(quantity.region)
    stations, refusals = [], []
    points = stations_on(law.domain.mesh, ends, cells, (*key, "line"))
    for point, holders in zip(points, _holders(law, points), strict=True):
        try:
            stations.append(_placed(law, replace(quantity, point=point), holders, key))
        except InputError as error:
            refusals.append(error)
    if len(refusals) > CROSSINGS or not stations:
        raise refusals[len(refusals) // 2]
    is_along_slit = sum(each.sides is not None for each in stations) > CROSSINGS
    return stations if is_along_slit else [each for each in stations if each.sides is None] or stations


def _holders(law: ConservationLaw, points: Sequence[Any] | Floats) -> list[Ints]:
    """The cells that touch each point."""
    if not len(points):
        return []
    which, cells = locator_of(law.domain.mesh).candidates(np.array(points))
    return np.split(cells, which.searchsorted(np.arange(1, len(points))))


def _placed(law: ConservationLaw, quantity: Quantity, holders: Ints, key: Key) -> Quantity:
    """A value, once its point is known to have one."""
    assert quantity.point is not None
    _check_point(law, quantity.point, holders, quantity, key)
    return (
        quantity if quantity.region is not None else replace(quantity, sides=_slit_sides(law, quantity.point, holders))
    )


def _beside(law: ConservationLaw, tag: Any, cells: Ints | None, needs_normal: bool, key: Key) -> Inside:
    """Points in those facets of the tag that touch the cells."""
    mesh = law.domain.mesh
    with keyed((*key, "tag")):
        facets = law.domain.facets_in(tag)
    beside = mesh.facet_cells[facets]
    counted = beside >= 0 if cells is None else np.isin(beside, cells)
    if not counted.any():
        where = "" if cells is None else " beside that region"
        raise InputError(f"the tag has no facet{where}; check the names", (*key, "tag" if cells is None else "region"))
    if needs_normal and counted.all(axis=1).any():
        raise InputError(
            f"the report {quoted(key[1])} uses the normal on facets inside the domain, where it could point either "
            "way; add the region that it leaves",
            (*key, "tag"),
        )
    return Inside(mesh, beside[counted], facets[np.nonzero(counted)[0]])


def _vector(scope: Scope, data: Any, key: Key) -> Floats:
    dimension = scope.domain.dimension
    if isinstance(data, list) and len(data) == dimension and all(type(x) is float and isfinite(x) for x in data):
        return np.array(data)
    if isinstance(data, list | tuple | np.ndarray):
        vector = scope.program(scope.expression(data, key, (dimension,)), key).constant
        if vector is not None:
            return vector
    raise InputError(f"{key[-1]} must be a list of {dimension} numbers", key)


def _check_point(law: ConservationLaw, point: Floats, holders: Ints, quantity: Quantity, key: Key) -> None:
    """`holders` are the cells that touch the point."""
    mesh, region, kind = law.domain.mesh, quantity.region, "line" if quantity.on_line else "value"
    if not len(holders):
        raise InputError(
            f"the point {shown(point)} of the report {quoted(key[1])} is outside the domain, which reaches "
            f"from {shown(mesh.points.min(axis=0))} to {shown(mesh.points.max(axis=0))}; move it inside",
            (*key, "value"),
        )
    if region is not None:
        if not np.isin(holders, law.domain.cells_in(region)).any():
            raise InputError(
                f"the point {shown(point)} is outside the region {quoted(region)}; name the region that holds it",
                (*key, "region"),
            )
        return
    for pair, transmission in law.transmissions.items():
        jumps = not (transmission.jump.is_zero and transmission.resistance.is_zero)
        if jumps and np.isin(pair, law.cell_material[holders]).all():
            raise InputError(
                f"the point {shown(point)} is on an interface where u jumps; add region to pick the side",
                (*key, kind),
            )
    if quantity.uses_gradient and len({law.materials[k].flux for k in np.unique(law.cell_material[holders])}) > 1:
        raise InputError(
            f"the point {shown(point)} is between materials, where derivatives and stresses jump; add region to pick "
            "the side",
            (*key, kind),
        )


def _slit_sides(law: ConservationLaw, point: Floats, holders: Ints) -> Floats | None:
    """A point in each of the cells that touch `point`, unless their facets join them all."""
    if len(holders) == 1:
        return None
    mesh, holders = law.domain.mesh, np.unique(holders)
    facets = mesh.cell_facets[holders]
    are_neighbours = (facets[:, None, :, None] == facets[None, :, None, :]).any(axis=(2, 3))
    if np.linalg.matrix_power(are_neighbours, len(holders)).all():
        return None
    return point + BESIDE * (mesh.points[mesh.cells[holders]].mean(axis=1) - point)


def _warn_if_two_valued(name: str, solution: Solution, sides: Floats) -> None:
    mesh = solution.domain.mesh
    size = np.abs(solution(Inside(mesh, np.arange(len(mesh.cells))).points)).max()
    values = solution(sides)
    if np.abs(values - values[:, None]).max() > TWO_VALUED * size:
        message = f"The point of {name!r} is on a slit, whose faces have different values; move it to one side."
        warnings.warn(message, AccuracyWarning, stacklevel=4)


def _check_flux(law: ConservationLaw, facets: Ints, cells: Ints | None, direction: Floats | None, key: Key) -> None:
    mesh = law.domain.mesh
    beside = mesh.facet_cells[facets]
    counted = beside >= 0 if cells is None else np.isin(beside, cells)
    if not counted.any():
        where = "" if cells is None else " beside that region"
        raise InputError(f"the tag has no facet{where}; check the names", (*key, "flux" if cells is None else "region"))
    two_sided = counted.all(axis=1)
    if direction is None:
        if (law.facet_condition[facets[two_sided], 0] < 0).any():
            raise InputError(
                f"the flux {quoted(key[1])} crosses facets inside the domain, where n could point either way; add "
                "region (on an interface, n leaves it) or direction (a vector on the side to which n points)",
                (*key, "flux"),
            )
        return
    cosines = normals(mesh, facets[two_sided], beside[two_sided, 0]) @ direction
    if not direction.any() or (np.abs(cosines) <= TANGENT * np.linalg.norm(direction)).any():
        raise InputError(
            f"the direction {shown(direction)} does not cross every facet of the tag; give one that does",
            (*key, "direction"),
        )
