# A steel bracket straight from its CAD file, held in two bolt holes, carries 500 N. In mm, N and MPa.
# `ridgepde mesh meshes/bolted-bracket.step --plot` shows the faces' numbers.
# The peak stress in the fillet is 106.3 MPa, by NGSolve's elements of order 5 in benchmarks/cad_bracket.py.
domain: {cad: ../meshes/bolted-bracket.step}
equation: {kind: elasticity, young: 210000, poisson: 0.3}
boundary:
  - {tag: [10, 11], dirichlet: [0, 0, 0]}  # the bolt holes
  - {tag: 7, force: [0, 0, -500]}          # the tip
solve: {tolerance: 5e-2}
report:
  peak: {max: von_mises, tag: 3, tolerance: 2e-2}  # in the fillet; at the rims of the clamped holes it is infinite
