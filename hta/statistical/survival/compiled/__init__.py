"""A fast path for the standard families: their log-likelihoods and gradients, written out and compiled.

Differentiating the formulas of `hta.core.curves.families` gives each family a graph of its own to compile,
and a slow one where it holds the incomplete gamma function. The `kernels` are compiled once for an
installation and serve all the standard families, and `operations` puts them into a PyTensor graph. Tests hold
them to those formulas. A family that has no kernel is fitted from its formulas, so a new one needs nothing
here.
"""
