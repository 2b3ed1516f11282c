"""The numbers behind a model's plots. None grows with the rows that it was trained on."""
