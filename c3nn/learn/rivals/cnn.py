"""A small ordinary CNN, with the usual means of training it well."""

from itertools import pairwise
from math import prod

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from tqdm import trange

from c3nn.core.devices import best_device
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.seeds import stream

WIDTHS = (16, 32, 32, 64)
# Training lasts for this many epochs, or until about this many maps have been shown.
EPOCHS, MAPS_SHOWN = 30, 50_000
BATCH = 32
PEAK_RATE = 3e-3


class PlainCNN(nn.Module):
    """Strided convolutions, 3 pixels wide, with batch norm and ReLU, then the map's mean.

    Redshift bins are strongly correlated, so the channels are first whitened by `covariance`.
    """

    whitening: Tensor

    def __init__(self, covariance: Tensor, outputs: int, dimensions: int = 2) -> None:
        super().__init__()
        conv, norm, pool = (
            getattr(nn, f"{kind}{dimensions}d") for kind in ("Conv", "BatchNorm", "AdaptiveAvgPool")
        )
        self.layout = torch.channels_last if dimensions == 2 else torch.channels_last_3d
        variances, axes = torch.linalg.eigh(covariance)
        variances = variances.clamp(min=1e-10 * float(variances.max()))
        self.register_buffer("whitening", (axes / variances.sqrt()).T.float())
        layers: list[nn.Module] = []
        for before, after in pairwise([len(covariance), *WIDTHS]):
            layers += [
                conv(before, after, 3, 2, 1, bias=False),
                norm(after),
                nn.ReLU(inplace=True),
            ]
        self.first = layers.pop(0)
        # Averages differ little between maps, so they are normalised too.
        head = [pool(1), nn.Flatten(), nn.BatchNorm1d(WIDTHS[-1])]
        self.layers = nn.Sequential(*layers, *head, nn.Linear(WIDTHS[-1], outputs))

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps.contiguous(memory_format=self.layout).nan_to_num()
        # Whitening the first kernel is the same as whitening every map, and far cheaper.
        kernel = torch.einsum("oj...,jk->ok...", self.first.weight, self.whitening)
        return self.layers(functional_call(self.first, {"weight": kernel}, maps))


def cnn(sample: Sample, settings: Settings) -> np.ndarray:
    """AdamW in one cycle, on randomly turned and flipped maps. Validation picks the epoch."""
    rng = stream(settings.seed, "cnn")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**62)))
        network = PlainCNN(
            sample.channel_products(), prod(sample.likelihood.shape), sample.window.dimensions
        )
    network.to(best_device())
    steps = -(-len(sample.train) // BATCH)
    epochs = min(EPOCHS, -(-MAPS_SHOWN // len(sample.train)))
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, PEAK_RATE, epochs * steps)
    weights = steps * sample.weights(sample.train)

    def logits(rows: np.ndarray) -> np.ndarray:
        network.eval()
        outputs = sample.measure(lambda maps: torch.cat([*map(network, maps.split(BATCH))]), rows)
        return outputs.view(-1, *sample.likelihood.shape).double().numpy()

    kept = []
    for _ in trange(epochs, desc="training", unit="epoch", disable=None):
        network.train()
        batches = [np.sort(rows) for rows in np.array_split(rng.permutation(sample.train), steps)]
        for rows, maps in zip(batches, sample.batches(lambda maps: maps, batches), strict=True):
            turns, flip = divmod(int(rng.integers(8)), 2)
            turned = maps.rot90(turns, (-2, -1))
            if maps.ndim == 5:  # any of a cube's six faces may be on top
                turned = turned.movedim(2, int(rng.integers(2, 5))).flip([2] * int(rng.integers(2)))
            found = network(turned.flip(-1) if flip else turned).view(-1, *sample.likelihood.shape)
            losses = sample.likelihood.torch_losses(found, sample.targets[rows])
            optimizer.zero_grad()
            (found.new_tensor(weights[rows]) * losses).sum().backward()
            optimizer.step()
            schedule.step()
        loss = sample.validate(logits(sample.validation))["validation_loss"]
        kept.append((loss, {name: each.clone() for name, each in network.state_dict().items()}))
    network.load_state_dict(min(kept, key=lambda epoch: epoch[0])[1])
    return logits(sample.rows)
