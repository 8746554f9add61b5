"""Whether a solution meets its pins. One that stops no free motion has no effect, so it must be met by chance."""

from __future__ import annotations

import numpy as np

from ridgepde.errors import InputError
from ridgepde.law.conservation import ConservationLaw, Pin
from ridgepde.law.free_parts import shown
from ridgepde.solution import Solution
from ridgepde.solution.readings import rough_points
from ridgepde.symbolic import graph
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity

# A pin is refused only if it is missed by this many bars.
BARS = 3.0
# A bar leaves out the rounding of a rigid motion, which is below this share of the solution.
ROUNDING = 1e-9


def pinned_values(law: ConservationLaw) -> dict[Quantity, Pin]:
    """The value at each pin, for the solver to read with a bar."""
    return {
        Quantity(
            f"pin at {shown(np.array(pin.point))}",
            "value",
            (Program((graph.leaf("state", (pin.component,)),)),) * len(law.materials),
            law.components,
            law.domain.dimension,
            np.array(pin.point),
        ): pin
        for pin in law.pins
    }


def check_pins(solution: Solution, values: dict[Quantity, Pin]) -> None:
    """It takes those values out of the solution's readings."""
    if not values:
        return
    size = max(np.abs(piece.function(rough_points(piece.interior))).max() for piece in solution.piecewise.pieces)
    for quantity, pin in values.items():
        reading = solution.readings.pop(quantity, None)
        if reading is None or reading.value is None or solution.status == "newton":
            continue
        if abs(reading.value - pin.value) > BARS * (reading.bar or 0.0) + ROUNDING * size:
            component, part = divmod(pin.component, 1 + solution.is_complex)
            name = "u" + "xyz"[component] if solution.shape == (len(pin.point),) else "u"
            name = next((each.name for each in solution.piecewise.fields[1:] if each.start == pin.component), name)
            name = f"the {('real', 'imaginary')[part]} part of {name}" if solution.is_complex else name
            raise InputError(
                f"the {quantity.name} would carry a load, and a point cannot: the other conditions make {name} "
                f"{float(reading.value):.6g} there, not {pin.value:.6g}. A pin only fixes what is free, such as a "
                "rigid motion; free this component, or hold a wall",
                ("boundary", pin.entry, "dirichlet"),
            )
