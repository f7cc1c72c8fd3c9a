"""What C3NN is compared with. Each takes the data and its settings, and gives every map's logit."""
