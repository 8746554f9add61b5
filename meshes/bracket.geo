// An angle bracket with a fillet and two bolt holes in its upright leg, in millimetres, with curved cells.
// Mesh it with: gmsh -3 bracket.geo
SetFactory("OpenCASCADE");
Mesh.MeshSizeMax = 7;
Mesh.MeshSizeFromCurvature = 14;
Mesh.ElementOrder = 2;
reach = 70; width = 44; height = 60; wall = 7; radius = 8; bore = 4.5; row = 44;
e = 1e-3;

Box(1) = {0, 0, 0, reach, width, height};
Box(2) = {wall + radius, 0, wall, reach, width, height};
Box(3) = {wall, 0, wall + radius, reach, width, height};
Cylinder(4) = {wall + radius, 0, wall + radius, 0, width, 0, radius};
Cylinder(5) = {0, width / 4, row, wall, 0, 0, bore};
Cylinder(6) = {0, 3 * width / 4, row, wall, 0, 0, bore};
BooleanDifference(7) = { Volume{1}; Delete; }{ Volume{2 : 6}; Delete; };

bolts() = Surface In BoundingBox{-e, -e, row - bore - e, wall + e, width + e, row + bore + e};
tip() = Surface In BoundingBox{reach - e, -e, -e, reach + e, width + e, wall + e};
fillet() = Surface In BoundingBox{wall - e, -e, wall - e, wall + radius + e, width + e, wall + radius + e};
free() = Surface{:};
free() -= {bolts(), tip(), fillet()};

Physical Volume("steel", 1) = {7};
Physical Surface("bolts", 2) = bolts();
Physical Surface("tip", 3) = tip();
Physical Surface("fillet", 4) = fillet();
Physical Surface("free", 5) = free();
