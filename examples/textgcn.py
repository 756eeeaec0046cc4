"""TextGCN as taught: documents and words in one graph, classified by a two-layer GCN."""

import pandas as pd

import hoplearn as hl

texts = [
    "the striker scored a late goal",
    "the keeper saved a penalty",
    "shares fell as the bank raised rates",
    "profits lifted the market",
    "a penalty and a late goal",
    "the market fell on rates",
]
labels = pd.Series(["sport", "sport", "finance", "finance"])  # The last two texts have none.

model = hl.NodeClassifier("gcn", random_state=0).fit(hl.text_graph(texts), labels)
print("In the graph:", *model.predict([4, 5]))
print("As new texts:", *hl.TextClassifier(random_state=0).fit(texts[:4], labels).predict(texts[4:]))
