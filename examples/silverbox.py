"""The Silverbox, an electronic Duffing oscillator (Wigren and Schoukens, 2013).

Usage: python silverbox.py DATA_FOLDER, which holds silverbox/SNLS80mV.mat.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import sysid_subspace as sid

data = sid.read(Path(sys.argv[1], "silverbox/SNLS80mV.mat"), "V1", "V2", dt=1 / 610.35)
training, arrow = data[40650:105712], data[100:40575]

# A small model shows the physics: a spring that stiffens with the last output.
model = sid.identify(training, y_lags=2, u_lags=2, dimension=1)
likeness = abs(np.corrcoef(model.rho(training)[1:], training.y[:-1])[0, 1])
print(model, f"\nrho correlates {likeness:.4f} with V2(t-1)\n")

for level in (0.0, 0.1, 0.2):
    pole = max(model.linearize(y=level).poles(), key=lambda pole: pole.imag)
    print(f"At {level} V the resonance is at {np.angle(pole) / (2 * np.pi * data.dt):.1f} Hz")

# The arrow record grows beyond the training amplitude, so it tests how f extends.
scores = sid.validate(model, arrow)
print("", scores, sep="\n")
figure, axes = plt.subplot_mosaic("ABB", figsize=(11, 3.4), layout="constrained")
model.plot(axes["A"]), sid.validate(model, arrow[-220:]).plot(axes["B"])
plt.show()
