"""One pass of SGDClassifier.partial_fit over a CSV whose target is `label`, a chunk at a time.

python sklearn_streaming.py TABLE.csv    prints the log loss on every fifth row, which is held out
"""

import sys

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import log_loss
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def chunks() -> pd.io.parsers.TextFileReader:
    return pd.read_csv(sys.argv[1], chunksize=500_000)


first = next(chunks()).drop(columns="label")
numbers = first.select_dtypes("number").columns
encoder = make_column_transformer(
    (StandardScaler(), numbers),
    (OneHotEncoder(handle_unknown="ignore"), first.columns.difference(numbers)),
    sparse_threshold=1,
).fit(first)
model = SGDClassifier("log_loss", alpha=1e-8, learning_rate="constant", eta0=0.01, average=True)
for chunk in chunks():
    rows = chunk[chunk.index % 5 > 0]
    model.partial_fit(encoder.transform(rows), rows.label, classes=[0, 1])
held_out = (chunk[chunk.index % 5 == 0] for chunk in chunks())
losses = [log_loss(rows.label, model.predict_proba(encoder.transform(rows))) for rows in held_out]
print(np.mean(losses))
