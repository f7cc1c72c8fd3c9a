"""What C3NN is compared with. Each takes a sample and settings, and gives every map's outputs."""
