"""From a model to a running controller: generated code, CasADi and an online estimator."""
