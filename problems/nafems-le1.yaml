# NAFEMS LE1: an elliptic membrane with an elliptic hole, pulled outward by 10 MPa. Lengths in m, stresses in MPa.
domain: {mesh: ../meshes/nafems-le1.msh}
equation: {kind: elasticity, young: 210000, poisson: 0.3, plane: stress}
boundary:
  - {tag: [left, bottom], symmetry: true}
  - {tag: outer, pressure: -10}
solve: {tolerance: 1e-3}
report:
  stress: {value: [2, 0], of: syy, tolerance: 1e-3}  # the benchmark's target is 92.7
