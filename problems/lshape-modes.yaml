# The L-shaped membrane. Trefethen and Betcke (2006) give 9.6397238440, 15.197251926, 19.739208802, 29.521481114,
# 31.912635957 and 41.474509890.
domain: {mesh: ../meshes/lshape.msh}
equation: {kind: wave}
boundary:
  - dirichlet: 0
modes: {count: 6}
solve: {tolerance: 1e-8}
