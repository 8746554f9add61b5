# A steel angle bracket, held in two bolt holes, carries 400 N at its tip. In millimetres, newtons and megapascals.
# The cells are of second order, so the fillet is smooth and its stress is finite. At the rims of the clamped holes the
# stress is infinite, which is why the peak is asked for on the fillet alone.
domain: {mesh: ../meshes/bracket.msh}
define:
  load: 400   # N
  area: 44*7  # of the tip, mm²
equation: {kind: elasticity, young: 205000, poisson: 0.29}
boundary:
  - {tag: bolts, dirichlet: [0, 0, 0]}
  - {tag: tip, neumann: [0, 0, -load/area]}
solve: {tolerance: 5e-3}
report:
  deflection: {value: [70, 22, 3.5], of: uz}  # mm, at the middle of the tip
  reaction: {flux: bolts}                     # N
  peak_stress: {max: von_mises, tag: fillet}  # MPa
