# An aluminium heat sink with seven fins carries a chip's 25 W into moving air. In metres, watts and °C.
domain: {mesh: ../meshes/heat-sink.msh}
define:
  power: 25          # W
  area: 0.025*0.018  # of the chip, m²
  h: 30              # heat transfer coefficient, W/(m² K)
  ambient: 22        # °C
equation:
  kind: poisson
  diffusion: 170  # W/(m K)
boundary:  # the rest of the underside is insulated
  - {tag: chip, neumann: power/area}
  - {tag: air, robin: {coefficient: h, value: h*ambient}}
solve: {tolerance: 1e-3}
report:
  peak_temperature: {max: u}  # °C
  heat_flow: {flux: air}      # W; negative, since it leaves the part
