"""The encoding study's five recipes, written plainly with pandas and scikit-learn."""

import sys
from itertools import combinations

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from xgboost import XGBClassifier

rows = pd.read_csv(sys.argv[1])
y = rows.pop(sys.argv[2]) == sys.argv[3]
numbers = rows.select_dtypes("number")
categories = rows.drop(columns=numbers.columns)
pairs = {f"{a}_{b}": categories[a] + "_" + categories[b] for a, b in combinations(categories, 2)}


def labels():
    return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)


def features(columns, encoders, beside, train, test):
    fitted = [
        pd.DataFrame(one.fit_transform(columns.iloc[train], y.iloc[train])) for one in encoders
    ]
    applied = [pd.DataFrame(one.transform(columns.iloc[test])) for one in encoders]
    return [
        pd.concat([*parts, beside.iloc[at].reset_index(drop=True)], axis=1).to_numpy()
        for parts, at in ((fitted, train), (applied, test))
    ]


def one_hot(train, test):
    encoder = OneHotEncoder(handle_unknown="ignore")
    return encoder.fit_transform(categories.iloc[train]), encoder.transform(categories.iloc[test])


RECIPES = {
    "one-hot": one_hot,
    "label": lambda *split: features(categories, [labels()], numbers[[]], *split),
    "numeric": lambda *split: features(categories, [labels()], numbers, *split),
    "crosses": lambda *split: features(categories.assign(**pairs), [labels()], numbers, *split),
    "target": lambda *split: features(categories, [labels(), TargetEncoder()], numbers, *split),
}
for name, recipe in RECIPES.items():
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(rows, y):
        seen, unseen = recipe(train, test)
        model = (LogisticRegression if name == "one-hot" else XGBClassifier)().fit(
            seen, y.iloc[train]
        )
        print(name, roc_auc_score(y.iloc[test], model.predict_proba(unseen)[:, 1]))
