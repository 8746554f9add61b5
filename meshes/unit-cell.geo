// The unit square, with a square fibre of a quarter of its area. Mesh it with: gmsh -2 unit-cell.geo
SetFactory("OpenCASCADE");
Mesh.MeshSizeMax = 0.25;
e = 1e-5;

Rectangle(1) = {0, 0, 0, 1, 1};
Rectangle(2) = {0.15, 0.3, 0, 0.5, 0.5};
BooleanDifference(3) = { Surface{1}; Delete; }{ Surface{2}; };
Coherence;

Physical Surface("fibre", 1) = {2};
Physical Surface("matrix", 2) = {3};
Physical Curve("left", 3) = Curve In BoundingBox{-e, -e, -e, e, 1 + e, e};
Physical Curve("right", 4) = Curve In BoundingBox{1 - e, -e, -e, 1 + e, 1 + e, e};
Physical Curve("bottom", 5) = Curve In BoundingBox{-e, -e, -e, 1 + e, e, e};
Physical Curve("top", 6) = Curve In BoundingBox{-e, 1 - e, -e, 1 + e, 1 + e, e};
