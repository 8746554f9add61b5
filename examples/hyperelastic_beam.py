"""A neo-Hookean cantilever in 3D, which a load at its end bends through a third of its length."""

from ufl import Identity, TestFunction, derivative, det, dx, grad, inner, ln

import ridgepde as rp

length, young, load = 10, 1000, 1.0
domain = rp.Domain.box([0, -0.5, -0.5], [length, 0.5, 0.5])
V = rp.RidgeSpace(domain, shape=(3,))
u = rp.Function(V)

stretch = Identity(3) + grad(u)
energy = young / 4 * (inner(stretch, stretch) - 3 - 2 * ln(det(stretch)))  # Poisson's ratio is 0
potential = energy * dx + load * u[2] * domain.ds("xmax")

F = derivative(potential, u, TestFunction(V))
solution = rp.solve(F == 0, [rp.Dirichlet(0, tag="xmin")], tolerance=1e-2)
tip = u([[length, 0, 0]])[0]
print(f"the end sinks by {-tip[2]:.3f} and draws back by {-tip[0]:.3f}")
