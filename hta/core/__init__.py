"""The types that the layers share, and their checks."""
