"""The code behind `hta.robust`.

An *alternative* is a named set of other assumptions. Each thing that it changes, such as a prior's standard
deviation or a study's quality weight, is a *setting*.

- `alternatives` is `analyse`, which goes from the alternatives to a PSA for each.
- `changes` works out what each setting belongs to: a fitted model, or a parameter from the literature.
- `sampling` gets draws under those changes, by reweighting or by a new fit, and `fit_variables` puts them
  into θ.
- `robustness` is the result, with its summaries. It uses `settings` for grids and `tipping` for tipping
  points.
"""
