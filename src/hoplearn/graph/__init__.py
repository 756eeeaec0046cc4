"""The graph type, joining by id, and the operators on graphs."""
