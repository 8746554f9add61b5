"""Linear isotropic elasticity."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Literal, Unpack

from ufl import Identity, as_matrix, as_vector

from ridgepde.errors import InputError
from ridgepde.mesh.domain import Domain
from ridgepde.problems.checks import POSITIVE, Requirement
from ridgepde.problems.equations.equation import Coefficient, Equation
from ridgepde.problems.equations.stresses import constrained, stressed, volume_strain
from ridgepde.problems.keywords import Data, ProblemKeywords, SolveKeywords
from ridgepde.problems.settings import Setting
from ridgepde.problems.statements import Statement, padded
from ridgepde.solution import Solution, Step
from ridgepde.symbolic.lowering import ComplexData
from ridgepde.symbolic.text.scope import Scope

# Above this Poisson ratio the pressure is an unknown of its own, since the strain's trace no longer tells it well.
NEARLY_INCOMPRESSIBLE = 0.49
_WITH_PRESSURE = {"u": 1, "p": 0}, ("p",)
_STABLE = Requirement("above -1 and at most 0.5", lambda ratio: (ratio > -1) & (ratio <= 0.5))


class Elasticity(Equation):
    """−∇·σ(u) = f, with `young`, `poisson`, the body force `source`, and in 2D `plane` ("stress" or "strain").

    A `temperature` above the unstressed state strains it by `expansion` times that rise, and σ is net of this.
    Its outputs are "stress", which is 3 by 3 in 2D too, and "von_mises".
    """

    kind = "elasticity"
    fields = {"u": 1}
    time_order = 2
    coefficients = {
        "young": Coefficient(None, "Young's modulus, for elasticity.", requirement=POSITIVE, may_use_u=False),
        "poisson": Coefficient(None, "Poisson's ratio, for elasticity.", requirement=_STABLE, may_use_u=False),
        "source": Coefficient(0, ranks=(1,)),
        "expansion": Coefficient(0, "α, the thermal strain per degree, for elasticity.", may_use_u=False),
        "temperature": Coefficient(0, "The rise above the unstressed state, for elasticity.", may_use_u=False),
        "density": Coefficient(
            1, "The mass per volume, for elasticity in time and its modes.", requirement=POSITIVE, may_use_u=False
        ),
    }
    choices = {"plane": Setting("For elasticity in 2D.", choices=("stress", "strain"))}

    def __init__(
        self,
        domain: Domain,
        *,
        young: Data = None,
        poisson: Data = None,
        source: Data = 0,
        expansion: Data = None,
        temperature: Data = None,
        density: Data = None,
        plane: Literal["stress", "strain"] | None = None,
        **keywords: Unpack[ProblemKeywords],
    ) -> None:
        self.plane = None if plane is None else self.choices["plane"](plane, ("equation", "plane"))
        if expansion is None and temperature is not None:
            raise InputError(
                "temperature has no effect without expansion, the strain per degree; add it",
                ("equation", "temperature"),
            )
        if temperature is None and expansion is not None:
            raise InputError(
                "expansion needs temperature, the rise above the unstressed state; add it, as 0 if there is none",
                ("equation", "expansion"),
            )
        if density is None and (section := next((k for k in ("time", "modes") if keywords.get(k) is not None), None)):
            raise InputError(
                f"elasticity with {section} needs density, the mass per volume; add it", ("equation", "density")
            )
        # As a field, its error is counted.
        if isinstance(temperature, Solution) and isinstance(fields := keywords.get("fields") or {}, Mapping):
            name = "temperature"
            while name in fields or name in (keywords.get("define") or ()):
                name += "_"
            keywords["fields"], temperature = {**fields, name: temperature}, name
        given: dict[str, Any] = {"young": young, "poisson": poisson, "source": source, "density": density, **keywords}
        given |= {"expansion": expansion, "temperature": temperature}
        self._poisson, self._most_poisson = poisson, 0.0
        super().__init__(domain, **given)
        if self._most_poisson > NEARLY_INCOMPRESSIBLE and self._may_gain_pressure():
            self.without_pressure = copy(self)
            self.fields, self._auxiliary = _WITH_PRESSURE
            super().__init__(domain, **given)

    def _new_scope(self, definitions: Mapping[str, Any] | None) -> Scope:
        is_plane = self.domain.dimension == 2 and not self.domain.axisymmetric
        if is_plane and self.plane is None:
            raise InputError(
                "elasticity in 2D needs plane: stress (a thin plate) or plane: strain (a long body); add one",
                ("equation", "plane"),
            )
        if not is_plane and self.plane is not None:
            where = "an axisymmetric domain" if self.domain.axisymmetric else "a domain in 3D"
            raise InputError(f"plane has no meaning on {where}; remove it", ("equation", "plane"))
        self._scope = super()._new_scope(definitions)
        if self.plane == "stress" or self._auxiliary:
            return self._scope
        self._most_poisson = self._largest(self._poisson)
        if self._most_poisson < 0.5:
            return self._scope
        if self.is_dynamic:
            raise InputError(
                f"elasticity with {'time' if self.has_time else 'modes'} needs a Poisson ratio below 0.5, as 0.499",
                ("equation", "poisson"),
            )
        self.fields, self._auxiliary = _WITH_PRESSURE
        return super()._new_scope(definitions)

    def _largest(self, poisson: Data) -> float:
        try:
            values, cell_piece = self._read("poisson", poisson, self.coefficients["poisson"])
        except ComplexData:
            return 0.0
        programs = [(self._scope.lower(value), self._inside(cell_piece == k)) for k, (value, _) in enumerate(values)]
        return max(
            (float(each(at.points).max()) for each, at in programs if not each.differentiated_samples), default=0.0
        )

    def _may_gain_pressure(self) -> bool:
        """Cracks need corner functions, which have no pressure; and contacts, waves and least squares take none."""
        return not (
            self._auxiliary
            or self.is_dynamic
            or self._scope.is_complex
            or self.options.formulation == "least-squares"
            or any(each.kind == "intensity" for each in self.reports)
            or any(not each.resistance.is_zero for each in self.law.transmissions.values())
        )

    def solve(self, *, progress: Callable[[Step], None] | None = None, **options: Unpack[SolveKeywords]) -> Solution:
        if self.without_pressure is not None and options.get("formulation") == "least-squares":
            warnings.warn("Least squares would lock in this solid, so the variational form solves it.", stacklevel=2)
            options["formulation"] = "variational"
        return super().solve(progress=progress, **options)

    def statement(self, u: Any, given: Any) -> Statement:
        if self._auxiliary:
            return self._with_pressure(u, given)
        young, nu = given.young, given.poisson
        shear = young / (2 * (1 + nu))
        bulk = young / (1 - nu if self.plane == "stress" else 1 - 2 * nu)  # the stress of a unit strain all round
        lame, thermal = bulk * nu / (1 + nu), bulk * given.expansion * given.temperature

        def stress(strain: Any, trace: Any) -> Any:
            s = 2 * shear * strain + (lame * trace - thermal) * Identity(3)
            return padded(as_matrix([[s[0, 0], s[0, 1]], [s[1, 0], s[1, 1]]]), 0) if self.plane == "stress" else s

        return replace(stressed(self._scope, stress, given.source), capacity=given.density)

    def _with_pressure(self, u: Any, given: Any) -> Statement:
        """Herrmann's form, in which p is minus the mean normal stress."""
        scope, young, nu = self._scope, given.young, given.poisson
        if scope.is_complex:
            raise InputError(
                "complex elasticity needs a Poisson ratio below 0.5, such as 0.499", ("equation", "poisson")
            )
        pressure, softness = u[len(scope.u)], 3 * (1 - 2 * nu) / young
        swelling = volume_strain(scope) - 3 * given.expansion * given.temperature

        def stress(strain: Any, trace: Any) -> Any:
            return young / (1 + nu) * (strain - trace / 3 * Identity(3)) - pressure * Identity(3)

        return constrained(
            stressed(scope, stress, given.source),
            -swelling - softness * pressure,
            {"pressure": pressure},
            implied=as_vector([*scope.u, -swelling / softness]) if self._most_poisson < 0.5 else None,
        )
