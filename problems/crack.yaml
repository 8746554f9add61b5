# A strip in tension, with an edge crack through half of its width. This is its upper half, in mm and MPa.
# The handbook's K_I = F σ √(π a), with F = 2.8246 at a/W = 1/2, is 2239.0 MPa √mm.
domain: {polygon: [[0, 0], [20, 0], [40, 0], [40, 120], [0, 120]]}
equation: {kind: elasticity, young: 7e4, poisson: 0.33, plane: strain}
boundary:
  - {tag: 2, symmetry: true}   # the ligament; side 1 is the crack's face
  - {tag: 4, neumann: [0, 100]}
solve: {tolerance: 1e-4}
report:
  K: {intensity: [20, 0]}
  ligament: {line: [[20, 0], [40, 0]], of: syy}
