"""Priors, PyMC models and fitting: from evidence to draws of the parameters."""
