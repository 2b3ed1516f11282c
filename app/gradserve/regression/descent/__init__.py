"""Gradient descent.

plan        the `coordinates`, rate and length of a descent
loop        the steps, and the verdict on where they ended; `history` records them
faces       steps for a lasso that is too ill-conditioned for the loop
refinement  going on by the `gradient` of the rows themselves
newton      any convex loss, by descending its local quadratics
stochastic  steps on a few rows at a time
"""
