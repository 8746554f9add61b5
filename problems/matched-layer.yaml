# A Gaussian source radiates into the open plane. This is a quarter of it, and beyond x = 1 and y = 1 a perfectly
# matched layer absorbs the waves: it stretches each coordinate into the complex plane, by the factors sx and sy.
# Outside the source u = (i/4) exp(−k²w²/4) H₀⁽¹⁾(kr), and the power that it radiates is exp(−k²w²/2)/4.
domain: {box: [[0, 0], [1.5, 1.5]]}
define:
  k: 10
  w: 0.1
  f: exp(-(x^2 + y^2)/w^2)/(pi*w^2)
  sx: 1 + 160j/k*max(x - 1, 0)^2
  sy: 1 + 160j/k*max(y - 1, 0)^2
equation:
  kind: helmholtz
  diffusion: [[sy/sx, 0], [0, sx/sy]]
  wavenumber: k*sqrt(sx*sy)
  source: f
boundary:
  - {tag: [xmax, ymax], dirichlet: 0}
solve: {tolerance: 1e-4}
report:
  far: {value: [0.8, 0.6]}
  power: {integral: 4*f*imag(u)}
