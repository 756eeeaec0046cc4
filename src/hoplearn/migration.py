"""Turning the contents of a format 1 file into format 2. Nothing else knows the old layout.

Format 1 mirrored the classes of its day. Each function here rewrites one kind's state as the records that
docs/model-files.md declares, without importing their classes.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from hoplearn.core.modelfile import SECTIONS, Contents
from hoplearn.core.packing import Record
from hoplearn.evaluation.keys import id_keys

_VERDICT = "No winner is named, as this model was saved before reports had verdicts."


def migrate(contents: Contents) -> Contents:
    """Return the contents that today's version would have written for the same model."""
    contents.state = {name.strip("_"): value for name, value in contents.state.items()}
    if scores := contents.state.pop("held_out", None):
        contents.training["report"] = Record("report", scores | {"verdict": _VERDICT})
    _MIGRATIONS[contents.kind](contents)
    return Contents.unpacked(*contents.packed(), SECTIONS)


def _migrate_embedding(contents: Contents) -> None:
    """Convert any embedding. Format 1 did not record the edges that it was fitted on."""
    state = contents.state
    state |= {"nodes": state.pop("ids"), "vectors": state.pop("embedding"), "edges": None, "kinds": None}


def _attributed_graph_record(inputs: dict | None) -> Record | None:
    """Convert a model's ``inputs``. The nodes stay in their order, as the model's other arrays follow it."""
    if inputs is None:
        return None
    new = {"positions": np.arange(len(inputs["nodes"])), "weight_unit": None}
    return Record("attributed graph", inputs | new | {"encoder": _feature_encoder_record(inputs["encoder"])})


def _feature_encoder_record(encoder: dict | None) -> Record | None:
    """Convert an encoder, whose centers, scales, gaps and tails were by position among all columns."""
    if encoder is None:
        return None
    bag, names, categories = encoder["bag"], encoder["columns"], encoder["categories"]
    measured = np.delete(np.arange(len(encoder["scales"])), bag)
    table = {
        "columns": [name for name in names or () if categories.get(name) != []],
        "numbers": [name for name in names or () if name not in categories],
        "categories": {name: values for name, values in categories.items() if values},
    }
    fields = {
        "table": None if names is None else Record("table encoder", table),
        "bag": bag,
        "bag_weights": encoder["scales"][bag],
        "log_scales": {
            int(np.searchsorted(measured, column)): Record("log scale", {"origin": origin, "unit": unit})
            for column, origin, unit in encoder.get("tails", ())
        },
        "scaler": Record("standardizer", {name: encoder[name][measured] for name in ("centers", "scales")}),
        "gaps": np.searchsorted(measured, encoder["gaps"]),
    }
    return Record("feature encoder", fields)


def _migrate_gcn_embedding(contents: Contents) -> None:
    _migrate_embedding(contents)
    state = contents.state
    inputs, network = _attributed_graph_record(state.pop("inputs")), state.pop("network")
    state["encoder"] = None if network is None else Record("node encoder", {"inputs": inputs, **network})


_NODE_NETWORKS = {"smoothed": "APPNP", "separate": "H2GCN", "gcn": "GCN"}


def _migrate_nodes(contents: Contents) -> None:
    state = contents.state
    inputs, known, members = state.pop("inputs"), state.pop("known"), state.pop("members")
    kind = "multilabel" if known["truth"].ndim == 2 else "multiclass"
    state["targets"] = Record(kind, {"values": known["truth"], "classes": known["classes"]})
    state.update(graph=_attributed_graph_record(inputs), rows=known["rows"])
    state.update(times=None, n_validation=0, common=None)
    stack = {
        "members": {member["name"]: _node_member(member, inputs) for member in members},
        "weights": {member["name"]: member["weight"] for member in members},
    }
    state["stack"] = Record("stack", stack)
    # Only the history of the network with the largest weight was saved.
    history, networks = state.pop("history"), [name for name in stack["weights"] if name in _NODE_NETWORKS]
    state["histories"] = {max(networks, key=stack["weights"].__getitem__): history} if networks else {}
    contents.training["row_keys"] = np.sort(id_keys(inputs["nodes"][known["rows"]]))


