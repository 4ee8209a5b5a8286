"""Prints scikit-learn's data sets as tables, and what it makes of them beside the queries that should make the same."""

import json
from typing import Any

import numpy as np
from sklearn import datasets, metrics, preprocessing
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

tables, cases = {}, {}


def table(name: str, columns: str, rows: list[list[Any]]) -> None:
    tables[name] = {
        "columns": f"id int, {columns}",
        "rows": [[i, *row] for i, row in enumerate(rows)],
    }


def expect(query: str, values: object) -> None:
    cases[query] = np.ravel(values).astype(float).tolist()


def numbers(name: str, x: np.ndarray) -> str:
    names = [f"x{i}" for i in range(x.shape[1])]
    table(
        name,
        ", ".join(f"{n} float8" for n in names),
        np.where(np.isnan(x), None, x).tolist(),
    )
    return ", ".join(names)


def transform(
    function: str, name: str, arguments: str, items: str, values: object
) -> None:
    fit = f"SELECT * FROM TD_{function}Fit (ON {name} USING {arguments}) f"
    call = (
        f"TD_ColumnTransformer (ON {name} ON ({fit}) AS {function}FitTable DIMENSION)"
    )
    expect(f"SELECT {items} FROM {call} t ORDER BY id", values)


def check_features(name: str, x: np.ndarray) -> None:
    items = numbers(name, x)
    for method, scaler in {
        "STD": preprocessing.StandardScaler(),
        "MEAN": preprocessing.StandardScaler(with_std=False),
        "RANGE": preprocessing.MinMaxScaler(),
        "RESCALE(lb=-1,ub=3)": preprocessing.MinMaxScaler((-1, 3)),
        "MAXABS": preprocessing.MaxAbsScaler(),
    }.items():
        transform(
            "Scale",
            name,
            f"TargetColumns('[1:]') ScaleMethod('{method}')",
            items,
            scaler.fit_transform(x),
        )
    holes = np.where(np.random.default_rng(0).random(x.shape) < 0.1, np.nan, x)
    numbers(f"{name}_holes", holes)
    for stat, strategy in {
        "MEAN": "mean",
        "MEDIAN": "median",
        "MODE": "most_frequent",
    }.items():
        filled = SimpleImputer(strategy=strategy).fit_transform(holes)
        transform(
            "SimpleImpute",
            f"{name}_holes",
            f"ColsForStats('[1:]') Stats('{stat}')",
            items,
            filled,
        )
    third = x[:, [2]]
    hot = preprocessing.OneHotEncoder(sparse_output=False).fit_transform(third)
    indicators = ", ".join(f"x2_{i}" for i in range(hot.shape[1]))
    transform(
        "OneHotEncoding",
        name,
        "TargetColumn('x2') Approach('AUTO') CategoryCounts(999)",
        indicators,
        hot,
    )
    transform(
        "OrdinalEncoding",
        name,
        "TargetColumn('x2')",
        "x2",
        preprocessing.OrdinalEncoder().fit_transform(third),
    )
    bins = preprocessing.KBinsDiscretizer(
        8, encode="ordinal", strategy="uniform"
    ).fit_transform(third)
    transform(
        "BinCode",
        name,
        "TargetColumns('x2') MethodType('Equal-Width') NBins(8)",
        "substr(x2, 4)::int - 1",
        bins,
    )
    for measure in ("cosine", "euclidean", "manhattan"):
        expect(
            f"""SELECT distance FROM TD_VectorDistance (ON (SELECT * FROM {name} WHERE id < 20) ON
            (SELECT * FROM {name} WHERE id >= 20) DIMENSION USING TargetIDColumn('id') TargetFeatureColumns('[1:]')
            RefIDColumn('id') RefFeatureColumns('[1:]') DistanceMeasure('{measure}') TopK(5)) d ORDER BY target_id, 1""",
            np.sort(metrics.pairwise_distances(x[:20], x[20:], metric=measure))[:, :5],
        )


