"""Stored models: their records, their names, and which version is live."""
