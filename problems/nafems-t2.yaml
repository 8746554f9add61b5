# NAFEMS T2: a bar that is held at 1000 K at one end, and radiates from the other. SI units.
domain: {box: [[0, 0], [0.1, 0.01]]}
equation: {kind: poisson, diffusion: 55.6}
boundary:
  - {tag: xmin, dirichlet: 1000}
  - {tag: xmax, radiation: {emissivity: 0.98, ambient: 300}}
solve: {tolerance: 1e-6}
report:
  # The benchmark's target is 927. The root of 556 (1000 − T) = 0.98 σ (T⁴ − 300⁴) is 927.003950.
  end: {mean: u, tag: xmax}
