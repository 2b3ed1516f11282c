"""The mathematics: arrays in, values out. docs/method.md derives it.

design    rows as numbers
families  the losses
sums      what stands in for the rows
optima    exact minima
descent   gradient descent
judging   scores, standard errors and intervals
"""
