"""What stands in for the rows.

moments  one pass: sums of products, which add up across pieces
summary  from those to the means and the triangular factor R, in `doubled` precision where needed
working  any other loss, near a fit, as such sums
"""
