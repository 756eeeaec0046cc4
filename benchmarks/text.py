"""Text classification, beside a TF-IDF SVM in scikit-learn and TextGCN in PyTorch Geometric."""

import ast
import sysconfig
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command_row, timed, timing

SEEDS = 3
PEER = "scikit-learn TF-IDF SVM"


def corpus(name):
    return hl.read_texts(DATA / name / "corpus" / f"{name}.txt", labels=DATA / name / f"{name}.txt")


def docstrings(classes=60):
    """Real text in dozens of unbalanced classes: the standard library's docstrings, by package."""
    root, found = Path(sysconfig.get_path("stdlib")), {}
    for path in sorted(root.rglob("*.py")):
        package = path.relative_to(root).parts[0]
        if package not in ("test", "site-packages", "lib2to3", "idlelib", "encodings"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.FunctionDef | ast.ClassDef) and (text := ast.get_docstring(node)):
                    found[text] = package
    rows = pd.DataFrame({"text": list(found), "label": list(found.values()), "split": "train"})
    return rows[rows["label"].isin(rows["label"].value_counts().index[:classes])]


def made_up(count, length=60, classes=20):
    """Texts over 50,000 words of Zipf's frequencies, a fifth of them from their class's own order."""
    random = np.random.default_rng(0)
    words = np.array(
        ["".join(word) for word in random.choice(list("abcdefghijklmnopqrstuvwxyz"), (50_000, 7))]
    )
    labels = random.integers(classes, size=count)
    ranks = (len(words) ** random.random((count, length))).astype(int)
    ranks = np.where(
        (random.random(ranks.shape) < 0.2) & (ranks > 200),
        ranks // classes * classes + labels[:, None],
        ranks,
    )
    return [" ".join(row) for row in words[ranks % len(words)].tolist()], labels


def peer():
    return make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())


def textgcn(rows):
    """Two layers of width 200, as in the paper, with the test texts in the graph; return the accuracy."""
    import torch
    from torch_geometric.nn import GCNConv

    torch.manual_seed(0)
    matrix = hl.normalized_adjacency(hl.text_graph(rows["text"])).astype(np.float32)
    operator = torch.sparse_csr_tensor(*map(torch.tensor, (matrix.indptr, matrix.indices, matrix.data)))
    codes = torch.tensor(pd.factorize(rows["label"])[0])
    train, test = (np.flatnonzero(rows["split"] == part) for part in ("train", "test"))
    validation, train = np.split(np.random.default_rng(0).permutation(train), [len(train) // 10])
    first = torch.nn.init.xavier_uniform_(torch.empty(matrix.shape[0], 200, requires_grad=True))
    second = GCNConv(200, int(codes.max()) + 1, normalize=False)
    optimiser, losses = torch.optim.Adam([first, *second.parameters()], 0.02), []
    while len(losses) < 200 and (len(losses) <= 10 or losses[-1] < np.mean(losses[-11:-1])):
        hidden = (operator @ first).relu()
        with torch.no_grad():
            scores = second(hidden, operator)
            losses.append(torch.nn.functional.cross_entropy(scores[validation], codes[validation]).item())
        optimiser.zero_grad()
        logits = second(torch.nn.functional.dropout(hidden), operator)
        torch.nn.functional.cross_entropy(logits[train], codes[train]).backward()
        optimiser.step()
    return float((scores[test].argmax(dim=1) == codes[test]).float().mean())


def held_out_report(rows, seed):
    model = hl.TextClassifier(random_state=seed)
    return hl.evaluate(model, rows["text"], rows["label"], rows["split"], seed=0)


def quality():
    for name, rows in (("R8", corpus("R8")), ("MR", corpus("mr")), ("Docstrings, 60 classes", docstrings())):
        reports = [held_out_report(rows, seed) for seed in range(SEEDS)]
        for metric in ("accuracy", "macro_f1"):
            found = [{"hoplearn": report.metrics} | report.parts | report.baselines for report in reports]
            table = pd.DataFrame(
                [{part: 100 * scores[metric] for part, scores in one.items()} for one in found]
            )
            means = table.mean().drop("majority").to_dict()
            yield {"Data": name, "Score": metric, **means, "worst seed": table["hoplearn"].min()}


def speed():
    for classes in (2, 20):
        hl.TextClassifier().fit(*made_up(100, classes=classes))
    rows = docstrings(52)
    rows = rows.assign(split=np.where(np.random.default_rng(0).random(len(rows)) < 0.2, "test", "train"))
    yield from _compare("Docstrings, 52 classes", rows)
    yield from _compare("R8", corpus("R8"))
    yield from _compare("MR", corpus("mr"))
    texts, labels = made_up(25_000, classes=52)
    rows = pd.DataFrame(
        {"text": texts, "label": labels, "split": np.repeat(["train", "test"], [20_000, 5000])}
    )
    yield from _compare("20,000 made-up texts, 52 classes", rows, repeat=1)


def commands():
    for count in (5000, 50_000):
        texts, labels = made_up(count)
        pd.DataFrame({"text": texts, "label": labels}).to_csv(SCRATCH / "texts.csv", index=False)
        yield command_row(f"train text, {count:,} texts", "train", "text", "texts.csv", "-o", "text.hop")
        yield command_row(f"predict {count:,}", "predict", "text.hop", "texts.csv", "-o", "text.csv")


def against_textgcn():
    hl.TextClassifier().fit(*made_up(100))
    rows = corpus("mr")
    seconds, report = timed(lambda: held_out_report(rows, 0))
    peer_seconds, accuracy = timed(lambda: textgcn(rows))
    row = timing("MR: fit and predict", seconds, "TextGCN in PyTorch Geometric", peer_seconds)
    yield row | {"Accuracy": report.metrics["accuracy"], "Peer's accuracy": accuracy}


def _compare(name, rows, repeat=3):
    train, test = (rows[rows["split"] == part] for part in ("train", "test"))
    texts, labels, new = train["text"].tolist(), train["label"], test["text"].tolist()
    seconds, model = timed(lambda: hl.TextClassifier(random_state=0).fit(texts, labels), repeat)
    peer_seconds, rival = timed(lambda: peer().fit(texts, labels), repeat)
    asking, predicted = timed(lambda: model.predict(new), 2)
    peer_asking, guessed = timed(lambda: rival.predict(new), 2)
    scores = {
        "Accuracy": np.mean(test["label"] == predicted),
        "Peer's accuracy": np.mean(test["label"] == guessed),
    }
    yield timing(f"{name}: fit", seconds, PEER, peer_seconds) | scores
    yield timing(f"{name}: predict {len(new):,}", asking, PEER, peer_asking) | scores
