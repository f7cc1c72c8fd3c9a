"""Splits, the two rounds of training, tuning and the scikit-learn estimator."""
