"""Applications, each of which builds a graph and reuses the layers below."""
