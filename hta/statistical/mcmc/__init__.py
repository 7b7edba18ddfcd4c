"""Markov chain Monte Carlo (MCMC) for `hta.fit`. Importing any module here loads PyMC.

- `posterior` repeats a run, with more care each time, until the chains have converged.
- `samplers` chooses the sampler for a run.
- `pymc_samplers` runs PyMC's own samplers, where the fast one in `_native` cannot be used.
"""
