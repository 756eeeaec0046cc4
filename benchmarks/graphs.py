"""Whole graphs: scores at default settings, and times beside the GIN of PyTorch Geometric."""

import zlib
from functools import partial

import numpy as np
import torch
from torch import nn

import hoplearn as hl
from benchmarks.gcn import life, summary
from benchmarks.harness import DATA, SCRATCH, command, timed, timing

CARBON, NITROGEN, OXYGEN, SULFUR, FLUORINE, CHLORINE, BROMINE, PHOSPHORUS = range(8)
AROMATIC, SINGLE, DOUBLE = range(3)
VALENCES = 4, 3, 2, 2, 1, 1, 1, 3
ATOM_SHARES = 0.6, 0.13, 0.15, 0.03, 0.03, 0.035, 0.015, 0.01


def molecule(random):
    """Return about 30 atoms in rings, chains and branches, and their bonds as (first, second, kind)."""
    atoms, bonds, free = [CARBON], [], [4]

    def bind(first, second, kind):
        bonds.append((first, second, kind))
        for end in (first, second):
            free[end] -= 1.5 if kind == AROMATIC else kind

    size = random.gamma(5, 5.8)
    while len(atoms) < max(size, 4) and max(free) >= 1:
        at, new = random.choice(np.flatnonzero(np.array(free) >= 1)[-6:]), len(atoms)
        if random.random() < 0.15:
            length, kind = random.choice([5, 6, 6]), random.choice([AROMATIC, AROMATIC, SINGLE])
            added = [CARBON, *random.choice([CARBON] * 7 + [NITROGEN], length - 1)]
            joined = [(at, new, SINGLE), *((new + k, new + (k + 1) % length, kind) for k in range(length))]
        else:
            added = [random.choice(len(VALENCES), p=ATOM_SHARES)]
            double = min(free[at], VALENCES[added[0]]) >= 2 and random.random() < 0.25
            joined = [(at, new, DOUBLE if double else SINGLE)]
        atoms += added
        free += [VALENCES[atom] for atom in added]
        for bond in joined:
            bind(*bond)
    return atoms, bonds


def activity(atoms, bonds):
    """Add up a fixed random effect for each distinct path of one to three bonds."""
    around = [[] for _ in atoms]
    for first, second, kind in bonds:
        around[first].append((second, kind))
        around[second].append((first, kind))
    paths, found = [([at], [atom]) for at, atom in enumerate(atoms)], set()
    for _ in range(3):
        paths = [
            ([*visited, to], [*labels, kind, atoms[to]])
            for visited, labels in paths
            for to, kind in around[visited[-1]]
            if to not in visited
        ]
        found |= {bytes(min(labels, labels[::-1])) for _, labels in paths}
    return sum((zlib.crc32(path) / 2**31 - 1) ** 5 for path in found)


def molecules(count=6000, seed=0):
    """Write made-up molecules in the TU format, once. The class is whether a noisy activity is high."""
    folder, random = SCRATCH / f"made-up-molecules-{count}-{seed}", np.random.default_rng(seed)
    if not folder.exists():
        atoms, bonds = zip(*(molecule(random) for _ in range(count)), strict=True)
        activities, sizes = np.array(list(map(activity, atoms, bonds))), np.array(list(map(len, atoms)))
        activities += random.normal(0, activities.std() / 3, count)
        firsts = sizes.cumsum() - sizes + 1
        edges = np.vstack([np.add(own, [first, first, 0]) for own, first in zip(bonds, firsts, strict=True)])
        edges = np.vstack([edges, edges[:, [1, 0, 2]]])
        folder.mkdir()
        for name, values in {
            "A": edges[:, :2],
            "edge_labels": edges[:, 2],
            "graph_indicator": np.arange(1, count + 1).repeat(sizes),
            "node_labels": np.concatenate(atoms),
            "graph_labels": activities > np.median(activities),
        }.items():
            np.savetxt(folder / f"M_{name}.txt", values, "%d", ",")
    return folder


def geometric_data(graphs, y):
    """Return the graphs for PyTorch Geometric, with the atoms as features."""
    from torch_geometric.data import Data

    return [
        Data(
            torch.eye(len(VALENCES))[graph.node_data["label"].to_numpy(int).tolist()],
            torch.tensor(np.array(graph.adjacency.nonzero()), dtype=torch.long),
            y=torch.tensor([int(label)]),
        )
        for graph, label in zip(graphs, y, strict=True)
    ]


def geometric_gin(rows, epochs):
    """Train a GIN of five layers of 32, in batches of 128, without validation. Return its scorer."""
    from torch_geometric.loader import DataLoader
    from torch_geometric.nn import GIN, global_add_pool

    torch.manual_seed(0)
    layers = GIN(len(VALENCES), 32, 5, norm="batch_norm")
    head = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Dropout(0.5), nn.Linear(32, 2))
    optimiser = torch.optim.Adam([*layers.parameters(), *head.parameters()], lr=0.01)
    annealing = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)

    def logits(batch):
        return head(global_add_pool(layers(batch.x, batch.edge_index), batch.batch))

    def accuracy(test):
        (batch,) = DataLoader(test, len(test))
        return float((logits(batch).argmax(dim=1) == batch.y).float().mean())

    for _ in range(epochs):
        for batch in DataLoader(rows, 128, shuffle=True):
            optimiser.zero_grad()
            nn.functional.cross_entropy(logits(batch), batch.y).backward()
            optimiser.step()
        annealing.step()
    nn.ModuleList([layers, head]).eval()
    return accuracy


def beside_geometric(count=4000):
    """Time both from graphs in their own form, and score them on further molecules."""
    graphs, y = hl.read_graphs(molecules())
    model, rows = hl.GraphClassifier(random_state=0), geometric_data(graphs, y)
    model.fit(graphs[:50], y[:50])  # Load the kernels and libraries.
    geometric_gin(rows[:50], epochs=1)
    ours = timed(partial(model.fit, graphs[:count], y[:count]), 2)[0]
    theirs, accuracy = timed(partial(geometric_gin, rows[:count], epochs=50))
    scores = {"Accuracy": model.score(graphs[count:], y[count:]), "Peer's accuracy": accuracy(rows[count:])}
    yield timing(f"Fit {count:,} made-up molecules", ours, "PyG GIN, 50 epochs", theirs) | scores


def speed():
    yield from beside_geometric()
    model = hl.GraphClassifier(random_state=0)
    proteins, y = hl.read_graphs(DATA / "PROTEINS")
    asks = lambda one: one.predict(proteins[:1]), lambda one: one.predict(proteins)
    yield from life("PROTEINS", model, partial(model.fit, proteins, y), *asks)
    yield timing(
        "Command: train, MUTAG", command("train", "graphs", DATA / "MUTAG", "-o", "graphs.hop").seconds
    )
    yield timing(
        "Command: predict", command("predict", "graphs.hop", DATA / "MUTAG", "-o", "graphs.csv").seconds
    )


def quality():
    for name, runs in (("MUTAG", 5), ("PROTEINS", 3)):
        data = hl.read_graphs(DATA / name)
        reports = [
            hl.evaluate(hl.GraphClassifier(random_state=seed), *data, folds=10) for seed in range(runs)
        ]
        yield summary(f"Graph accuracy, {name}, 10 folds", reports, "accuracy")
