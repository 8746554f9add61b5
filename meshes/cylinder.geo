// The channel and cylinder of Schäfer and Turek (1996), with quartic cells. Mesh it with: gmsh -2 cylinder.geo
SetFactory("OpenCASCADE");
Mesh.ElementOrder = 4;
Mesh.MeshSizeMax = 0.2;
Mesh.MeshSizeFromCurvature = 12;

Rectangle(1) = {0, 0, 0, 2.2, 0.41};
Disk(2) = {0.2, 0.2, 0, 0.05};
BooleanDifference(3) = { Surface{1}; Delete; }{ Surface{2}; Delete; };

e = 1e-4;
Physical Surface("fluid", 1) = {3};
Physical Curve("inlet", 2) = Curve In BoundingBox{-e, -e, -e, e, 1, e};
Physical Curve("outlet", 3) = Curve In BoundingBox{2.2 - e, -e, -e, 3, 1, e};
Physical Curve("walls", 4) = {Curve In BoundingBox{-e, -e, -e, 3, e, e}, Curve In BoundingBox{-e, 0.41 - e, -e, 3, 1, e}};
Physical Curve("cylinder", 5) = Curve In BoundingBox{0.1, 0.1, -e, 0.3, 0.3, e};
