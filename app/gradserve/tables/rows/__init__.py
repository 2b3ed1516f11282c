"""Telling the data rows from titles, headers and totals."""
