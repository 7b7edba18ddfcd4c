"""Economic models: from draws of the parameters to costs and effects.

- `evaluation` runs the user's economic function over the draws.
- The engines, which that function calls, work out where people are over time: `cohort`, `partitioned` and
  `individual`. `tree` combines their outcomes.
- `valuation` is the one step that turns any engine's result into an `Outcome`. Its docstring shows how to
  write an engine.
"""
