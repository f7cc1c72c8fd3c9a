"""The core where others put it: in mixed precision, on a read-only disk, without our libraries."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import pytest
import torch

import c3nn
from c3nn.core.filter import ring_basis
from c3nn.core.functional import moments_and_slopes
from c3nn.core.precision import full_precision

BACKENDS = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]


def settings():
    return [backend.fp32_precision for backend in BACKENDS]


@contextmanager
def coarse_products(device=None):
    """TF32 on a GPU, and bfloat16 on a CPU that has it."""
    torch.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision("highest")
        for backend in BACKENDS:
            backend.fp32_precision = "none"


def every_result(device):
    generator = torch.Generator().manual_seed(0)
    maps = torch.randn(4, 2, 48, 48, generator=generator).to(device)
    network = c3nn.C3NN(2, size=31, order=4, generator=generator).to(device)
    weights = network.filter().detach().requires_grad_()
    results = [network(maps), *moments_and_slopes(maps, weights, torch.tensor(ring_basis(31)), 4)]
    for taped in (False, True):
        inputs = [weights, maps.requires_grad_()] if taped else [weights]
        moments = c3nn.moments(maps, weights, 4, mirrored=True)
        results += [moments, *torch.autograd.grad(moments.sum(), inputs)]
    return [*results, c3nn.moment_maps(maps, weights, 4)]


@pytest.mark.parametrize("economy", [torch.autocast, coarse_products])
def test_mixed_precision_changes_no_result(device, economy):
    expected = every_result(device)
    with economy(device):
        before = settings(), torch.is_autocast_enabled(device)
        found = every_result(device)
        assert (settings(), torch.is_autocast_enabled(device)) == before
    torch.testing.assert_close(found, expected, rtol=1e-6, atol=0)


def test_an_inherited_precision_is_still_inherited_after_an_error():
    with torch.backends.flags(fp32_precision="tf32"):
        with pytest.raises(KeyError), full_precision():
            assert settings() == ["ieee", "ieee"]
            raise KeyError
        assert settings() == ["tf32", "tf32"]
    assert settings() == ["none", "none"]


def test_precision_is_full_until_the_last_thread_leaves():
    entered, left = Event(), Event()

    @full_precision()
    def outlast():
        entered.set()
        left.wait(60)
        return settings()

    with coarse_products(), ThreadPoolExecutor() as pool:
        with full_precision():
            later = pool.submit(outlast)
            entered.wait(60)
        left.set()
        assert later.result() == ["ieee", "ieee"]
        assert torch.get_float32_matmul_precision() == "medium"


def test_a_first_call_needs_nowhere_to_write_and_few_libraries(tmp_path):
    package = Path(c3nn.__file__).parent
    shutil.copytree(package, tmp_path / "c3nn", ignore=shutil.ignore_patterns("__pycache__"))
    # A file where a folder is needed stops even root, whom permissions do not.
    (tmp_path / "c3nn/core/__pycache__").touch()
    environment = {**os.environ, "HOME": os.devnull, "PYTHONPATH": str(tmp_path)}
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        environment.pop(name, None)
    absent = ["pydantic", "pandas", "sklearn", "optuna", "matplotlib", "healpy", "astropy"]
    program = f"""
import sys
sys.modules.update(dict.fromkeys({absent}))
import c3nn, torch
assert c3nn.__file__.startswith({str(tmp_path)!r}) and c3nn.C3NN(1)
print(c3nn.moments(torch.ones(1, 1, 3, 3), torch.ones(1, 1, 3, 3), 2, "valid").round().tolist())
"""
    command = [sys.executable, "-c", program]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert printed == "[[[9.0, 36.0]]]\n"
