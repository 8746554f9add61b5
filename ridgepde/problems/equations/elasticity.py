"""Linear isotropic elasticity."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Unpack

from ufl import Identity, as_vector, div, grad, sym

from ridgepde.errors import InputError
from ridgepde.mesh.domain import Domain
from ridgepde.problems.checks import POSITIVE, Requirement
from ridgepde.problems.equations.equation import Coefficient, Equation
from ridgepde.problems.keywords import Data, ProblemKeywords
from ridgepde.problems.settings import Setting
from ridgepde.problems.statements import Statement, padded, stress_outputs
from ridgepde.solution import Solution
from ridgepde.symbolic.text.scope import Scope

NEAR_AXIS = 1e-4  # of the domain's size
_COMPRESSIBLE = Requirement("above -1 and below 0.5", lambda ratio: (ratio > -1) & (ratio < 0.5))
_THIN = Requirement("above -1 and at most 0.5", lambda ratio: (ratio > -1) & (ratio <= 0.5))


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
        "poisson": Coefficient(None, "Poisson's ratio, for elasticity.", requirement=_COMPRESSIBLE, may_use_u=False),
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
        if self.plane == "stress":
            self.coefficients = self.coefficients | {
                "poisson": replace(self.coefficients["poisson"], requirement=_THIN)
            }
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
        thermal = {"expansion": expansion, "temperature": temperature}
        super().__init__(domain, young=young, poisson=poisson, source=source, density=density, **thermal, **keywords)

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
        return super()._new_scope(definitions)

    def statement(self, u: Any, given: Any) -> Statement:
        young, nu, radius = given.young, given.poisson, self._scope.radius
        shear = young / (2 * (1 + nu))
        bulk = young / (1 - nu if self.plane == "stress" else 1 - 2 * nu)  # the stress of a unit strain all round
        lame, thermal = bulk * nu / (1 + nu), bulk * given.expansion * given.temperature

        def stress(hoop: Any) -> tuple[Any, Any]:
            """In the domain's own axes, and across a plane domain."""
            pressure = lame * (div(u) + hoop) - thermal
            across = 0 if self.plane == "stress" else pressure + 2 * shear * hoop
            return 2 * shear * sym(grad(u)) + pressure * Identity(len(u)), across

        (s, across), source = stress(0 if radius is None else u[0] / radius), given.source
        flux = s
        if radius is not None:
            source = source - as_vector([across / radius, 0])
            # On the axis u/r is ∂u/∂r, which the least error in u would otherwise swamp.
            core = (NEAR_AXIS * self.domain.mesh.size) ** 2
            if self.domain.bounds[0, 0] ** 2 < core:
                s, across = stress((u[0] * radius + core * u[0].dx(0)) / (radius**2 + core))
        return Statement(
            flux, source, stress_outputs(padded(s, across), self._scope.is_complex), capacity=given.density
        )
