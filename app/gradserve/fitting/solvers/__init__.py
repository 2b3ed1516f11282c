"""From a summary to an `estimate`. `choice` says by which solver.

least_squares  squared error, by `descending` on the summary alone
reweighted     any other loss: its `landscape` and `optimum`, and its penalty's `strengths`
penalties      the penalty that each of those is given
first_order    the textbook's loops, `stepping` over the rows themselves
"""
