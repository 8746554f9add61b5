# A plane wave of 1 Pa enters a muffler, and both pipes let plane waves leave. u is the pressure's amplitude, in
# u exp(−iωt). The lining is a fluid with a complex density and speed of sound, given here relative to those of air.
# The transmission loss is −20 log₁₀|transmitted|, in decibels.
domain: {mesh: ../meshes/muffler.msh}
define: {frequency: 1200, k: 2*pi*frequency/343, density: 1.6 + 1.2j, speed: 0.7 - 0.2j}
equation:
  kind: helmholtz
  diffusion: {air: 1, lining: 1/density}
  wavenumber: {air: k, lining: k/(speed*sqrt(density))}
boundary:
  - {tag: inlet, robin: {coefficient: -1j*k, value: -2j*k}}
  - {tag: outlet, robin: {coefficient: -1j*k}}
solve: {tolerance: 1e-2}
report:
  transmitted: {mean: u, tag: outlet}
  reflected: {mean: u - 1, tag: inlet}
