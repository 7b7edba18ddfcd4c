"""Bayesian health-economic evaluation, from evidence to decision."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, so that `import hta` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
