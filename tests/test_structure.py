"""The package keeps to its own rules of layout."""

import ast
from collections import Counter


def test_no_two_classes_share_a_name(root):
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in (root / "ridgepde").rglob("*.py")]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_no_folder_but_that_of_the_mesh_formats_has_over_15_modules(root):
    counts = Counter(path.parent for path in (root / "ridgepde").rglob("*.py"))
    assert [folder.name for folder, count in counts.items() if count > 15] == ["io"]
