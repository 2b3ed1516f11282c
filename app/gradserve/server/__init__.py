"""Assembling the application, and running its processes."""
