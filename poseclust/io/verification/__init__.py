"""Geometric verification of a COLMAP database: from its raw matches to the two-view geometries of its mapper."""
