"""scikit-learn's own checks of an estimator."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from foldwise import Classifier, Crosses, IQRFilter, TargetEncoder

REPEATS = "check_sample_weight_equivalence_on_dense_data"
CROSS_FITTED = "fit_transform gives each row the mean of other rows, so it differs from transform"
CANNOT_APPLY = {
    Classifier: {
        REPEATS: "copies of a row share a fold, so repeating rows changes the folds",
        "check_classifiers_train": "predict uses a tuned threshold, not the likelier class; and a "
        "column of the check's table all but parts its classes, so it is left out as a leak",
    },
    TargetEncoder: {
        REPEATS: "weights are scaled to average 1, so that smoothing counts in rows",
        "check_transformer_general": CROSS_FITTED,
        "check_transformer_data_not_an_array": CROSS_FITTED,
    },
    Crosses: {REPEATS: "a level is rare by its number of rows, whatever their weights"},
}


@parametrize_with_checks(
    [Classifier("fast", folds=2), TargetEncoder(), Crosses(), IQRFilter()],
    expected_failed_checks=lambda estimator: CANNOT_APPLY.get(type(estimator), {}),
    xfail_strict=True,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
