"""Speed and quality, measured beside peers. Run with `make bench` and `make quality`."""
