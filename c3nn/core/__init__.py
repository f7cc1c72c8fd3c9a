"""Moments, the isotropic filter and the model. Needs only torch, numpy, numba and ducc0."""
