"""Working with a PyMC model's graph. Importing any module here loads PyMC.

PyMC holds a model as a PyTensor *graph*: variables, joined by the operations that compute them.

- `structure` takes a model apart into what needs Markov chain Monte Carlo (MCMC) and what does not.
- `starting` finds where the chains start, and `forward` draws whatever needs no MCMC.
- `densities` gives log densities at many draws, and `arrays` evaluates any graph with NumPy.
- `fingerprint` tells whether two graphs are the same, and `variables` describes and fixes single variables.
- `compat` holds all that depends on PyMC's version or on its private names.
"""
