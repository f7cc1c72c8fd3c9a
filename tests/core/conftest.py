import pytest
import torch

from c3nn.core import devices
from c3nn.core.numba_loops import spectra


@pytest.fixture(
    scope="module",
    params=["cpu", "cpu with MKL's transforms", "cpu with the GPU's loops", "cuda"],
)
def device(request):
    """Every test of the engine runs on each set of inner loops, and on a GPU if there is one."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spectra, "BY_MKL", request.param.endswith("transforms"))
        patch.setattr(spectra, "MKL_SIDE", 0)
        patch.setattr(devices, "COMPILED", not request.param.endswith("loops"))
        yield request.param.split()[0]
