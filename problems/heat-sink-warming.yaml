# The heat sink of heat-sink.yaml, in the first two minutes after its chip is switched on. In metres, seconds and °C.
domain: {mesh: ../meshes/heat-sink.msh}
equation:
  kind: poisson
  diffusion: 170      # W/(m K)
  capacity: 2700*900  # the density times the specific heat, J/(m³ K)
boundary:
  - {tag: chip, total_flux: 25}
  - {tag: air, convection: {coefficient: 30, ambient: 22}}
time: {end: 120, initial: 22, save: 12}
solve: {tolerance: 2e-3}
report:
  sensor: {value: [0.0305, 0.023, 0.0005]}  # half a millimetre above the middle of the chip
  heat_flow: {flux: air}                    # W
