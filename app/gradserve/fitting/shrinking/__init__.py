"""How far curves are smoothed and levels pooled.

squared     for squared error
reweighted  for any other loss
pools       for categories with too many levels for the summary, by their `pool_effects`
"""
