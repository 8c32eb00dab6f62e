"""From what the caller passed to arrays and cameras that the kernels can trust."""
