"""From a `Sample` of maps to a model. `fit.py` has the sequence."""
