"""From columns to terms, and back.

selection   which columns a model uses, and which rows
survey      from those columns' profiles to an encoding
encoding    the stored description that serves training and prediction alike
cells       a piece's cells as numbers and level codes
plain       the same straight from a request, where its values need no reading
terms       from those to the design matrix
"""
