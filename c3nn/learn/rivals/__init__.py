"""What C3NN is compared with. Each takes a sample and its settings, and gives every map's logit."""
