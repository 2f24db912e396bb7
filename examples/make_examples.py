"""Trains the example models. The data is UCI's Wisconsin diagnostic breast cancer set (Wolberg,
Street and Mangasarian, CC BY 4.0), as bundled with scikit-learn."""

from pathlib import Path

import xgboost
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import xenc

HERE = Path(__file__).parent

table, benign = load_breast_cancer(return_X_y=True, as_frame=True)
table = table.filter(like="worst").rename(columns=lambda name: name.removeprefix("worst "))
train, test, train_benign, _ = train_test_split(table, benign, random_state=0, stratify=benign)

trees = xgboost.XGBClassifier(n_estimators=20, max_depth=3, random_state=0).fit(train, train_benign)
trees.save_model(HERE / "model.json")

diagnosis = train_benign.map({0: "malignant", 1: "benign"})
svc = make_pipeline(MinMaxScaler(), SVC(kernel="linear")).fit(train, diagnosis)
xenc.load(svc, data=table).save(HERE / "svc.json")

test.head(6).to_csv(HERE / "rows.csv", index=False)
train.assign(diagnosis=diagnosis).to_csv(HERE / "train.csv", index=False)
