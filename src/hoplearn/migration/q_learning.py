from typing import Any

import numpy as np

from hoplearn.core.modelfile import Contents
from hoplearn.core.packing import Record


def migrate(contents: Contents) -> None:
    old = contents.state
    run, plan = old["checkpoint"]["run"], old["checkpoint"]["plan"]
    rows, best = run["rows"], run["best"]
    if best is not None:
        best = _evaluated_policy(
            _sparse_rows(best["table"]), best["row"]["evaluation_score"], best["row"].get("gap")
        )
    last = rows[-1] if rows else {"steps": 0, "episodes": 0}
    progress = {"history": rows, "best": best, "total_return": run["returns_so_far"]}
    progress |= {"steps": int(last["steps"]), "episodes": int(last["episodes"])}
    learner = _tabular_state(run["memory"], old["steps"])
    setup = {"bins": old["bins"], "tie_break_action": old["resting_action"]}
    contents.state = _agent_state(
        old,
        _evaluated_policy(_sparse_rows(old["q_table"]), old["validation_score"], old["gap"]),
        discount=old["discount"],
        seed=old["checkpoint"]["seed"],
        goal=Record("training goal", plan),
        setup=Record("table setup", setup | {"optimal_value": old["optimal_value"]}),
        checkpoint=_training_checkpoint(progress, learner),
    )


def _agent_state(old: dict[str, Any], best: Record, **run: object) -> dict[str, Any]:
    history = old["history"].to_dict("records")
    progress = {"history": history, "best": best, "reached_target": old["reached_target"]}
    run |= {"environment": _environment_record(old["environment"]), "steps": old["steps"]}
    run["progress"] = Record("training progress", progress)
    return {"run": Record("training run", run), "before_refit": None}


def _sparse_rows(fields: dict[str, Any]) -> Record:
    return Record("sparse rows", fields)


def _tabular_state(memory: dict[str, Any], steps: int) -> Record:
    length, state_index, action, _, episodes = memory["place"].tolist()
    episode_return, total_return = memory["returns"].tolist()
    cursor = {"steps": steps, "episodes": episodes, "total_return": total_return, "length": length}
    cursor |= {"episode_return": episode_return, "state_index": state_index, "action": action}
    trajectory = memory["trail"] | {"entries": memory["trail"]["entries"][:, :3]}
    tables = {"values": memory["values"], "visits": memory["visits"], "trajectory": trajectory}
    arrays = {name: memory[name] for name in ("state", "observation", "mask", "rng")}
    return Record(
        "tabular state",
        {
            "cursor": cursor,
            "tables": {name: _sparse_rows(table) for name, table in tables.items()},
            "arrays": arrays | {"exploration_rng": memory["dice"]},
        },
    )


def _evaluated_policy(policy: Record, score: float, gap: float | None = None) -> Record:
    return Record("evaluated policy", {"policy": policy, "score": score, "gap": gap})


def _training_checkpoint(progress: dict[str, Any], learner: Record) -> Record:
    return Record(
        "training checkpoint", {"progress": Record("training progress", progress), "learner": learner}
    )


def _environment_record(old: dict[str, Any]) -> Record:
    renamed = {"class": "class_name", "table": "table_checksum"}
    fields = {renamed.get(name, name): value for name, value in old.items()}
    return Record("environment", fields | {"observation_space": _space_record(old["observation_space"])})


def _space_record(old: dict[str, Any]) -> Record:
    fields = dict(old)
    if "n" in old:
        low = np.asarray(fields.pop("start"))
        fields |= {"low": low, "high": np.asarray(low + fields.pop("n") - 1)}
    if shape := fields.pop("shape", None):
        fields |= {"low": np.zeros(shape, int), "high": np.ones(shape, int)}
    if "parts" in old:
        fields["parts"] = [_space_record(part) for part in old["parts"]]
    return Record("space", fields)
