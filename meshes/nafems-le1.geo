// A quarter of the membrane between two ellipses, with cubic cells. Mesh it with: gmsh -2 nafems-le1.geo
Mesh.ElementOrder = 3;

Point(1) = {0, 0, 0};
Point(2) = {2, 0, 0, 0.04};
Point(3) = {3.25, 0, 0, 0.5};
Point(4) = {0, 2.75, 0, 0.5};
Point(5) = {0, 1, 0, 0.5};
Line(1) = {2, 3};
Ellipse(2) = {3, 1, 3, 4};
Line(3) = {4, 5};
Ellipse(4) = {5, 1, 2, 2};
Curve Loop(1) = {1:4};
Plane Surface(1) = {1};

Physical Surface("membrane", 1) = {1};
Physical Curve("bottom", 2) = {1};
Physical Curve("outer", 3) = {2};
Physical Curve("left", 4) = {3};
