"""Figures, tables and reports, drawn from result files only."""
