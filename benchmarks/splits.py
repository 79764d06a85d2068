"""The public tables, each cut 75/25 with a 0/1 `label` and its other cells as published."""

from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

from foldwise.settings import Reading
from foldwise.tables.sources import read_table

# File, target, positive label, and the columns that are no features.
TABLES = {
    "adult": ("adult.csv", "income", ">50K", []),
    "amazon": ("amazon_access.csv", "ACTION", "0", []),
    "bank": ("bank-full.csv", "y", "yes", []),
    "creditcard": ("creditcard.csv", "Class", "1", ["Time"]),
    "default": ("default of credit card clients.csv", "default payment next month", "1", ["ID"]),
    "diabetes": ("diabetic_data.csv.gz", "readmitted", "<30", ["encounter_id", "patient_nbr"]),
    "shoppers": ("online_shoppers_intention.csv", "Revenue", "TRUE", []),
    "telco": ("Telco-Customer-Churn.csv", "Churn", "Yes", ["customerID"]),
}
# One split of these says little: they are small, or have few positives.
NOISY = {"creditcard", "default", "shoppers", "telco"}


def metric_of(table: str) -> str:
    return "average_precision" if table == "creditcard" else "roc_auc"


def write_split(table: str, split: int, source: Path, folder: Path) -> tuple[Path, Path]:
    _, target, positive, unused = TABLES[table]
    paths = tuple(folder / f"{table}-{split}.{part}.csv" for part in ("train", "test"))
    if not all(path.exists() for path in paths):
        rows = read_table(source, Reading(), [target]).table.to_pandas()
        if "patient_nbr" in rows:
            rows = rows.drop_duplicates("patient_nbr")
        rows = rows.assign(label=(rows[target] == positive) * 1).drop(columns=[target, *unused])
        for seed in sorted({0, split}):
            parts = train_test_split(rows, test_size=0.25, stratify=rows.label, random_state=seed)
            rows = pd.concat(parts)
        for part, path in zip(parts, paths, strict=True):
            part.to_csv(path, index=False)
    return paths
