"""What a problem asks of its modes, and which problems have any."""

from __future__ import annotations

from collections.abc import Mapping
from math import isfinite
from numbers import Real
from typing import Annotated, Any, TypedDict

from ridgepde.errors import InputError, Key
from ridgepde.law.conservation import ConservationLaw
from ridgepde.problems import settings
from ridgepde.problems.settings import Setting, whole

DEFAULT_COUNT = 6
LIMIT_MODES = 200  # each is kept as a solution, and has its own residuals


def _finite(value: Any, key: Key) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not isfinite(value):
        raise settings.refused(value, key, "a real number: an eigenvalue, which for a frequency f is (2πf)²")
    return float(value)


class ModesKeywords(TypedDict, total=False):
    """The eigenvalues λ of Lu = λ capacity u, with the sources and the conditions' data set to zero."""

    count: Annotated[int | None, Setting(f"How many. Default {DEFAULT_COUNT}.", whole(1, LIMIT_MODES))]
    near: Annotated[float | None, Setting("The eigenvalue that they are nearest to. Default: the lowest.", _finite)]


MODES = settings.settings_of(ModesKeywords)


def checked_modes(given: Mapping[str, Any], **beside: Any) -> tuple[int, float | None]:
    """The count, and `near`. `beside` are the problem's keywords that have no meaning with modes."""
    settings.known_keys(given, MODES, ("modes",))
    for name, value in beside.items():
        if value is not None and not (isinstance(value, Mapping) and not value):
            raise InputError(
                f"{name} has no meaning with modes, whose size and sign are arbitrary; remove it. In Python, each "
                "mode is a solution that can be read",
                (name,),
            )
    own = {name: MODES[name](value, ("modes", name)) for name, value in given.items() if value is not None}
    return own.get("count", DEFAULT_COUNT), own.get("near")


def check_has_modes(law: ConservationLaw) -> None:
    if law.is_nonlinear or any(each.capacity and each.capacity.state_order >= 0 for each in law.materials):
        raise InputError(
            "a nonlinear problem has no modes, and here a coefficient or a condition is not linear in u; linearise it "
            "about a steady solution, which the coefficients can read as a field",
            ("modes",),
        )
    if any(each.damping is not None and not each.damping.is_zero for each in law.materials):
        raise InputError("damping makes the eigenvalues complex, and modes are real; remove it", ("modes",))
    for pin in law.pins:
        raise InputError(
            "a point cannot hold a mode, since it carries no load; hold a wall, or remove the pin and get the free "
            "motions as modes of eigenvalue zero",
            ("boundary", pin.entry, "point"),
        )
