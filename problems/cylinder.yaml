# Flow past a cylinder at Re = 20: the benchmark 2D-1 of Schäfer and Turek (1996). Lengths in m.
domain: {mesh: ../meshes/cylinder.msh}
equation: {kind: navier-stokes, viscosity: 1e-3, density: 1}
boundary:
  - {tag: inlet, dirichlet: [1.2*y*(0.41 - y)/0.41^2, 0]}
  - {tag: [walls, cylinder], dirichlet: 0}
  - {tag: outlet, pressure: 0}
solve: {tolerance: 1e-3}
report:
  force: {flux: cylinder}  # on the fluid. The drag coefficient is −500 times its first entry, 5.5795
