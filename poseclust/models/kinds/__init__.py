"""The kinds of pose class. Each supplies the geometry that its classes share."""
