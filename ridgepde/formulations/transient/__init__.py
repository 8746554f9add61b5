"""The Galerkin system in time: C ∂u/∂t or C ∂²u/∂t², plus the residual of the steady law."""
