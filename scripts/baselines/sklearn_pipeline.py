"""pandas and a scikit-learn pipeline, on a CSV whose target is `label`.

python sklearn_pipeline.py fit TABLE.csv SOLVER TOLERANCE    writes pipeline.joblib
python sklearn_pipeline.py predict TABLE.csv                 writes scored.csv
"""

import sys

import joblib
import pandas as pd


def fit(table: pd.DataFrame, solver: str, tolerance: str) -> None:
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss, roc_auc_score
    from sklearn.model_selection import train_test_split
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    labels = table.pop("label")
    # The same rows as logitlab's default split.
    rows = pd.RangeIndex(len(table)).to_numpy()
    held = {"test_size": round(0.2 * len(rows)), "random_state": 0}
    rest, test = train_test_split(rows, stratify=labels, **held)
    rest.sort()
    train, _ = train_test_split(rest, stratify=labels[rest], **held)
    numbers = table.select_dtypes("number").columns
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), table.columns.difference(numbers)),
        sparse_threshold=1,
    )
    design = encoder.fit_transform(table.iloc[train])
    model = LogisticRegression(solver=solver, tol=float(tolerance), max_iter=5000)
    model.fit(design, labels[train])
    loss = log_loss(labels[train], model.predict_proba(design))
    pipeline = make_pipeline(encoder, model)
    auc = roc_auc_score(labels[test], pipeline.predict_proba(table.iloc[test])[:, 1])
    print(f"AUC {auc:.4f}, objective", loss + (model.coef_**2).sum() / 2 / len(train))
    joblib.dump(pipeline, "pipeline.joblib")


def predict(table: pd.DataFrame) -> None:
    pipeline = joblib.load("pipeline.joblib")
    chances = pipeline.predict_proba(table)
    scored = pd.DataFrame(chances, columns=[f"probability_{c}" for c in pipeline.classes_])
    scored.insert(0, "prediction", pipeline.classes_[chances.argmax(axis=1)])
    scored.to_csv("scored.csv", index=False)


if __name__ == "__main__":
    {"fit": fit, "predict": predict}[sys.argv[1]](pd.read_csv(sys.argv[2]), *sys.argv[3:])
