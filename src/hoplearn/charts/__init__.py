"""Pictures, one chart a function."""
