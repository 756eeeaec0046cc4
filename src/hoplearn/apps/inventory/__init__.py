"""Ordering stock under uncertain demand."""
