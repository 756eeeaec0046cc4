"""Learning from rewards: agents, exact solvers and bandits."""
