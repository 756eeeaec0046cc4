import numpy as np

from hoplearn.core.packing import Record


def attributed_graph_record(inputs: dict | None) -> Record | None:
    """Convert a model's ``inputs``. The nodes stay in their order, as the model's other arrays follow it."""
    if inputs is None:
        return None
    new = {"positions": np.arange(len(inputs["nodes"])), "weight_unit": None}
    return Record("attributed graph", inputs | new | {"encoder": feature_encoder_record(inputs["encoder"])})


def feature_encoder_record(encoder: dict | None) -> Record | None:
    """Convert an encoder, whose centers, scales, gaps and tails were by position among all columns."""
    if encoder is None:
        return None
    bag, names, categories = encoder["bag"], encoder["columns"], encoder["categories"]
    measured = np.delete(np.arange(len(encoder["scales"])), bag)
    fields = {
        "columns": None if names is None else [name for name in names if categories.get(name) != []],
        "numbers": [name for name in names or () if name not in categories],
        "categories": {name: values for name, values in categories.items() if values},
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
