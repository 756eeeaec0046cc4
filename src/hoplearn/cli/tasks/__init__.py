"""The train, predict and evaluate commands of each task."""
