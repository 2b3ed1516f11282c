"""What an estimate may say of itself.

validation  its error on rows that it has not seen
assessment  its intervals, and its `covariance`, from each row's `influence`
"""
