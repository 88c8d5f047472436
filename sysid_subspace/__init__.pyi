from . import plants as plants
from .dynamics.measured_states import state_model as state_model
from .dynamics.validation import validate as validate
from .identification import identify as identify
from .loading import load as load
from .regression import gp as gp
from .report import write_report as write_report
from .signals import excitation as excitation
from .signals.data import Data as Data
from .signals.files import read as read
from .signals.lags import regressors as regressors
from .signals.spectra import frequency_response as frequency_response
from .structure.decomposition import Decomposition as Decomposition
from .structure.known_function import decompose_function as decompose_function
from .structure.known_function import is_minimal as is_minimal
from .structure.local import pointwise as pointwise
from .structure.methods import decompose as decompose
from .structure.subspaces import subspace_angle as subspace_angle
from .wiener_hammerstein.banded import filters_from_subspace as filters_from_subspace
from .wiener_hammerstein.identification import (
    identify_wiener_hammerstein as identify_wiener_hammerstein,
)
