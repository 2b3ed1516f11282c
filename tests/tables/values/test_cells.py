import pytest

from gradserve import limits
from gradserve.tables import cell_label


def test_na_is_a_level_among_text(column):
    country = column("NA", "NA", "ZA", "ZA").profiles["x"]
    assert (country.levels, country.missing) == ({"NA": 2, "ZA": 2}, 0)


def test_levels_that_look_the_same_are_the_same(column):
    result = column("Zürich", " Zürich ", "Zu\u0308rich", "Zürich\0", " ")
    assert result.columns["x"] == ["Zürich"] * 4 + [None]


def test_booleans_are_the_levels_true_and_false(column, read):
    assert column("TRUE", "False", "true").columns["x"] == ["true", "false", "true"]
    assert read({"x": [True, None, False]}).columns["x"] == ["true", None, "false"]


def test_missing_values_apply_to_categories(column):
    assert column("a", "NA", missing_values=["NA"]).columns["x"] == ["a", None]


@pytest.mark.parametrize(
    ("value", "label"), [(3.0, "3"), (-0.0, "0"), (2.5, "2.5"), (1e300, "1e+300"), (10001, "10001")]
)
def test_a_number_has_a_plain_label(value, label):
    assert cell_label(value) == label


def test_long_ids_keep_their_digits_as_labels(read):
    result = read({"x": [2**53, 2**53 + 1]}, types={"x": "category"})
    assert result.columns["x"] == ["9007199254740992", "9007199254740993"]


@pytest.mark.parametrize("rows_before", [0, 500])
def test_an_enormous_cell_is_refused(refusal, rows_before):
    cell = "a" * (limits.CELL_CHARACTERS + 1)
    problem = refusal("x,y\n" + "a,1\n" * rows_before + f"{cell},1\n" + "a,1\n" * 100)
    assert (problem.status, problem.code) == (413, "cell_too_long")


@pytest.mark.parametrize(
    "spellings",
    [
        ("Yes", "yes", "YES", "Yes.", "\uff39\uff45\uff53"),
        ("No", "NO", "no"),
        ("M", "m"),
        ("São Paulo", "SÃO PAULO", "são  paulo"),
        ("McDonald", "MCDONALD"),
    ],
)
def test_spellings_are_one_level_under_the_commonest(column, spellings):
    cells = [*spellings[1:], "other", spellings[0], spellings[0]] * 20
    result = column(*cells, piece_bytes=100)
    assert result.profiles["x"].levels == {spellings[0]: 20 * (len(spellings) + 1), "other": 20}
    assert result.notes["spellings_joined"].columns == ["x"]
    assert column(*cells, types={"x": "category"}).columns["x"] == cells


@pytest.mark.parametrize(
    "codes", [("AA", "Aa", "aa"), ("A", "a"), ("mW", "MW"), ("x7Kq2", "X7kq2")]
)
def test_codes_that_differ_in_case_stay_apart(column, codes):
    result = column(*codes)
    assert result.columns["x"] == list(codes) and "similar_levels" in result.notes