def _node_member(member: dict, inputs: dict) -> Record:
    name, arrays, choices = member["name"], member["arrays"], member["choices"]
    if name in _NODE_NETWORKS:
        return Record("node network", {"architecture": _NODE_NETWORKS[name], "weights": arrays, **choices})
    if name == "propagation":
        return Record("label propagation", {"hops": None})
    linear = Record("linear", {"coefficients": arrays["weights"][:-1], "intercepts": arrays["weights"][-1]})
    reads = "structure" if name == "structure" and inputs["encoder"] else "features"
    return Record("node regression", {"reads": reads, "linear": linear, "C": choices["strength"]})


def _migrate_links(contents: Contents) -> None:
    state = contents.state
    fitted = state.pop("fitted")
    state.update(item_weights=None, sizes=None)
    state["inputs"] = _attributed_graph_record(state["inputs"])
    state["network"] = _pair_mlp_record(fitted) if "basis" in fitted else _gae_record(fitted["weights"])


def _gae_record(weights: dict) -> Record:
    return Record("gae", {"hidden": weights["first.weight"].shape[1], "weights": weights})


def _pair_mlp_record(fitted: dict) -> Record:
    fields = {name: fitted[name] for name in ("basis", "directed", "seed")}
    fields["scaler"] = Record("standardizer", {"centers": fitted["centers"], "scales": 1 / fitted["spreads"]})
    for name, layer in (("hidden", 0), ("output", 2)):
        weights, biases = fitted["weights"][f"{layer}.weight"], fitted["weights"][f"{layer}.bias"]
        fields[name] = Record("linear", {"coefficients": weights, "intercepts": biases})
    return Record("pair mlp", fields)


def _migrate_graphs(contents: Contents) -> None:
    state, parameters = contents.state, contents.parameters
    plain, baselines = parameters["model"] == "gcn", state.pop("baselines")
    network = {
        "architecture": "GCN" if plain else "GraphSAGE",
        "hidden": parameters["hidden"] or 32,
        "layers": parameters["layers"] or (2 if plain else 3),
        "outputs": len(state["classes"]),
        "epochs": len(state["history"]),
        "weights": state.pop("network"),
    }
    members = {"network": Record("graph network", network)}
    if (kernel := state.pop("kernel")) is not None:
        members["kernel"] = _graph_kernel(kernel, edges=True)
    state["stack"] = Record("stack", {"members": members, "weights": state.pop("weights")})
    state.update(majority=baselines["majority"], threshold=None, reads_arrows=False)
    state["no_edges"] = _graph_kernel(baselines["no_edges"], edges=False)
    nodes = {"features": _feature_encoder_record(state.pop("encoder")), "optional": state.pop("optional")}
    state["node_encoder"] = Record("attribute encoder", nodes)
    state["edge_encoder"] = Record("attribute encoder", {"features": None, "optional": []})


def _graph_kernel(kernel: dict, edges: bool) -> Record:
    scaler = Record("standardizer", {name: kernel.pop(name) for name in ("centers", "scales")})
    return Record("graph kernel", kernel | {"edges": edges, "scaler": scaler})


def _migrate_malware(contents: Contents) -> None:
    state = contents.state
    contents.parameters.pop("baseline")
    contents.training["row_keys"] = state.pop("seen")
    state["ngrams"] = state.pop("features")
    state["thresholds"]["model"] = state["thresholds"].pop("whole")
    # Nothing was calibrated for later windows, so they can make a trace suspicious but not malicious.
    state["later_thresholds"] = dict.fromkeys(state["thresholds"], 1.0)
    state |= {"profile": _call_profile(state), "block_keys": np.empty(0, np.uint64)}
    parts, recipe, members = state.pop("parts"), state.pop("recipe"), {}
    if "network" in parts:
        networks = {
            "architecture": recipe["network"],
            "n_apis": len(state["vocabulary"]),
            "n_classes": len(state["classes"]),
            "max_calls": state["max_calls"],
            "hidden": recipe["hidden"],
            "weights": parts["network"],
        }
        members["network"] = Record("call networks", networks)
    if "ngrams" in parts:
        linear = {"coefficients": parts["ngrams"]["weights"], "intercepts": parts["ngrams"]["intercepts"]}
        members["ngrams"] = Record("ngram regression", {"linear": Record("linear", linear)})
    if "trees" in parts:
        members["trees"] = Record("extra trees", parts["trees"] | {"n_features": len(state["ngrams"])})
    state["stack"] = Record("stack", {"members": members, "weights": state.pop("weights")})


