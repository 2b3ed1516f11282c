"""From columns to terms.

selection   which columns a model uses, and which rows
origins     how options name a column or one of its parts
survey      from those columns' profiles to an encoding
blocks      its terms, as products of variables; `priors` has the penalties on them
terms/      each kind of variable: its terms' names, values, export and SQL
encoding    the stored description that serves training and prediction alike
cells       a piece as numbers and level codes
plain       the same from a request
design      from those to the design matrix
"""
