"""The library's parts with scikit-learn's interface. None of them imports Prefect."""
