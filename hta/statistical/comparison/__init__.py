"""The code behind `hta.comparison`.

- `marginal` gives marginal likelihoods and Bayes factors, by `bridge` sampling where they are not exact.
- `prediction` gives leave-one-out cross-validation and stacking.
- `averaging` pools the draws of several models.
- `checks` makes sure that the models can be compared.
"""
