# The five lowest modes of a steel bracket that is held in two bolt holes. In mm, tonnes and seconds, so the
# frequencies are in Hz. The mesh has cells of second order, on the part in meshes/bolted-bracket.step.
domain: {mesh: ../meshes/bolted-bracket-curved.msh}
equation: {kind: elasticity, young: 210000, poisson: 0.3, density: 7.85e-9}
boundary:
  - {tag: bolts, dirichlet: [0, 0, 0]}
modes: {count: 5}
solve: {tolerance: 1e-2}
