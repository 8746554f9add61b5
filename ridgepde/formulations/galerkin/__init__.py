"""The variational form: symmetric interior penalty with lifted jumps."""
