"""The code behind `hta.voi`, the value of information.

| Module | Job |
|---|---|
| `partial`, `nested` | The value of learning parameters exactly (EVPPI), by regression and by nesting |
| `sample_information` | The value of a study (EVSI) |
| `designs`, `standard_designs` | The studies that could be run |
| `research`, `power` | Whether a study is worth its cost, and its chance of a significant result |
| `prepared` | The estimator that EVPPI and EVSI share |
| `regression`, `control` | Its regression, and the control variate that quietens the outcomes |
| `policy`, `undetected` | The value of choosing by a regression, and what that could miss |
| `gam` | The field's standard regression, as a cross-check |
| `without_noise` | A simulation's draws with infinitely many patients, which needs `regression` too |
"""
