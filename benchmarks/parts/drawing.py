"""From a seed to a part: a mesh, and an ordinary problem file with its physics and reports."""

import numpy as np
from ruamel.yaml import YAML
from scipy.stats import special_ortho_group

from parts import meshing
from parts.cells import Cells
from parts.shapes import FAMILIES, Sketch

CONDUCTIVITIES = [15, 50, 120, 200, 390]  # W/(m K)
POOR_CONDUCTIVITIES = [0.3, 1.5, 4]
SOLIDS = [(210e9, 0.3), (70e9, 0.33), (110e9, 0.34), (170e9, 0.22), (3e9, 0.38)]  # Pa, and Poisson's ratio
UNITS = {"m": 1.0, "mm": 1e-3, "cm": 1e-2, "inch": 0.0254}


def short(value):
    """To four digits, as someone would type it."""
    return [short(each) for each in value] if np.ndim(value) else float(f"{value:.4g}")


class Draw(Sketch):
    """The choices of one seed. Data are drawn in SI units, and written in the part's unit of length."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        super().__init__(rng, 2 if seed % 6 == 5 else 3)
        families = FAMILIES[self.dimension]
        self.family = families[(seed // 6 if self.dimension == 2 else seed - seed // 6) % len(families)]
        self.is_elastic = self.chance(0.65 if self.family.__name__ in ("bracket", "holes") else 0.35)
        self.unit_name = self.pick(["m", "m", "mm", "mm", "cm", "inch"])
        self.unit, self.metres = UNITS[self.unit_name], 1e-3 * self.spread(0.3, 5)  # of a unit of the file; the shape
        is_turned = self.chance(0.7)
        self.rotation = (
            special_ortho_group.rvs(self.dimension, random_state=rng) if is_turned else np.eye(self.dimension)
        )
        self.shift = self.between(-1, 1, self.dimension) * self.pick([0, 100, 2000])

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def spread(self, least, most):
        return float(np.exp(self.between(np.log(least), np.log(most))))

    def direction(self):
        """Along an axis of the part, or anywhere."""
        vector = self.pick(np.eye(self.dimension)) if self.chance(0.5) else self.rng.normal(size=self.dimension)
        return self.pick([-1, 1]) * self.rotation @ vector / np.linalg.norm(vector)

    def tolerance(self, is_faceted):
        if self.dimension == 2:
            return self.pick([1e-2, 1e-3, 1e-3, 3e-4, 1e-4, 1e-4])
        if self.is_elastic:
            return self.pick([1e-2, 1e-2, 3e-3])
        return self.pick([3e-4, 1e-4] if not is_faceted and self.chance(0.25) else [1e-2, 3e-3, 1e-3, 1e-3])


def by_region(values):
    return values if len(values) > 1 else next(iter(values.values()))


def heat(s, areas, volumes):
    """The equation, the conditions and the reports. Loads are sized to warm the part by some tens of degrees."""
    ambient, rise = s.pick([0, 273.15]) + round(s.between(10, 40)), s.spread(10, 120)
    conductivity = {name: s.pick(CONDUCTIVITIES + POOR_CONDUCTIVITIES * (len(volumes) > 1)) for name in volumes}
    best, length = max(conductivity.values()), 60 * s.metres
    thickness = s.metres * sum(volumes.values()) / sum(areas.values())
    film = s.spread(0.1, 10) * best * thickness / length**2  # the fin's length of decay is near that of the part
    film = min(film, 2 * min(conductivity.values()) / thickness)

    def convection(coefficient, temperature):
        coefficient = short(coefficient * s.unit**2)
        return {"robin": {"coefficient": coefficient, "value": float(f"{coefficient * temperature:.12g}")}}

    conditions = {}
    for name in ("support", "second"):
        temperature, kind = round(ambient + rise * s.between(-0.2, 0.4) * s.chance(0.6), 2), s.rng.random()
        if name in areas and kind < 0.75:
            fixed = {"dirichlet": temperature}
            conditions[name] = fixed if kind < 0.5 else convection(film * s.spread(3, 50), temperature)
    if not conditions or s.chance(0.8):
        conditions["skin"] = convection(film, ambient)
    if "notch" in areas and s.chance(0.5):
        conditions["notch"] = convection(film * s.spread(1, 10), ambient)
    power = rise * (film * sum(areas.values()) + best * sum(volumes.values()) * s.metres / length**2) / 2
    equation = {"kind": "poisson", "diffusion": by_region({k: short(v * s.unit) for k, v in conductivity.items()})}
    drive = s.pick(["flux", "flux", "temperature", "source"])
    if drive == "flux":
        conditions["load"] = {"neumann": short(power / areas["load"] * s.unit**2)}
    elif drive == "temperature":
        conditions["load"] = {"dirichlet": round(ambient + rise, 2)}
    else:
        heated = s.pick(list(volumes))
        density = short(power / (volumes[heated] * s.metres) * s.unit**3)
        equation["source"] = by_region({name: density * (name == heated) for name in volumes})
    outlets = [name for name, condition in conditions.items() if "neumann" not in condition]
    reports = {f"heat_{name}": {"flux": str(name)} for name in s.rng.permutation(outlets)[:2]}
    if drive != "temperature":
        reports["peak"] = {"max": "u"}
    free = [name for name in areas if "dirichlet" not in conditions.get(name, {})]
    place = {"tag": s.pick(free)} if s.chance(0.5) else {"region": s.pick(list(volumes))}
    return equation, conditions, reports | {"mean": {"mean": "u", **place}}


def elasticity(s, areas, volumes, is_curved):
    solids = {name: s.pick(SOLIDS) for name in volumes}
    equation = {
        "kind": "elasticity",
        "young": by_region({name: short(young * s.unit**2) for name, (young, _) in solids.items()}),
        "poisson": by_region({name: ratio for name, (_, ratio) in solids.items()}),
    }
    if s.dimension == 2:
        equation["plane"] = s.pick(["stress", "strain"])
    held = ["support", "second"] if "second" in areas and s.chance(0.75) else ["support"]
    conditions = {name: {"dirichlet": [0] * s.dimension} for name in held}
    drive, weight, pull = s.pick(["traction"] * 3 + ["weight", "both"]), s.spread(2e4, 8e5), s.direction()
    if drive != "traction":
        equation["source"] = short(weight * s.unit**3 * pull)
    if drive != "weight":
        total_weight = weight * s.metres * sum(volumes.values())
        traction = s.spread(1e5, 1e7) if drive == "traction" else s.spread(0.3, 3) * total_weight / areas["load"]
        pull = s.direction()
        conditions["load"] = {"neumann": short(traction * s.unit**2 * pull)}
    place = {"tag": "load"} if s.chance(0.6) else {"region": s.pick(list(volumes))}
    reports = {"reaction": {"flux": s.pick(held)}, "mean": {"mean": "u" + "xyz"[abs(pull).argmax()], **place}}
    if is_curved and "notch" in areas:
        reports["stress"] = {"max": "von_mises", "tag": "notch", "tolerance": s.pick([1e-2, 2e-2, 3e-2])}
    return equation, conditions, reports


def probe(s, cells, conditions):
    """A free vertex of the loaded face, or a point inside."""
    if "dirichlet" not in conditions.get("load", {}) and s.chance(0.5):
        return cells.points[s.pick(np.unique(cells.facets[cells.tags == "load"]))].tolist()
    at = s.rng.dirichlet(np.full(s.dimension + 1, 3), 1)
    return cells.mapped([s.rng.integers(len(cells.nodes))], at)[0].tolist()


def write_part(seed, folder):
    """Writes part.msh and part.yaml. Returns what describes the part in a table."""
    s = Draw(seed)
    folder.mkdir(parents=True, exist_ok=True)
    with meshing.session():
        shape = s.family(s)
        order = 2 if s.chance((0.8 if s.is_elastic else 0.6) if shape.is_round else 0.2) else 1
        count = s.spread(1000, 3000 if s.is_elastic and s.dimension == 3 else 8000)
        meshing.generate(s.dimension, order, count, per_circle=s.count(12, 16) * (2 if s.dimension == 2 else 1))
        areas, volumes = meshing.name_groups(shape, s.dimension)
        scale = s.metres / s.unit
        meshing.write(folder / "part.msh", scale * s.rotation, scale * s.shift)
    cells = Cells.read(folder / "part.msh")
    is_curved = shape.is_round and order == 2
    physics = elasticity(s, areas, volumes, is_curved) if s.is_elastic else heat(s, areas, volumes)
    equation, conditions, reports = physics
    problem = {
        "domain": {"mesh": "part.msh"},
        "equation": equation,
        "boundary": [{"tag": name, **condition} for name, condition in conditions.items()],
        "solve": {"tolerance": s.tolerance(is_faceted=shape.is_round and not is_curved)},
        "report": {"probe": {"value": probe(s, cells, conditions)}, **reports},
    }
    writer = YAML(typ="safe", pure=True)
    writer.sort_base_mapping_type_on_output, writer.width = False, 120
    with (folder / "part.yaml").open("w", encoding="utf-8") as file:
        file.write(f"# Random part {seed}: {s.family.__name__}. The unit of length is the {s.unit_name}.\n")
        writer.dump(problem, file)
    return {
        "family": f"{s.family.__name__} {s.dimension}D",
        "physics": "elastic" if s.is_elastic else "heat",
        "order": order,
        "cells": len(cells.nodes),
    }
