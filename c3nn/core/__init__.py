"""Moments, the isotropic filter and the model. Needs only torch, numpy and numba."""
