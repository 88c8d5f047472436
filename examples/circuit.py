"""The Wiener-Hammerstein benchmark circuit (Schoukens, Suykens and Ljung, 2009).

Usage: python circuit.py DATA_FOLDER, which holds wiener_hammerstein/WienerHammerBenchMark.mat.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import sysid_subspace as sid

path = Path(sys.argv[1], "wiener_hammerstein/WienerHammerBenchMark.mat")
data = sid.read(path, "uBenchMark", "yBenchMark")

model = sid.identify_wiener_hammerstein(data[5200:105200])
scores = sid.validate(model, data[105200:184000])
print(model, scores, sep="\n\n")

hertz = np.arange(3000, 9000)
notch = hertz[abs(model.output_filter(np.exp(2j * np.pi * hertz * data.dt))).argmin()]
print(f"The output filter's notch is at {notch} Hz; the circuit's is at 5750 Hz.")
model.plot()
scores.plot_residuals()
plt.show()
