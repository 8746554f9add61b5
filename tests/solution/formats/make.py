"""Writes the sample of the current format. The files of earlier versions stay as they are.

./run python tests/solution/formats/make.py
"""

from pathlib import Path

import meshio
import numpy as np

import ridgepde as rp
from ridgepde.solution.evolution import Evolution
from ridgepde.solution.storage import FORMAT_VERSION

# The sector 0 < θ < 3π/2 as four cells about its tip. One outer side is curved, and the interface is at θ = 3π/4.
vertices = np.array([[0, 0], [1, 0], [0, 1], [-1, 1], [-1, 0], [0, -1]], float)
triangles = np.array([[0, k, k + 1] for k in range(1, 5)])
edges, middles = np.unique(np.sort(triangles[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2)), axis=0, return_inverse=True)
points = np.r_[vertices, vertices[edges].mean(axis=1)]
cells = np.c_[triangles, len(vertices) + middles.reshape(-1, 3)]
points[cells[0, 4]] = [0.7, 0.7]
mesh = meshio.Mesh(
    points,
    [("triangle6", cells), ("line3", [cells[0, [0, 1, 3]]])],
    cell_sets={"a": [[0, 1], []], "b": [[2, 3], []], "floor": [[], [0]]},
)
# No flux crosses the interface, so r^(2/3) sin(2θ/3) solves the problem at any contrast; in b, 1 is added.
corner = "(x^2 + y^2)^(1/3)*sin(2/3*(atan2(-x - y, y - x) + 3*pi/4))"
problem = rp.Interface(
    rp.Domain.from_meshio(mesh),
    diffusion={"a": 2, "b": 5},
    exact={"a": corner, "b": f"1 + {corner}"},
    interfaces=[{"between": ["a", "b"], "jump": 1}],
    boundary=[rp.Dirichlet("exact")],
)
u = problem.solve(tolerance=1e-6, formulation="least-squares")
u.save(Path(__file__).parent / f"version-{FORMAT_VERSION}.npz")

# Its ridges are plane waves.
waves = rp.Helmholtz(rp.Domain.box([0, 0], [1, 1]), wavenumber=20, boundary=[rp.Dirichlet("sin(12*x)*cos(16*y)")])
waves.solve(tolerance=1e-7).save(Path(__file__).parent / f"version-{FORMAT_VERSION}-waves.npz")

# Their eigenvalues are 1, 4 and 9.
strip = rp.Domain.box([0, 0], [np.pi, 0.5])
held = [rp.Dirichlet(0, tag=["xmin", "xmax"])]
modes = rp.Wave(strip, boundary=held, modes={"count": 3}).solve(tolerance=1e-4)
modes.save(Path(__file__).parent / f"version-{FORMAT_VERSION}-modes.npz")

# u = exp(-t) sin x, with the diffusion 1 + t. Steady solves give each time a law and a space of its own.
states = [
    rp.Poisson(strip, diffusion=1 + t, exact=f"exp(-{t})*sin(x)", source="exact", boundary=held).solve(tolerance=each)
    for t, each in {0: 1e-4, 0.5: 1e-4, 1: 1e-7}.items()
]
history = Evolution([0, 0.5, 1], states, **{**states[0].saved().facts, "history": ()})
history.save(Path(__file__).parent / f"version-{FORMAT_VERSION}-time.npz")
