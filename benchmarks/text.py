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
from benchmarks.harness import DATA, SCRATCH, command, timed, timing
from hoplearn.charts.saving import save_chart
from hoplearn.charts.text import words_chart

SEEDS = 3
PEER = "scikit-learn TF-IDF SVM"


def files(name):
    return DATA / name / "corpus" / f"{name}.txt", DATA / name / f"{name}.txt"


def corpus(name):
    texts, labels = files(name)
    return hl.read_texts(texts, labels=labels)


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
    hl.TextClassifier().fit(*made_up(100))
    seconds, rows = timed(lambda: corpus("R8"))
    yield timing("R8: read", seconds)
    train, test = (rows[rows["split"] == part] for part in ("train", "test"))
    yield from _compare("R8", train["text"].tolist(), train["label"], test["text"].tolist())
    texts, labels = made_up(60_000)
    yield from _compare("50,000 made-up texts", texts[:50_000], labels[:50_000], texts[50_000:])
    texts, labels = files("R8")
    for what, arguments in {
        "R8: train text": ("train", "text", texts, "--labels", labels, "-o", "text.hop"),
        "R8: predict 7,674 texts": ("predict", "text.hop", texts, "-o", "text.csv"),
    }.items():
        finished = command(*arguments)
        yield {"Command": what, "Seconds": finished.seconds, "MB": finished.megabytes}
    yield from against_textgcn()


def against_textgcn():
    hl.TextClassifier().fit(*made_up(100))
    rows = corpus("mr")
    seconds, report = timed(lambda: held_out_report(rows, 0))
    peer_seconds, accuracy = timed(lambda: textgcn(rows))
    row = timing("MR: fit and predict", seconds, "TextGCN in PyTorch Geometric", peer_seconds)
    yield row | {"Accuracy": report.metrics["accuracy"], "Peer's accuracy": accuracy}


def _compare(name, texts, labels, new):
    seconds, model = timed(lambda: hl.TextClassifier(random_state=0).fit(texts, labels))
    peer_seconds, rival = timed(lambda: peer().fit(texts, labels))
    yield timing(f"{name}: fit", seconds, PEER, peer_seconds)
    for what, batch, repeat in ((f"{len(new):,}", new, 2), ("one", new[:1], 20)):
        own, other = (timed(lambda: one.predict(batch), repeat)[0] for one in (model, rival))  # noqa: B023
        yield timing(f"{name}: predict {what}", own, PEER, other)
    yield timing(f"{name}: save", timed(lambda: model.save(SCRATCH / "text.hop"))[0])
    yield timing(f"{name}: load", timed(lambda: hl.load(SCRATCH / "text.hop"))[0])
    yield timing(
        f"{name}: plot",
        timed(lambda: save_chart(words_chart(model.leading_words()), SCRATCH / "text.png"))[0],
    )
