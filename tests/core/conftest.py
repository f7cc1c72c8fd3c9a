import pytest
import torch

from c3nn.core import devices


@pytest.fixture(scope="module", params=["cpu", "cpu with the GPU's loops", "cuda"])
def device(request):
    """Every test of the engine runs on each set of inner loops, and on a GPU if there is one."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    with pytest.MonkeyPatch.context() as patch:
        if request.param != "cpu":
            patch.setattr(devices, "COMPILED", False)
        yield request.param.split()[0]
