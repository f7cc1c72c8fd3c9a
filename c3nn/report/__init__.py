"""Figures, tables and reports, drawn from result files only."""

from c3nn.report.baseline_figure import plot_baselines
from c3nn.report.curves import plot_gains, plot_path, plot_training, plot_tuning
from c3nn.report.distributions import plot_boundaries, plot_corner, plot_figure9
from c3nn.report.experiment import Experiment
from c3nn.report.figure8 import figure8_table, plot_figure8
from c3nn.report.images import plot_configurations, plot_filters, plot_maps, plot_pairs
from c3nn.report.ladder_figures import orders_table, plot_ladder_filters, plot_orders, plot_scales
from c3nn.report.sentences import filter_finding, finding
from c3nn.report.summary_tables import accuracy_table, activation_table, hyperparameter_table

__all__ = [
    "Experiment",
    "accuracy_table",
    "activation_table",
    "figure8_table",
    "filter_finding",
    "finding",
    "hyperparameter_table",
    "orders_table",
    "plot_baselines",
    "plot_boundaries",
    "plot_configurations",
    "plot_corner",
    "plot_figure8",
    "plot_figure9",
    "plot_filters",
    "plot_gains",
    "plot_ladder_filters",
    "plot_maps",
    "plot_orders",
    "plot_pairs",
    "plot_path",
    "plot_scales",
    "plot_training",
    "plot_tuning",
]
