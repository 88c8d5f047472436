"""EMPS, a positioning stage in closed loop (Janot, Gautier and Brunot, 2019).

Usage: python emps.py DATA_FOLDER, which holds emps/DATA_EMPS.mat and DATA_EMPS_PULSES.mat.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import sysid_subspace as sid

training, test = (
    sid.read(Path(sys.argv[1], "emps", name), "vir", "qm")
    for name in ("DATA_EMPS.mat", "DATA_EMPS_PULSES.mat")
)

# Nothing tells the search about velocity: it finds the difference of two positions.
rows = sid.regressors(training, y_lags=2, u_lags=2)
found = sid.decompose(rows, dimension=1)
likeness = abs(np.corrcoef(rows.Z @ found.M[0], rows.Z[:, 0] - rows.Z[:, 1])[0, 1])
print(found, f"\nrho correlates {likeness:.4f} with the velocity\n")
found.plot()

model = sid.identify(training)
scores = sid.validate(model, test, warmup=20)
print(model, scores, sep="\n\n")
scores.plot()
plt.show()
