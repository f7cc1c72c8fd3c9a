"""Convergence patches from particle-mesh runs: slabs of boxes, stacked along the line of sight."""
