"""Fetches a table with psycopg, trains and scores with scikit-learn, and prints the seconds and each model's quality as JSON."""

import json
import sys
import time

import numpy as np
import psycopg
from sklearn import cluster, ensemble, linear_model  # type: ignore[import-untyped]

url, features, clusters, rounds = (
    sys.argv[1],
    sys.argv[2],
    int(sys.argv[3]),
    int(sys.argv[4]),
)

began = time.perf_counter()
with psycopg.connect(url) as connection, connection.cursor(binary=True) as cursor:
    cursor.execute(f"SELECT {features}, y::float8 FROM sample")
    table = np.concatenate(
        [np.array(rows) for rows in iter(lambda: cursor.fetchmany(500), [])]
    )
x, y = np.ascontiguousarray(table[:, :-1]), table[:, -1]
results = {"Fetch": {"Seconds": time.perf_counter() - began}}


def kmeans() -> float:
    model = cluster.KMeans(clusters, n_init=1, max_iter=10, tol=0, random_state=1)
    # Fitting also assigns the rows.
    return float(model.fit(x).inertia_ / len(x))


def glm() -> float:
    return float(
        (
            linear_model.LogisticRegression(C=1 / (0.02 * len(x))).fit(x, y).predict(x)
            == y
        ).mean()
    )


def boosting() -> float:
    model = ensemble.HistGradientBoostingClassifier(
        max_iter=rounds,
        learning_rate=0.5,
        max_depth=5,
        max_leaf_nodes=None,
        min_samples_leaf=1,
        l2_regularization=1,
        early_stopping=False,
    )
    return float((model.fit(x, y).predict(x) == y).mean())


for name, run in ("KMeans", kmeans), ("GLM", glm), ("XGBoost", boosting):
    began = time.perf_counter()
    results[name] = {"Quality": run(), "Seconds": time.perf_counter() - began}
print(json.dumps(results))
