"""What is learnt from reading the rows, before any solver runs.

surveying    the encoding
summarising  the split, the summary and a sample (`reading` encodes a piece)
resolution   whether that summary is fine enough
baselines    the best that no features can do
reference    how the rows are spread, for drift
shuffling    the rows in a random order
"""
