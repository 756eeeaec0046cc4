"""Offline reinforcement learning: an agent from a log of transitions, and an estimate of its return."""
