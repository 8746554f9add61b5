// Half of a ring of air round a cylinder of radius 0.4, within a layer from radius 1 to 1.5, with curved cells.
// Mesh it with: gmsh -2 matched-layer.geo
Mesh.MeshSizeMax = 0.4;
Mesh.MeshSizeFromCurvature = 16;
Mesh.ElementOrder = 4;

Point(100) = {0, 0, 0};
radii[] = {0.4, 1, 1.5};
For i In {0:2}
  Point(3*i + 1) = {radii[i], 0, 0};
  Point(3*i + 2) = {0, radii[i], 0};
  Point(3*i + 3) = {-radii[i], 0, 0};
  Circle(2*i + 1) = {3*i + 1, 100, 3*i + 2};
  Circle(2*i + 2) = {3*i + 2, 100, 3*i + 3};
EndFor
For i In {0:1}
  Line(2*i + 11) = {3*i + 1, 3*i + 4};
  Line(2*i + 12) = {3*i + 6, 3*i + 3};
  Curve Loop(i + 1) = {2*i + 11, 2*i + 3, 2*i + 4, 2*i + 12, -(2*i + 2), -(2*i + 1)};
  Plane Surface(i + 1) = {i + 1};
EndFor

Physical Surface("air", 1) = {1};
Physical Surface("layer", 2) = {2};
Physical Curve("cylinder", 3) = {1, 2};
Physical Curve("outer", 4) = {5, 6};
