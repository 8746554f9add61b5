# The environment that ./run builds. PETSc has no wheels, so it comes from conda-forge.
name: ridgepde
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - petsc=3.25.*=real*
  - petsc4py
  - mpi4py
  - mpich
  - libblas=*=*openblas
  - numpy>=2
  - scipy>=1.13
  - threadpoolctl
  - numba>=0.61
  - fenics-ufl>=2024.2
  - fenics-basix>=0.9
  - meshio>=5.3.5,<6
  - h5py
  - netcdf4
  - shapely>=2.1
  - pyvista>=0.44
  - mesalib  # software rendering, for machines without a display
  - matplotlib-base
  - ruamel.yaml>=0.18
  - pydantic>=2.7
  - rich
  - scikit-fem>=10
  - python-gmsh  # the benchmarks and some tests mesh their own parts
  - pytest
  - pytest-xdist
  - hypothesis
  - ruff
  - mypy
  - setuptools>=77
  - python-build
  - pip:
      - import-linter
