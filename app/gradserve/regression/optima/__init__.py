"""Exact minima, which certify descents and score folds.

objective  the cost over the terms that have no `dependence`, and its minimum
lasso      with an L1 penalty, and `bounded` within a box
folds      cross-validation from each fold's sums, also over many `indicators`
shrinkage  the strengths that smooth curves and pool levels; `pooling` for very many levels
"""
