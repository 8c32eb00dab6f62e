"""What every compiled kernel stands on: the decorator, shared memory layouts and small algebra."""
