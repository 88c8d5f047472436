"""Records, their lags, the files they come from and the inputs that excite a plant."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["excitation"])
