// Half of an expansion chamber with a side outlet and a porous lining on its far end, in metres, with curved cells.
// Mesh it with: gmsh -3 muffler.geo
SetFactory("OpenCASCADE");
Mesh.MeshSizeMax = 0.04;
Mesh.MeshSizeFromCurvature = 12;
Mesh.ElementOrder = 2;
e = 1e-5;

Cylinder(1) = {0, 0, 0, 0.25, 0, 0, 0.075};
Cylinder(2) = {-0.1, 0, 0, 0.11, 0, 0, 0.025};
Cylinder(3) = {0.17, 0, 0, 0, 0, 0.16, 0.025};
BooleanUnion(4) = { Volume{1}; Delete; }{ Volume{2, 3}; Delete; };
Cylinder(5) = {0.25, 0, 0, 0.05, 0, 0, 0.075};
Box(6) = {-1, -1, -1, 2, 1, 2};
BooleanDifference{ Volume{4, 5}; Delete; }{ Volume{6}; Delete; }
BooleanFragments{ Volume{4, 5}; Delete; }{}

Physical Volume("air", 1) = {4};
Physical Volume("lining", 2) = {5};
Physical Surface("inlet", 3) = Surface In BoundingBox{-0.1 - e, -1, -1, -0.1 + e, 1, 1};
Physical Surface("outlet", 4) = Surface In BoundingBox{-1, -1, 0.16 - e, 1, 1, 0.16 + e};
