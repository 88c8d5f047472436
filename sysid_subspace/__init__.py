"""Find the few combinations of signals, rho = M z, that a plant is nonlinear in.

The public names are listed in ``__init__.pyi``, and each loads on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
