"""Node embeddings that need no neural network."""
