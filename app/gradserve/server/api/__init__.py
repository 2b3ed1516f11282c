"""HTTP: handlers of a few lines over the services."""
