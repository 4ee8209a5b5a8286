"""Prints scikit-learn's bundled data sets, split in five folds, and how well its models do on them, as JSON."""

import json
from collections.abc import Callable

import numpy as np
from sklearn import (
    base,
    cluster,
    datasets,
    ensemble,
    linear_model,
    metrics,
    preprocessing,
)

FOLDS, LAMBDA, ALPHA = 5, 0.02, 0.15


def held_out(
    model: Callable[[int], base.BaseEstimator],
    x: np.ndarray,
    y: np.ndarray,
    fold: np.ndarray,
) -> np.ndarray:
    predicted = np.zeros(len(y))
    for k in range(FOLDS):
        predicted[fold == k] = (
            model(int((fold != k).sum()))
            .fit(x[fold != k], y[fold != k])
            .predict(x[fold == k])
        )
    return predicted


def measure(name: str) -> dict[str, object]:
    x, y = getattr(datasets, "load_" + name)(return_X_y=True)
    x, fold = preprocessing.scale(x), np.arange(len(y)) % FOLDS
    forest = {
        "n_estimators": 100,
        "max_depth": 8,
        "max_features": int(x.shape[1] ** 0.5),
        "random_state": 0,
    }
    boost = {
        "max_iter": 30,
        "learning_rate": 0.2,
        "max_depth": 3,
        "max_leaf_nodes": None,
        "min_samples_leaf": 1,
        "l2_regularization": 1,
        "early_stopping": False,
    }
    if name == "diabetes":
        score = metrics.root_mean_squared_error
        models = {
            "TD_DecisionForest": lambda n: ensemble.RandomForestRegressor(**forest),
            "TD_XGBoost": lambda n: ensemble.HistGradientBoostingRegressor(**boost),
            "TD_GLM": lambda n: linear_model.ElasticNet(
                alpha=LAMBDA, l1_ratio=ALPHA, tol=1e-12, max_iter=100000
            ),
        }
    else:
        score = metrics.accuracy_score
        models = {
            "TD_DecisionForest": lambda n: ensemble.RandomForestClassifier(**forest),
            "TD_XGBoost": lambda n: ensemble.HistGradientBoostingClassifier(**boost),
        }
    if name == "breast_cancer":
        models["TD_GLM"] = lambda n: linear_model.LogisticRegression(
            solver="saga", C=1 / (n * LAMBDA), l1_ratio=ALPHA, tol=1e-9, max_iter=100000
        )
    found = {
        "Rows": np.column_stack([np.arange(len(y)), y, x]).tolist(),
        "Classes": 0 if name == "diabetes" else len(set(y)),
        "Scores": {
            trainer: score(y, held_out(model, x, y, fold))
            for trainer, model in models.items()
        },
    }
    found["Inertia"] = (
        cluster.KMeans(max(found["Classes"], 3), n_init=10, random_state=0)
        .fit(x)
        .inertia_
    )
    if "TD_GLM" in models:
        fitted = models["TD_GLM"](len(y)).fit(x, y)
        found["Coefficients"] = np.append(fitted.intercept_, fitted.coef_).tolist()
    return found


print(
    json.dumps(
        {
            name: measure(name)
            for name in ("iris", "wine", "breast_cancer", "digits", "diabetes")
        }
    )
)
