# A copper wire of 2 mm radius carries an alternating current, driven by an axial field of 1 V/m at its surface.
# u is that field. The current per volt and metre, the admittance, is 2πa σ J₁(κa)/(κ J₀(κa)) with κ² = −iωμσ.
domain: {box: [[0, 0], [0.002, 0.001]], axisymmetric: true}
define: {frequency: 5e4, sigma: 5.8e7, mu: 4e-7*pi}
equation: {kind: convection-diffusion, reaction: 2j*pi*frequency*mu*sigma}
boundary:
  - {tag: xmax, dirichlet: 1}
solve: {tolerance: 1e-6}
report:
  admittance: {integral: sigma*u/0.001}
  field: {line: [[0, 0], [0.002, 0]]}
