"""C3NN: a convolutional network whose features are N-point correlation functions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from c3nn.core.functional import moment_maps, moments
    from c3nn.core.model import C3NN
    from c3nn.learn.estimator import C3NNClassifier
    from c3nn.learn.regressor import C3NNRegressor

__all__ = ["C3NN", "C3NNClassifier", "C3NNRegressor", "moment_maps", "moments"]

# Loaded on first use, so that `import c3nn` and `c3nn --help` do not wait for torch.
_HOMES = {
    "C3NN": "c3nn.core.model",
    "C3NNClassifier": "c3nn.learn.estimator",
    "C3NNRegressor": "c3nn.learn.regressor",
    "moment_maps": "c3nn.core.functional",
    "moments": "c3nn.core.functional",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'c3nn' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
