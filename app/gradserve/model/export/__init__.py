"""A model written out, so that it can predict elsewhere."""
