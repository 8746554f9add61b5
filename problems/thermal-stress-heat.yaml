# The temperature in the wall of a pipe, in mm and °C, for thermal-stress.yaml. It is 220 - 200 ln(x/50) / ln 2.
domain: {box: [[50, 0], [100, 25]], axisymmetric: true}
equation: {kind: poisson, diffusion: 0.045}
boundary:
  - {tag: xmin, dirichlet: 220}
  - {tag: xmax, dirichlet: 20}
solve: {tolerance: 1e-7}
report:
  heat: {flux: xmin}
