"""What every task shares: datasets and their row keys, splits, targets, metrics, stacking, the protocol."""
