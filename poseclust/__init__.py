"""Find every pose in point matches."""
