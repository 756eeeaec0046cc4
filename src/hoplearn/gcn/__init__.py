"""Graph convolution: propagation, layers, the training loop and the estimators built on them."""
