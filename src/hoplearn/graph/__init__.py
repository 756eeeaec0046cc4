"""The graph type, its operators and its splits."""
