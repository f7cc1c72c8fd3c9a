"""Reading users' maps and tables, and CosmoGridV1."""
