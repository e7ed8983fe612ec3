"""The linear model: the feature matrix, the weights that score it, and the loss."""
