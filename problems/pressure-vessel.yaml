# A thick steel sphere with the radii a = 1 and b = 1.2, under 20 MPa. Lengths in m, stresses in MPa.
# A quarter of its section is revolved about the y axis. The known values are those of Lamé's solution.
domain: {mesh: ../meshes/pressure-vessel.msh, axisymmetric: true}
equation: {kind: elasticity, young: 2e5, poisson: 0.3}
boundary:
  - {tag: equator, symmetry: true}
  - {tag: inner, pressure: 20}
solve: {tolerance: 1e-4}
report:
  peak: {max: von_mises, tolerance: 1e-3}          # 3 p b³ / 2 (b³ − a³) = 71.2088
  hoop: {value: [1, 0], of: szz, tolerance: 1e-3}  # p (2 a³ + b³) / 2 (b³ − a³) = 51.2088
  reaction: {flux: equator}                        # [0, −π a² p] = [0, −62.8319]