def check_classes(name: str, x: np.ndarray, y: np.ndarray) -> None:
    model = GaussianNB().fit(x[:, :3], y)
    p, chance, scored = (
        model.predict(x[:, :3]),
        model.predict_proba(x[:, :3])[:, 1],
        f"{name}_scored",
    )
    table(
        scored,
        "y int, p int, chance float8",
        list(map(list, zip(y.tolist(), p.tolist(), chance.tolist()))),
    )
    arguments = (
        f"USING ObservationColumn('y') PredictionColumn('p') NumLabels({y.max() + 1})"
    )
    expect(
        f"SELECT e.precision, recall, f1, support, class_1 FROM TD_ClassificationEvaluator (ON {scored} {arguments}) e ORDER BY seqnum",
        np.c_[
            (
                *metrics.precision_recall_fscore_support(y, p, zero_division=0),
                metrics.confusion_matrix(y, p)[0],
            )
        ],
    )
    averages = [
        metrics.precision_recall_fscore_support(y, p, average=average, zero_division=0)[
            :3
        ]
        for average in ("micro", "macro", "weighted")
    ]
    expect(
        f"""SELECT FROM TD_ClassificationEvaluator (ON {scored} OUT TABLE OutputTable({name}_out) {arguments}) e;
        SELECT metricvalue FROM {name}_out ORDER BY seqnum""",
        [metrics.accuracy_score(y, p), *np.ravel(averages)],
    )
    auc = metrics.roc_auc_score(y == 1, chance)
    expect(
        f"SELECT tpr, fpr, auc FROM TD_ROC (ON {scored} USING ProbabilityColumn('chance') ObservationColumn('y') AUC('true')) r ORDER BY threshold",
        [
            [np.mean(chance[y == 1] >= t), np.mean(chance[y != 1] >= t), auc]
            for t in np.linspace(0, 1, 50)
        ],
    )
    expect(
        f"""SELECT count(*) FROM TD_TrainTestSplit (ON {scored} USING TestSize(0.3) StratifyColumn('y')) s
        GROUP BY td_istrainrow ORDER BY td_istrainrow DESC""",
        [len(part) for part in train_test_split(y, test_size=0.3, stratify=y)],
    )


def check_regression() -> None:
    x, y = datasets.load_diabetes(return_X_y=True)
    p = LinearRegression().fit(x, y).predict(x) + 3
    numbers("diabetes", np.c_[y, p])
    for name, metric in {
        "mae": metrics.mean_absolute_error,
        "mse": metrics.mean_squared_error,
        "rmse": metrics.root_mean_squared_error,
        "msle": metrics.mean_squared_log_error,
        "rmsle": metrics.root_mean_squared_log_error,
        "mape": metrics.mean_absolute_percentage_error,
        "r2": metrics.r2_score,
        "ev": metrics.explained_variance_score,
        "me": metrics.max_error,
        "mpd": metrics.mean_poisson_deviance,
        "mgd": metrics.mean_gamma_deviance,
    }.items():
        call = "TD_RegressionEvaluator (ON diabetes USING ObservationColumn('x0') PredictionColumn('x1'))"
        expect(f"SELECT {name} FROM {call} e", metric(y, p))


def check_text() -> None:
    lines = [line for line in datasets.load_wine().DESCR.splitlines() if line.strip()]
    table("lines", "line text", [[line] for line in lines])
    tokens = "SELECT * FROM TD_TextParser (ON lines USING TextColumn('line') Punctuation('')) t"
    for tf, idf, norm in [
        ("COUNT", "SMOOTH", "l2"),
        ("LOG", "LOGNORM", "l1"),
        ("BOOL", "UNARY", None),
    ]:
        weights = TfidfVectorizer(
            token_pattern=r"\S+",
            norm=norm,
            sublinear_tf=tf == "LOG",
            binary=tf == "BOOL",
            smooth_idf=idf == "SMOOTH",
            use_idf=idf != "UNARY",
        ).fit_transform(lines)
        expect(
            f"""SELECT td_tf_idf FROM TD_TFIDF (ON ({tokens}) USING DocIdColumn('id') TokenColumn('token')
            TFNormalization('{tf}') IDFNormalization('{idf}') Regularization('{norm}')) w ORDER BY id, token""",
            weights.sorted_indices().data,
        )
    expect(
        """SELECT frequency FROM NGramSplitter (ON lines USING TextColumn('line') Grams('1-3') Punctuation('') Reset('')) g
        ORDER BY id, ngram""",
        CountVectorizer(token_pattern=r"\S+", ngram_range=(1, 3))
        .fit_transform(lines)
        .sorted_indices()
        .data,
    )


for data_set in ("iris", "wine", "breast_cancer", "digits"):
    features, classes = getattr(datasets, f"load_{data_set}")(return_X_y=True)
    check_features(data_set, features)
    check_classes(data_set, features, classes)
check_regression()
check_text()
print(json.dumps({"tables": tables, "cases": cases}))
