# Thermal stress in a long steel pipe with a hot bore, in mm and MPa. It is unstressed at 20 °C, and its ends are held.
# With c = E α ΔT / (2 (1 - ν)), the closed form for a logarithmic temperature gives the hoop stress
# c (1/ln 2 - 8/3) = -419.6474 at the bore, and c (1/ln 2 - 2/3) = 266.0669 at the skin.
domain: {box: [[50, 0], [100, 25]], axisymmetric: true}
fields: {T: thermal-stress-heat.yaml}
equation: {kind: elasticity, young: 2e5, poisson: 0.3, expansion: 1.2e-5, temperature: T - 20}
boundary:
  - {tag: [ymin, ymax], symmetry: true}
solve: {tolerance: 1e-5}
report:
  bore: {min: szz, tolerance: 1e-4}
  skin: {max: szz, tolerance: 1e-4}
  wall: {line: [[50, 12.5], [100, 12.5]], of: [sxx, syy, szz]}
