"""The field split, which preconditions a saddle point [[A, B], [−Bᵀ, D]] such as that of a slow flow."""
