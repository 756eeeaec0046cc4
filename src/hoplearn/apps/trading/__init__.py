"""Trading one asset on a history of prices."""
