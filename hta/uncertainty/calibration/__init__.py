"""The code behind `hta.calibration`.

Every method works on standard normal coordinates, which `prior_transform` turns into θ.

- `run` is `calibrate`. It scores a model against its `targets`, and samples by a `direct` method or by
  `sequential` Monte Carlo, whose Metropolis steps are in `moves`.
- `approximate` is `abc`, for models with no likelihood.
- `rare` is `rare_event`, which finds and measures the event with `tail`.
- `particles` holds what the samplers share, `outputs` checks what a user's function returns, and `record`
  keeps the account of a calibration with its draws.
"""
