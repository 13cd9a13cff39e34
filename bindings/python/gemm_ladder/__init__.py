"""Hand-written CUDA matrix multiplies for PyTorch and CuPy.

`matmul` multiplies the tensors of either. `gemm_ladder.torch` has a linear layer that uses it.
"""

import os

from . import _native
from ._matmul import Activation, Precision, matmul, set_workspace_budget
from ._native import __version__

__all__ = ["Activation", "Precision", "__version__", "matmul", "set_workspace_budget"]

_native.set_folder(os.path.dirname(__file__))
