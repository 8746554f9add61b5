"""Problems with layers, fronts and waves, as formulas that ridgepde and NGSolve both read."""

import cmath
from dataclasses import dataclass
from math import pi

import numpy as np

SQUARE = np.array([(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)])
WAVENUMBER = 60 * pi  # 30 wavelengths along a side


@dataclass(frozen=True, eq=False)
class Case:
    """−εΔu + b·∇u − k²u = f on a quadrilateral. Its walls give u, or with waves ∂u/∂n − iku."""

    kind: str
    corners: np.ndarray  # (4, 2), anticlockwise
    exact: str
    tolerance: float
    source: str = "exact"
    diffusion: float = 1.0
    velocity: tuple[float, float] = (0.0, 0.0)
    wavenumber: float = 0.0

    def problem(self):
        import ridgepde as rp

        is_box = not np.diff(self.corners, axis=0).prod(axis=1).any()
        domain = rp.Domain.box(*self.corners[::2]) if is_box else rp.Domain.polygon(self.corners)
        if self.wavenumber:
            walls = [rp.Robin(coefficient=-1j * self.wavenumber, value="exact")]
            return rp.Helmholtz(domain, wavenumber=self.wavenumber, boundary=walls, exact=self.exact)
        data = {"source": self.source, "boundary": [rp.Dirichlet("exact")], "exact": self.exact}
        if any(self.velocity):
            return rp.ConvectionDiffusion(domain, diffusion=self.diffusion, velocity=list(self.velocity), **data)
        return rp.Poisson(domain, **data)

    def mapped(self, s, t):
        """Points (..., 2), from those of the unit square."""
        return np.stack([(1 - s) * (1 - t), s * (1 - t), s * t, (1 - s) * t], axis=-1) @ self.corners

    def values(self, x):
        return formula(self.exact, np, x[..., 0], x[..., 1])

    def error(self, function):
        """Relative, in L², by a rule that owes nothing to any solver's, and is graded into the layers."""
        knots = np.r_[np.linspace(0, 0.975, 40), 1 - 0.025 * 0.5 ** np.arange(1, 9), 1]
        nodes, weights = np.polynomial.legendre.leggauss(3)
        nodes = (knots[:-1, None] + np.outer(np.diff(knots), (nodes + 1) / 2)).ravel()
        weights, s, t = np.outer(np.diff(knots), weights).ravel(), *np.meshgrid(nodes, nodes)
        edges = np.stack([self.mapped(s + 1, t), self.mapped(s, t + 1)], axis=2) - self.mapped(s, t)[:, :, None]
        weights, x = (np.outer(weights, weights) * np.linalg.det(edges)).ravel(), self.mapped(s, t).reshape(-1, 2)
        exact = self.values(x)
        return float(np.sqrt(weights @ np.abs(function(x) - exact) ** 2 / (weights @ np.abs(exact) ** 2)))


def formula(text, library, x, y):
    """In the functions of NumPy or NGSolve."""
    functions = {name: getattr(library, name) for name in ("sin", "cos", "exp", "atan", "sqrt")}
    return eval(text, {"pi": pi, "x": x, "y": y, **functions})


def rotation(angle):
    """Its rows are the turned axes."""
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def turned_coordinates(angle):
    return [f"({a}*x + {b}*y)" for a, b in rotation(angle)]


def nist_layer(eps, tolerance):
    """As problems/nist/layer.yaml. Its source has the layers too, and one is half as steep as the operator's own."""
    exact = f"(1 - exp(-(1 - x)/{eps}))*(1 - exp(-(1 - y)/{eps}))*cos(pi*(x + y))"
    return Case("layer", 2 * SQUARE - 1, exact, tolerance, diffusion=eps, velocity=(2.0, 1.0))


def turned_layer(eps, tolerance, angle, flow):
    """The operator's own layers, on a turned rectangle, with a smooth source."""
    axes, terms = turned_coordinates(angle), ["sin(2*x + y)"]
    sides, velocity = (1.0, 0.7), tuple((flow @ rotation(angle)).tolist())
    for k, frequency in enumerate((2.5, 4.0)):
        # exp(rate × depth + i × frequency × length) solves the equation without its source.
        rate = (
            (flow[k] + cmath.sqrt(flow[k] ** 2 + 4 * eps * frequency * (eps * frequency + 1j * flow[1 - k]))) / eps / 2
        )
        depth = f"({axes[k]} - {sides[k]})"
        terms.append(f"exp({rate.real}*{depth})*cos({rate.imag}*{depth} + {frequency}*{axes[1 - k]} + 1)")
    source = f"{5 * eps}*sin(2*x + y) + {2 * velocity[0] + velocity[1]}*cos(2*x + y)"
    corners = (2 * SQUARE - 1) * sides @ rotation(angle)
    return Case("layer", corners, " + ".join(terms), tolerance, source, eps, velocity)


def hankel(wavenumber, x, y):
    """H₀(kr) times a constant, by its asymptotic series, which is good to 1e-9 from kr = 18."""
    phase, series = f"({wavenumber}*sqrt((x - {x})**2 + (y - {y})**2))", "1"
    for m in range(7, 0, -1):
        series = f"(1 - {(2 * m - 1) ** 2 / (8 * m)}j/{phase}*{series})"
    return f"exp(1j*{phase})/sqrt({phase})*{series}"


_KITE = np.array([(0.1, 0), (1.05, 0.3), (0.7, 1.2), (-0.2, 0.9)])
_ALONG, _ACROSS = turned_coordinates(0.5)
CASES = {
    "layer": nist_layer(0.1, 1e-8),
    "thin-layer": nist_layer(1e-3, 1e-5),
    "turned-layer": turned_layer(3e-3, 1e-6, 0.5, np.array([0.8, 1.3])),
    "wave-front": Case("front", SQUARE, "atan(50*(sqrt((x + 0.05)**2 + (y + 0.05)**2) - 0.7))", 1e-6),
    "oval-front": Case(
        "front", SQUARE, f"atan(40*(sqrt(({_ALONG} + 0.4)**2 + 1.5*({_ACROSS} - 0.1)**2) - 1))*(1 + x*y/2)", 1e-6
    ),
    "straight-front": Case("front", SQUARE, f"atan(50*({_ALONG} - 0.6)) + sin(2*x + y)", 1e-6),
    "waves": Case("waves", SQUARE, hankel(WAVENUMBER, -0.25, 0.3), 1e-6, wavenumber=WAVENUMBER),
    "turned-waves": Case("waves", _KITE, hankel(WAVENUMBER, -0.18, 0.4), 1e-6, wavenumber=WAVENUMBER),
    "ten-waves": Case("waves", _KITE, hankel(WAVENUMBER / 3, -0.36, 0.4), 1e-6, wavenumber=WAVENUMBER / 3),
}