def _call_profile(state: dict) -> Record:
    """Return what the n-grams tell of the training traces. A key is a kind and three numbers of 20 bits."""
    n_apis, keys = len(state["vocabulary"]), np.asarray(state["ngrams"], np.int64)
    kinds, first, second = keys >> 60, keys >> 40 & 0xFFFFF, keys >> 20 & 0xFFFFF
    never_repeats = len(keys) and not second[kinds == 0].any()
    fields = {
        "n_apis": n_apis,
        "transitions": (first * n_apis + second)[kinds == 2],
        "min_calls": int(np.clip(min(n_apis, state["max_calls"] or n_apis) // 4, 2, 10)),
        "max_unknown": 0,
        "max_new_share": 0.25 if len(keys) else 1,
        "max_repeats": 5 if never_repeats else math.inf,
        "max_unrepeated": math.inf if never_repeats else 15,
    }
    return Record("call profile", fields)


_TEXT_VIEWS = {
    "network": "graph_words",
    "opening": "position_weighted",
    "phrases": "word_ngrams",
    "bayes": "presence",
    "spelling": "char_ngrams",
}
_TEXT_FIELDS = {
    "pairs": "bigrams",
    "pieces": "char_ngrams",
    "pair_idf": "bigram_idf",
    "piece_idf": "char_ngram_idf",
    "spelled": "max_spelled",
}


def _migrate_text(contents: Contents) -> None:
    state = contents.state
    contents.training |= {"row_keys": state.pop("seen"), "columns": contents.parameters.pop("columns") or {}}
    members = {}
    for name, table in state.pop("tables").items():
        linear = Record("linear", {"coefficients": table[:-1], "intercepts": table[-1]})
        members[name] = Record("text member", {"view": _TEXT_VIEWS.get(name, name), "linear": linear})
    state["stack"] = Record("stack", {"members": members, "weights": state.pop("blend")})
    state["weights_without_graph"] = state.pop("blend_without_graph")
    vocabulary = {_TEXT_FIELDS.get(name, name): value for name, value in state["vocabulary"].items()}
    state["vocabulary"] = Record("text vocabulary", vocabulary)


_RATING_VECTORS = {
    "factors": "factors",
    "standing": "popularity",
    "coarse rating graph": "coarse SVD",
    "rating graph": "SVD",
    "item graph": "item graph",
    "user graph": "user graph",
}
# Format 1 also took means over the two side graphs.
_RATING_KNN = {
    "shared": ("shared raters kNN", 0.05),
    "alike": ("residual kNN", 0.1),
    "item graph": ("item graph kNN", 4.0),
    "user graph": ("user graph kNN", 2.0),
}
_RATING_INPUTS = [
    *("biases", "neighbor prior", "profiles", "similar items' bias", *_RATING_VECTORS.values()),
    *("user's prior factors", "user's prior SVD", "user's prior item graph", "item's prior factors"),
    *(name for name, _ in _RATING_KNN.values()),
]


def _migrate_ratings(contents: Contents) -> None:
    state = contents.state
    contents.training["columns"] = contents.parameters.pop("columns") or {}
    tables, network = state.pop("convolutions"), state.pop("network")
    centers, scales = np.array([state.pop("mean")]), 1 / np.array([state.pop("scale")])
    state["standardizer"] = Record("standardizer", {"centers": centers, "scales": scales})
    state["features"], state["choices"] = _rating_features(tables), None
    parts = ("model", "without the side graphs", "without any graph")
    state["parts"] = {part: _rating_perceptron(network, number) for number, part in enumerate(parts)}
    if not tables["links"]["user graph"].nnz and not tables["links"]["item graph"].nnz:
        del state["parts"]["without the side graphs"]


def _rating_features(tables: dict[str, Any]) -> Record:
    links = tables["links"]
    fields = {name: tables[name] for name in ("ratings", "factor_penalties", "levels")}
    for side, shrinkage in zip(("user", "item"), tables["bias_penalties"], strict=True):
        old = tables[f"{side}s"]
        vectors = {new: old[name] for name, new in _RATING_VECTORS.items()}
        rows = {"biases": old["bias"], "profiles": old["profile"], "vectors": vectors}
        graph = {"graph": links[f"{side} graph"], "shrinkage": shrinkage}
        fields[f"{side}s"] = Record("rating side", rows | graph)
    fields["knn"] = {}
    for name, (new, shrinkage) in _RATING_KNN.items():
        knn = {"graph": links[name], "shrinkage": shrinkage, "of_users": name == "user graph"}
        fields["knn"][new] = Record("rating neighbors", knn)
    fields["similar_item_biases"] = tables["items"]["bias around"]
    fields["factor_variances"] = tables["items"]["factor variances"]
    return Record("pair features", fields)


def _rating_perceptron(network: dict[str, np.ndarray], part: int) -> Record:
    """Merge a part's four folds into one perceptron. Its outputs were scaled by 0.3, and its skip twice."""
    visible = network["visible"][part].ravel()
    hidden, hidden_bias = np.hstack(network["first"][part]), network["first_bias"][part].ravel()
    skip, bias = network["direct"][part, :, :, :1].mean(axis=0), network["bias"][part, :, 0, :1].mean(axis=0)
    scaling = {"centers": network["centre"], "scales": visible / network["scale"]}
    fields = {
        "biases": ["biases", "neighbor prior"] if visible[1] else ["biases"],
        "weight": float(network["trust"][part, 0]),
        "inputs": _RATING_INPUTS,
        "standardizer": Record("standardizer", scaling),
        "hidden": Record("linear", {"coefficients": hidden, "intercepts": hidden_bias}),
        "output": 0.3 / 4 * network["second"][part, :, :, 0].ravel(),
        "skip": Record("linear", {"coefficients": 0.09 * skip, "intercepts": 0.3 * bias}),
    }
    return Record("rating perceptron", fields)


_TRAFFIC_NAMES = {
    "named": "named_sensors",
    "usual": "seasonal_profile",
    "trust": "shrinkage",
    "widening": "conformal_scale",
}
_TRAFFIC_LAYERS = {
    "sensors": "embeddings",
    "first": "input",
    "of_sensor": "sensor_input",
    "of_time": "time_input",
    "last": "output",
    "learned": "log_weights",
}


def _migrate_traffic(contents: Contents) -> None:
    state, n_sensors = contents.state, len(contents.state["sensors"])
    contents.training["columns"] = contents.parameters.pop("columns") or {}
    state |= {new: state.pop(old) for old, new in _TRAFFIC_NAMES.items()}
    state["sensor_order"], state["non_negative"] = np.arange(n_sensors), state.pop("floor") is not None
    scaling = {"centers": state.pop("centre"), "scales": 1 / state.pop("scale")}
    state["standardizer"], state["ranges"] = Record("standardizer", scaling), None
    state["history"] = pd.DataFrame({"loss": [], "validation": []})
    state["weights"] = {
        ".".join(_TRAFFIC_LAYERS.get(word, word) for word in name.split(".")): array
        for name, array in state.pop("network").items()
    }
    times = {"start": state.pop("span")[0], "step": state.pop("step"), "utc_offset": None}
    state["timeline"] = Record("traffic timeline", times | {"row_hashes": state.pop("fingerprints")})


def _migrate_linucb(contents: Contents) -> None:
    state = contents.state
    regressions = _bandit_regressions(state, (contents.parameters.get("regularization") or 1) ** -0.5)
    state["regressions"] = Record("arm regressions", regressions)
    state["encoder"] = _bandit_encoder_record(state.pop("contexts"))
    state["history"] = Record("round history", {"n_rounds": 0, "whole_logs": (logs := state.pop("logs"))})
    contents.parameters["arms"] = regressions["arms"]
    contents.training["row_keys"] = np.array([checksum for _, checksum in logs], np.uint64)


def _bandit_regressions(state: dict, deviation: float) -> dict:
    """Recover each arm's moments from its regression. Its errors were not kept, so they are the noise."""
    fields = {name: state.pop(name) for name in ("arms", "counts", "roots")}
    means, deviations, counts = state.pop("prior_weights"), state.pop("prior_roots"), fields["counts"]
    size, squares = len(means), counts * state["noise"] ** 2
    roots = fields["roots"].reshape(size, len(counts), size + 1).swapaxes(0, 1)
    inverses, weights = np.linalg.inv(roots[:, :, :-1]), roots[:, :, -1]
    moments, pulls = np.zeros((len(counts), size + 1, size + 1)), (weights - means) / deviations**2
    moments[:, :-1, :-1] = grams = inverses.mT @ inverses - np.diag(deviations**-2.0)
    moments[:, -1, :-1] = moments[:, :-1, -1] = targets = np.matvec(grams, weights) + pulls
    moments[:, -1, -1] = squares + np.vecdot(weights, targets) + pulls @ means
    prior = {"weights": means[None], "root": np.diag(deviations), "deviation": deviation, "learned": False}
    fields |= {"errors": np.column_stack([counts, squares]), "moments": moments}
    return fields | {"arm_features": np.zeros((len(counts), 0)), "prior": Record("arm prior", prior)}


def _bandit_encoder_record(coder: dict) -> Record:
    _, means, deviations = np.array(list(coder["numbers"].values()), float).reshape(-1, 3).T
    standardizer = Record("standardizer", {"centers": means, "scales": 1 / deviations})
    fields = {
        "numbers": {name: position for name, (position, _, _) in coder["numbers"].items()},
        "categories": coder["levels"],
        "intercept": coder["intercept"],
        "standardizer": standardizer if coder["fixed"] else None,
    }
    return Record("context encoder", fields)


def _migrate_q_learning(contents: Contents) -> None:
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
    if (old["origin"], old["name"]) == ("built-in", "inventory"):
        fields["options"] = _inventory_options(old["options"], old["observation_space"]["low"][1])
    return Record("environment", fields | {"observation_space": _space_record(old["observation_space"])})


def _inventory_options(old: dict[str, Any], lowest_stock: float) -> dict[str, Any]:
    """Format 1 had one product, a fixed level of demand, and used an agent's table as it was."""
    sales = {"by_product": old["data"]["values"][:, None], "products": [""], "period": None}
    grid = [float(old["capacity"]), float(old["unit"]), round(-lowest_stock / old["unit"])]
    new = {
        "product": None,
        "drift": False,
        "smooth": False,
        "fitted": {"season": old["season"], "grid": grid},
    }
    return old | new | {"data": old["data"] | sales | {"columns": {}}}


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


def _migrate_dqn(contents: Contents) -> None:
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
            | {"first_outcomes": np.array(first_outcomes), "search_ended": np.array([search_ended])}
            | {"warm_up_endings": np.zeros(1, np.int64)},
            "environments": _dqn_environments(learner["batch"]),
        },
    }
    progress = {"history": rows, "best": best, "steps": rows[-1]["steps"] if rows else 0}
    return _training_checkpoint(progress, Record("dqn state", state))


def _dqn_environments(old: dict[str, Any]) -> dict[str, Any]:
    """Compiled episodes go on. Any others, random deliveries too, start afresh."""
    return {name.replace("streams", "rngs"): array for name, array in old.items()} if "streams" in old else {}


_MIGRATIONS = {
    "spectral": _migrate_embedding,
    "deepwalk": _migrate_embedding,
    "node2vec": _migrate_embedding,
    "gcn-embedding": _migrate_gcn_embedding,
    "nodes": _migrate_nodes,
    "links": _migrate_links,
    "graphs": _migrate_graphs,
    "malware": _migrate_malware,
    "text": _migrate_text,
    "ratings": _migrate_ratings,
    "traffic": _migrate_traffic,
    "linucb": _migrate_linucb,
    "q-learning": _migrate_q_learning,
    "dqn": _migrate_dqn,
}
