# The lid-driven cavity at Re = 1000.
domain: {box: [[0, 0], [1, 1]]}
equation: {kind: navier-stokes, viscosity: 1e-3}
boundary:
  - {tag: ymax, dirichlet: [1, 0]}
  - dirichlet: 0
solve: {tolerance: 1e-2}
report:
  centre: {value: [0.5, 0.5], tolerance: 4e-3}  # Botella and Peyret (1998) have (−0.0621, 0.0258)
