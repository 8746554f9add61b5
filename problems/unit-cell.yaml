# The effective conductivity of a periodic array of square fibres, which fill a quarter of the plane.
# u rises by 1 across the cell. The fibre is off its centre, so the sides are no planes of symmetry.
domain: {mesh: ../meshes/unit-cell.msh}
equation: {kind: poisson, diffusion: {fibre: 20, matrix: 1}}
boundary:
  - {tag: right, periodic: {with: left, jump: 1}}
  - {tag: top, periodic: {with: bottom}}
  - {point: [0, 0], dirichlet: 0}
solve: {tolerance: 1e-5}
report:
  effective: {flux: right}  # Obnosov's formula for the fibre's k = 20: √((1 + 3k)/(3 + k)) = 1.628550
