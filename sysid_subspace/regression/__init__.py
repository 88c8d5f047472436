"""Fitting functions to rows: the Gaussian process, f, least squares and held-out comparison."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["gp"])
