"""Seeded pipelines drawn from every supported step, wrapper, model, container and number type."""

import math
import random

import catboost
import category_encoders as contrib
import imblearn
import lightgbm as lgb
import numpy as np
import polars as pl
import xgboost as xgb
from sklearn import ensemble, feature_selection, linear_model, preprocessing, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

from messy import LABELS, NUMBERS, applicants

FEW = {"n_estimators": 3, "random_state": 0}
LIGHT = {"n_estimators": 3, "num_leaves": 8, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}
CAT = {"iterations": 3, "depth": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
XGB = {"n_estimators": 3, "max_depth": 4, "n_jobs": 1}


class Draw:
    """One pipeline, with the table that it is fitted on. `fit` raises if they do not suit."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = self.rng.choice
        frame, targets = applicants(count=120)
        self.task = self.pick(["binary", "named", "named", "multi", "real"])
        self.target = targets[self.task]
        self.container = self.pick(["object", "object", "str", "category", "polars", "array"])
        self.blank = self.pick([math.nan, math.nan, None])
        self.sentinel = self.chance(0.15)
        self.frame = frame.assign(age=frame["age"].astype(self.pick(["i8", "i4", "i1", "f8"])))
        if self.chance(0.15):  # float32 cannot tell such numbers from their neighbours
            self.frame["age"] = frame["age"] + self.pick([2**24, 1_700_000_000])
        if self.sentinel:
            self.frame = self.frame.fillna({"income": -1.0, "change": -1.0})
        if self.chance(0.2):
            self.frame = self.frame.astype(dict.fromkeys(self.pick([NUMBERS, ["noise"]]), "f4"))

    def chance(self, probability):
        return self.rng.random() < probability

    def contained(self, frame):
        """A frame's rows in this draw's container."""
        jobs = [self.blank if job != job else job for job in frame["job"]]
        if self.container == "polars":
            texts = [job if isinstance(job, str) else None for job in jobs]
            columns = {name: frame[name].to_numpy() for name in frame}
            return pl.DataFrame(columns | {"job": pl.Series(texts, dtype=pl.String)})
        if self.container in ("str", "category"):
            return frame.astype({"job": self.container})
        table = frame.astype({"job": object})
        table.loc[:, "job"] = np.array(jobs, dtype=object)
        return table.to_numpy() if self.container == "array" else table

    def columns(self, names):
        if self.container == "array":
            return [self.frame.columns.get_loc(name) for name in names]
        return names

    def fit(self):
        table, steps, model = self.contained(self.frame), self.steps(), self.model()
        wrap_inside, wrap_outside = self.wrapper(), self.wrapper()
        if self.task != "real" and self.chance(0.1):
            sampler = imblearn.under_sampling.RandomUnderSampler(random_state=0)
            pipeline = imblearn.pipeline.make_pipeline(*steps, sampler, wrap_inside(model))
        else:
            pipeline = make_pipeline(*steps, wrap_inside(model))
        if self.chance(0.1):
            pipeline = FrozenEstimator(pipeline.fit(table, self.target))
        return wrap_outside(pipeline).fit(table, self.target)

    def steps(self):
        numbers = self.rng.sample(NUMBERS, 3)
        split = self.pick([1, 2, 3])
        parts = [
            (self.numeric_steps(), self.columns(numbers[:split])),
            (self.numeric_steps(), self.columns(numbers[split:])),
            (self.label_steps(), self.columns(self.pick([LABELS, LABELS, ["job"]]))),
        ]
        if self.chance(0.15):
            parts.append((self.numeric_steps(), self.columns([self.pick(["age", "region"])])))
        options = {"remainder": self.pick(["drop", "passthrough"])}
        if self.chance(0.05):  # a matrix of integers
            whole = preprocessing.OneHotEncoder(dtype=int)
            parts = [("passthrough", self.columns(["age"])), (whole, self.columns(["job"]))]
            options = {}
        union = make_column_transformer(*parts, sparse_threshold=self.pick([0, 0, 1]), **options)
        if self.chance(0.1):
            union.transformer_weights = {union.transformers[0][0]: 0.3}
        if union.sparse_threshold == 0 and self.chance(0.15):
            dense = {key: False for key in union.get_params() if key.endswith("sparse_output")}
            union.set_params(**dense).set_output(transform="pandas")
        later = [
            preprocessing.MaxAbsScaler(),
            preprocessing.StandardScaler(with_mean=False),
            SimpleImputer(strategy="constant", fill_value=0),
            feature_selection.VarianceThreshold(0.05),
            feature_selection.SelectKBest(feature_selection.f_classif, k=4),
            feature_selection.SelectFromModel(tree.DecisionTreeRegressor(), threshold=1e-9),
        ]
        return [union, *self.rng.sample(later, self.pick([0, 0, 1, 2]))]

    def numeric_steps(self):
        marker = {"missing_values": -1.0} if self.sentinel else {}
        imputer = SimpleImputer(
            strategy=self.pick(["mean", "median", "most_frequent", "constant"]),
            add_indicator=self.chance(0.3),
            **marker,
        )
        steps = [self.monotone_step() for _ in range(self.pick([0, 1, 1, 1, 2]))]
        if self.chance(0.9):
            steps.insert(self.pick([0, 0, 0, len(steps)]), imputer)
        if self.chance(0.1):
            encode = self.pick(["onehot", "onehot-dense", "ordinal"])
            steps.append(preprocessing.KBinsDiscretizer(4, encode=encode))
        chain = make_pipeline(*steps) if steps else "passthrough"
        if self.chance(0.05):
            return make_union(chain, MissingIndicator(features="all", **marker))
        return chain

    def monotone_step(self):
        distribution = self.pick(["uniform", "normal"])
        return self.pick(
            [
                preprocessing.StandardScaler(with_mean=self.chance(0.7)),
                preprocessing.MinMaxScaler(clip=self.chance(0.5)),
                preprocessing.RobustScaler(),
                preprocessing.MaxAbsScaler(),
                preprocessing.PowerTransformer(standardize=self.chance(0.5)),
                preprocessing.QuantileTransformer(n_quantiles=20, output_distribution=distribution),
                preprocessing.Binarizer(threshold=self.pick([0.0, 0.3, 25])),
                preprocessing.KBinsDiscretizer(3, encode="ordinal", strategy="uniform"),
                FunctionTransformer(self.pick([np.log1p, np.sqrt, np.arcsinh, np.cbrt, np.tanh])),
            ]
        )

    def label_steps(self):
        rare = self.pick([None, 10])
        unknown = {"handle_unknown": "use_encoded_value", "unknown_value": self.pick([-1, np.nan])}
        strict = {"handle_unknown": self.pick(["value", "value", "error", "return_nan"])}
        encoder = self.pick(
            [
                preprocessing.OneHotEncoder(handle_unknown="ignore", min_frequency=rare),
                preprocessing.OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3),
                preprocessing.OneHotEncoder(drop="first", dtype=self.pick([np.float32, int])),
                preprocessing.OrdinalEncoder(
                    encoded_missing_value=-2, min_frequency=rare, **unknown
                ),
                preprocessing.OrdinalEncoder(),
                preprocessing.TargetEncoder(),
                contrib.TargetEncoder(**strict),
                contrib.CountEncoder(**strict),
                contrib.OrdinalEncoder(**strict),
                contrib.WOEEncoder() if self.task == "binary" else contrib.OneHotEncoder(),
                contrib.LeaveOneOutEncoder(),
            ]
        )
        if self.chance(0.6):
            return encoder
        fill = self.pick([{"strategy": "most_frequent"}, {"strategy": "constant"}])
        blank = None if self.container == "polars" or self.chance(0.1) else np.nan
        return make_pipeline(SimpleImputer(missing_values=blank, **fill), encoder)

    def model(self):
        if self.task == "real":
            return self.pick(
                [
                    xgb.XGBRegressor(**XGB),
                    lgb.LGBMRegressor(**LIGHT),
                    catboost.CatBoostRegressor(**CAT),
                    ensemble.BaggingRegressor(max_features=0.7, **FEW),
                    ensemble.GradientBoostingRegressor(**FEW),
                    linear_model.Ridge(),
                ]
            )
        objective = "multiclassova" if self.task == "multi" else None
        models = [
            lgb.LGBMClassifier(objective=objective, zero_as_missing=self.chance(0.3), **LIGHT),
            catboost.CatBoostClassifier(
                grow_policy=self.pick(["SymmetricTree", "Depthwise"]), **CAT
            ),
            ensemble.RandomForestClassifier(**FEW),
            ensemble.HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5),
            ensemble.AdaBoostClassifier(**FEW),
            ensemble.BaggingClassifier(max_features=0.7, **FEW),
            imblearn.ensemble.BalancedRandomForestClassifier(**FEW),
            ensemble.IsolationForest(contamination=0.3, **FEW),
            linear_model.LogisticRegression(max_iter=20),
            linear_model.LogisticRegression(max_iter=20),
            svm.LinearSVC(),
        ]
        if self.task != "named":
            models += [xgb.XGBClassifier(**XGB)] * 4
        return self.pick(models)

    def wrapper(self):
        wrappers = [lambda model: GridSearchCV(model, {}, cv=2, scoring=lambda *_: 0)]
        if self.task == "real":
            logs = self.pick([(np.log, np.exp), (np.log1p, np.expm1)])
            options = {"func": logs[0], "inverse_func": logs[1]}
            wrappers += [lambda model: TransformedTargetRegressor(model, **options)] * 2
        elif self.task != "multi":
            method, positive = (
                self.pick(["sigmoid", "isotonic"]),
                self.pick(sorted(set(self.target))),
            )
            wrappers += [
                lambda model: CalibratedClassifierCV(model, method=method, ensemble=False, cv=2),
                lambda model: FixedThresholdClassifier(model, threshold=1 / 3, pos_label=positive),
                lambda model: TunedThresholdClassifierCV(model, cv=0.5, random_state=0),
            ]
        return self.pick(wrappers) if self.chance(0.25) else lambda model: model
