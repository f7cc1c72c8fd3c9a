"""The paper's Eq. 2. `Engine` supplies its power sums, and `numba_loops` compiles a copy."""

import torch
from torch import Tensor


def recursion(power_sums: Tensor, order: int) -> Tensor:
    """The moment maps C⁰ … C^order, stacked, from the stacked `power_sums` p_1, p_2, …

        Cⁿ(x) = (1/n) Σ_{j=1…n} (−1)ʲ⁻¹ p_j(x) Cⁿ⁻ʲ(x),    p_j(x) = Σ_{k,a} w[k,a]ʲ S[k,x+a]ʲ.

    A missing power sum counts as zero. With products w·S of 1, 2 and 3, C² is 1·2 + 1·3 + 2·3:

    >>> recursion(torch.tensor([1 + 2 + 3, 1 + 4 + 9, 1 + 8 + 27.0]), order=3).tolist()
    [1.0, 6.0, 11.0, 6.0]
    """
    moment_maps = [power_sums.new_ones(power_sums.shape[1:])]  # the paper misprints C⁰ as 0
    for n in range(1, order + 1):
        total = torch.zeros_like(moment_maps[0])
        for j, power_sum in enumerate(power_sums[:n], start=1):
            total = total + (-1) ** (j - 1) * power_sum * moment_maps[n - j]
        moment_maps.append(total / n)
    return torch.stack(moment_maps)
