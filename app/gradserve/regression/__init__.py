"""The mathematics: arrays in, values out. docs/method.md derives it.

design     rows as numbers
moments    one pass over the rows: sums of products, which add up across pieces
summary    from those sums to the means and the triangular factor R
objective  the cost over the independent terms, and its exact optimum
plan       the coordinates, rate and length of a descent
descent    the loop, and the verdict on where it ended
"""
