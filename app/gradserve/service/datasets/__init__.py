"""Datasets: uploaded, imported, read and deleted."""
