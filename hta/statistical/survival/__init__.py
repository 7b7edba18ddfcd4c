"""The code behind `hta.survival`.

| Step | Modules |
|---|---|
| Check the data and the options | `model`, `evidence`, `external` |
| Build the PyMC model | `graph` for the priors, `likelihood`, `spline`, and `compiled` for speed |
| Turn draws into curves | `curves` for given covariates, `population` for the average over patients |
| Summarise and compare | `summaries`, `comparison`, `maximum` |
| Without a model | `nonparametric`, and `digitised` with `guyot` for published curves |

The families themselves are in `hta.core.curves.families`.
"""
