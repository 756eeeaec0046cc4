"""Environments. Importing this package registers the built-in ones with Gymnasium."""

import gymnasium as gym

#: The name that hoplearn's functions take, and the class behind it, which loads on first use.
REGISTERED = {
    "corridor": "envs.corridor:Corridor",
    "maze": "envs.maze:Maze",
    "flappy": "envs.flappy:FlappyBird",
    "inventory": "apps.inventory.environment:Inventory",
    "pricing": "apps.pricing.environment:Pricing",
    "trading": "apps.trading.environment:Trading",
    "delivery": "apps.delivery.environment:Delivery",
}
#: An MDP has no Gymnasium id, as it cannot be made without data.
BUILT_IN = REGISTERED | {"mdp": "envs.table:TableEnv"}

for _entry in REGISTERED.values():
    gym.register(f"hoplearn/{_entry.partition(':')[2]}-v0", entry_point=f"hoplearn.{_entry}")
