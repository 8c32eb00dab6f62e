"""Recognition: many templates that compete for one scene."""
