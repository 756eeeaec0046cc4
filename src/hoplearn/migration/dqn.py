import math
from typing import Any

import numpy as np

from hoplearn.core.modelfile import Contents
from hoplearn.core.packing import Record
from hoplearn.migration.q_learning import _agent_state, _evaluated_policy, _training_checkpoint

_DQN_SETTINGS = {
    "phase": "train_frequency",
    "settling": "schedule_half_life",
    "exploring": "exploration_steps",
    "longest_burst": "max_exploration_length",
    "average_rate": "ema_rate",
    "evaluation_gap": "min_evaluation_gap",
    "episodes": "min_episodes",
    "confirming": "confirming_episodes",
}


def migrate(contents: Contents) -> None:
    old = contents.state
    course, layout, environment = old["course"], old["layout"], old["environment"]
    config = {_DQN_SETTINGS.get(name, name): value for name, value in course["plan"].items()}
    if not course["own_memory"]:
        config["memory"] = min(config["memory"], 500_000_000 // (4 * math.prod(layout["shape"])))
    target = course["target"]
    if (environment["origin"], environment["name"]) == ("built-in", "flappy"):
        config["target"] = 250
        target = 250 if target is None and course["budget"] is None else target
    sizes = {name: layout[name] for name in ("shape", "n_actions", "per_node") if name in layout}
    setup = {
        "config": Record("dqn config", config),
        "layout": Record(
            "network layout", sizes | {"first_category": (layout.get("categories") or [None])[0]}
        ),
        "own_network": course["own_network"],
    }
    contents.state = _agent_state(
        old,
        _dqn_policy(old["best"], old["validation_score"]),
        discount=course["discount"],
        seed=course["seed"],
        goal=Record("training goal", {"steps": course["budget"] or config["steps"], "target": target}),
        setup=Record("dqn setup", setup),
        checkpoint=None if old["training"] is None else _dqn_checkpoint(**old["training"]),
    )


def _dqn_policy(old: dict[str, Any], score: float) -> Record:
    weights = {"network": old["weights"], "scaling": Record("dqn scaling", old["scaling"])}
    return _evaluated_policy(Record("network weights", weights), score)


def _dqn_checkpoint(learner: dict[str, Any], selection: dict[str, Any]) -> Record:
    rows, exploration = selection["rows"], learner["exploration"]
    best = None if selection["best"] is None else _dqn_policy(selection["best"], selection["score"])
    first_outcomes = [exploration["first_seen"].get(name, np.nan) for name in ("reward", "return")]
    search_ended = -1 if exploration["found_at"] is None else exploration["found_at"]
    options = dict(zip(("steps_left", "first_feature", "weights", "rng"), exploration["bursts"], strict=True))
    state = {
        "steps": learner["steps"],
        # Format 1 did not count a DQN's episodes, so the count starts at its last evaluation.
        "episodes": len(learner["finished"]),
        "total_return": learner["finished"].sum(),
        "learning_starts": learner["learn_from"],
        "scaling": Record("dqn scaling", learner["scaling"]),
        "networks": learner["networks"],
        "adam": learner["optimiser"],
        "arrays": {
            "sampling": {"rng": learner["stream"]},
            "replay": learner["replay"],
            "exploration": options
            | {"first_outcomes": np.array(first_outcomes), "search_ended": np.array([search_ended])},
            "environments": _dqn_environments(learner["batch"]),
        },
    }
    progress = {"history": rows, "best": best, "steps": rows[-1]["steps"] if rows else 0}
    return _training_checkpoint(progress, Record("dqn state", state))


def _dqn_environments(old: dict[str, Any]) -> dict[str, Any]:
    """Compiled episodes go on. Any others, random deliveries too, start afresh."""
    return {name.replace("streams", "rngs"): array for name, array in old.items()} if "streams" in old else {}
