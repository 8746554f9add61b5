"""Air in a square between a hot and a cold wall, at Ra = 1e4. The Nusselt number is 2.2448."""

from ufl import TestFunctions, div, dot, dx, grad, inner, split

import ridgepde as rp

rayleigh, prandtl = 1e4, 0.71
domain = rp.Domain.box([0, 0], [1, 1])
scalars = rp.RidgeSpace(domain)
W = rp.MixedSpace(rp.RidgeSpace(domain, shape=(2,)), scalars, scalars)
w = rp.Function(W)
(u, p, T), (v, q, s) = split(w), TestFunctions(W)

momentum = dot(grad(u) * u, v) + prandtl * inner(grad(u), grad(v)) - p * div(v) - rayleigh * prandtl * T * v[1]
heat = dot(u, grad(T)) * s + dot(grad(T), grad(s))
conditions = [
    rp.Dirichlet([0, 0], field=0),
    rp.Dirichlet(0.5, tag="xmin", field=2),
    rp.Dirichlet(-0.5, tag="xmax", field=2),
]
solution = rp.solve((momentum + q * div(u) + heat) * dx == 0, conditions, tolerance=1e-3)

velocity, pressure, temperature = solution.split()
nusselt = temperature.flux("xmin")
print(f"Nusselt number: {nusselt:.4f}")
