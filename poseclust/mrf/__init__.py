"""The field."""
