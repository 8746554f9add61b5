// A quarter of the ring 1 < r < 1.2, with cubic cells. Mesh it with: gmsh -2 pressure-vessel.geo
Mesh.ElementOrder = 3;
Mesh.MeshSizeMax = 0.1;

Point(1) = {0, 0, 0};
Point(2) = {1, 0, 0};
Point(3) = {1.2, 0, 0};
Point(4) = {0, 1.2, 0};
Point(5) = {0, 1, 0};
Line(1) = {2, 3};
Circle(2) = {3, 1, 4};
Line(3) = {4, 5};
Circle(4) = {5, 1, 2};
Curve Loop(1) = {1:4};
Plane Surface(1) = {1};

Physical Surface("steel", 1) = {1};
Physical Curve("equator", 2) = {1};
Physical Curve("outer", 3) = {2};
Physical Curve("inner", 4) = {4};
