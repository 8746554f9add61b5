"""A plane wave meets a soft cylinder, and a perfectly matched layer absorbs what that scatters.

The scattered wave u solves −Δu − k²u = 0, with u = −exp(ikx) on the cylinder. Beyond r = 1 the radius is stretched
to ρ = r + iσ(r − 1)³, in which outgoing waves die. That turns the form's two terms into A∇u·∇v − k² s t u v, where
s = dρ/dr and t = ρ/r, and A is t/s along the radius and s/t across it.
"""

from pathlib import Path

import numpy as np
from scipy.special import hankel1, jv
from ufl import Identity, SpatialCoordinate, TestFunction, TrialFunction, dot, exp, grad, inner, outer, sqrt

import ridgepde as rp

k, sigma = 6.0, 8.0
domain = rp.Domain.read(Path(__file__).parents[1] / "meshes/matched-layer.msh")  # the half with y > 0
x = SpatialCoordinate(domain)
r = sqrt(dot(x, x))
s, t = 1 + 3j * sigma * (r - 1) ** 2, 1 + 1j * sigma * (r - 1) ** 3 / r
radial = outer(x, x) / r**2
A = t / s * radial + s / t * (Identity(2) - radial)

V = rp.RidgeSpace(domain)
u, v = TrialFunction(V), TestFunction(V)
a = (inner(grad(u), grad(v)) - k**2 * inner(u, v)) * domain.dx("air")
a += (inner(A * grad(u), grad(v)) - k**2 * s * t * inner(u, v)) * domain.dx("layer")
conditions = [rp.Dirichlet(-exp(1j * k * x[0]), tag="cylinder"), rp.Dirichlet(0, tag="outer")]
scattered = rp.solve(a == 0, conditions, tolerance=1e-3)

angles, n = np.linspace(0, np.pi, 7), np.arange(-20, 21)
series = -np.exp(1j * np.outer(angles, n)) @ (1j**n * jv(n, 0.4 * k) / hankel1(n, 0.4 * k) * hankel1(n, 0.9 * k))
values = scattered(0.9 * np.c_[np.cos(angles), np.sin(angles)])
print(f"{scattered.unknowns} unknowns; at r = 0.9 it differs from the series by {np.abs(values - series).max():.1e}")
