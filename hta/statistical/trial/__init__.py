"""The code behind `hta.trial`.

| Step | Modules |
|---|---|
| Work out each patient's QALYs | `utilities` |
| Check the data and the options | `model`, `evidence` |
| Build the PyMC model | `graph` for the priors, `joint` for the likelihood, `families` for distributions |
| Turn draws into a decision | `decision` |
| Check the model | `pointwise`, `comparison`, and `resampling` for the bootstrap |
"""
