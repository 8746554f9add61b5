# The environment that ./run builds. PETSc has no wheels, so it comes from conda-forge.
name: ridgepde
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - petsc=3.25.*=real*
  - petsc4py
  - slepc4py
  - mpi4py
  - mpich
  - libblas=*=*openblas
  - numpy>=2.0.1
  - scipy>=1.13
  - threadpoolctl>=3.5
  - numba>=0.61
  - fenics-ufl>=2024.2
  - fenics-basix>=0.9
  - meshio>=5.3.5,<6
  - h5py>=3.11
  - netcdf4
  - shapely>=2.1
  - pyvista>=0.45
  - mesalib  # software rendering, for machines without a display
  - matplotlib-base>=3.10
  - ruamel.yaml>=0.18
  - pydantic>=2.9
  - rich>=13
  - scikit-fem>=10
  - python-gmsh>=4.13  # for CAD files
  - pytest
  - pytest-xdist
  - hypothesis
  - ruff
  - mypy
  - setuptools>=77
  - python-build
  - pip:
      - import-linter
