"""Pricing a limited stock over time."""
