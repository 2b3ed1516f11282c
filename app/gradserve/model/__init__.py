"""A fitted model, and all that can be done with one: predict, test, evaluate, plot, export."""
