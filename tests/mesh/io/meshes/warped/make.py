"""Write the unit cube under a quadratic map, in each kind of cell and each format. Needs Gmsh's Python module."""

from pathlib import Path

import gmsh

FILES = {
    "tetra10": "msh med inp bdf mesh vtk",
    "hexahedron20": "msh med inp bdf mesh vtk",
    "hexahedron27": "msh med inp bdf mesh vtk",
    "wedge15": "msh med inp bdf vtk",
    "wedge18": "msh bdf vtk",
    "pyramid13": "msh med inp",
    "pyramid14": "msh",
    "tetra20": "msh",
    "tetra35": "msh",
    "hexahedron64": "msh",
}
ORDERS = {"tetra20": 3, "tetra35": 4, "hexahedron64": 3}

gmsh.initialize()
model = gmsh.model
for name, suffixes in FILES.items():
    gmsh.clear()
    model.occ.addRectangle(0, 0, 0, 1, 1)
    is_layered = name.startswith(("hexahedron", "wedge"))
    model.occ.extrude([(2, 1)], 0, 0, 1, [1] if is_layered else [], recombine=is_layered)
    model.occ.synchronize()
    for _, curve in model.getEntities(1):
        model.mesh.setTransfiniteCurve(curve, 2)
    for _, surface in model.getEntities(2):
        model.mesh.setTransfiniteSurface(surface)
    if name.startswith(("hexahedron", "pyramid")):
        model.mesh.setRecombine(2, 1)
    model.addPhysicalGroup(3, [1], 1, "solid")
    model.addPhysicalGroup(2, [1], 2, "base")
    gmsh.option.setNumber("Mesh.ElementOrder", ORDERS.get(name, 2))
    gmsh.option.setNumber("Mesh.SecondOrderIncomplete", name in ("hexahedron20", "wedge15", "pyramid13"))
    gmsh.option.setNumber("Mesh.SaveElementTagType", 2)
    gmsh.option.setNumber("Mesh.BdfFieldFormat", 2)
    model.mesh.generate(3)
    nodes, coordinates, _ = model.mesh.getNodes()
    for node, (x, y, z) in zip(nodes, coordinates.reshape(-1, 3), strict=True):
        model.mesh.setNode(node, [x + 0.3 * x * y, y + 0.2 * z * z, z + 0.25 * x * x], [])
    for suffix in suffixes.split():
        gmsh.write(str(Path(__file__).with_name(f"{name}.{suffix}").relative_to(Path.cwd())))
