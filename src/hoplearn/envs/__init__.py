"""Environments. Importing this package registers the built-in ones with Gymnasium."""

import gymnasium as gym

#: The name that hoplearn's functions take, and the class behind it, in the module of that name.
BUILT_IN = {
    "corridor": "Corridor",
    "maze": "Maze",
    "flappy": "FlappyBird",
    "inventory": "Inventory",
    "pricing": "Pricing",
    "trading": "Trading",
    "delivery": "Delivery",
}

for _name, _class_name in BUILT_IN.items():
    gym.register(f"hoplearn/{_class_name}-v0", entry_point=f"hoplearn.envs.{_name}:{_class_name}")
