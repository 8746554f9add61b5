"""Many states at once: a collection for ParaView, an animation, and a sheet of modes."""
