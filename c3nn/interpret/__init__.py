"""What a trained filter measures: theory predictions and ranked configurations."""

from c3nn.interpret.configurations import rank_configurations, weight_summary
from c3nn.interpret.shares import measure_shares
from c3nn.interpret.theory import predict_moments, xi_from_spectrum, xi_from_table

__all__ = [
    "measure_shares",
    "predict_moments",
    "rank_configurations",
    "weight_summary",
    "xi_from_spectrum",
    "xi_from_table",
]
