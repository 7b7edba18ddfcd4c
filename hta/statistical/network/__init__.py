"""The code behind `hta.network`.

From a table to a model: `builder` takes the user's options, `reading` and `quality` check the table, and
`evidence` and `priors` hold the result. `design` and `contrasts` turn it into a regression, `approximation`
chooses coordinates that are easy to sample, and `layout` packs all this into the `tables` that `density`
reads. `model` puts that density in a PyMC model.

From a fit to results: `effects`, `summaries`, `goodness` and `inconsistency`.
"""
