// An extruded heat sink of 75 mm by 50 mm with seven fins, in metres. A chip of 25 mm by 18 mm sits off centre beneath
// it. Mesh it with: gmsh -3 heat-sink.geo
SetFactory("OpenCASCADE");
Mesh.MeshSizeMax = 0.0045;
width = 0.075; depth = 0.05; base = 0.005; height = 0.032; fin = 0.002; fins = 7;
e = 1e-5;

Box(1) = {0, 0, 0, width, depth, base};
For k In {0 : fins - 1}
  Box(2 + k) = {k * (width - fin) / (fins - 1), 0, base, fin, depth, height - base};
EndFor
BooleanUnion(100) = { Volume{1}; Delete; }{ Volume{2 : fins + 1}; Delete; };
Rectangle(200) = {0.018, 0.014, 0, 0.025, 0.018};
BooleanFragments{ Volume{100}; Delete; }{ Surface{200}; Delete; }

chip() = Surface In BoundingBox{0.018 - e, 0.014 - e, -e, 0.043 + e, 0.032 + e, e};
underside() = Surface In BoundingBox{-e, -e, -e, width + e, depth + e, e};
air() = Surface{:};
air() -= underside();
underside() -= chip();

Physical Volume("aluminium", 1) = Volume{:};
Physical Surface("chip", 2) = chip();
Physical Surface("underside", 3) = underside();
Physical Surface("air", 4) = air();
