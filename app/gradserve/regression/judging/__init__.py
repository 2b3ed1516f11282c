"""How good and how sure a fit is.

metrics    on its own rows, and `scores` on any
inference  standard errors and tests; robust ones are a `sandwich`, where `diagnostics` ask for it
intervals  for predictions, from held-out residuals
shares     whether new rows are spread as the old were
"""
