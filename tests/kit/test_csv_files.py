import numpy as np
import pandas as pd
import pytest

from helpers.kit.errors import BadInput
from helpers.kit.tables import read_table

ROWS = "1.5,10.5\n-2.25,20\n3.125,1234.5\n"
PLAIN = "low,high\n" + ROWS
VALUES = [[1.5, 10.5], [-2.25, 20], [3.125, 1234.5]]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", ";").replace(".", ","),
        'low,high\n"1,5","10,5"\n"-2,25",20\n"3,125","1234,5"\n',
        "\n" + PLAIN.replace("\n", ",\n,,\n\n"),
        "Weather\n\n" + PLAIN,
        "Weather in 2020,\nby day,\n" + PLAIN,
        ",low,high\n0,1.5,10.5\n1,-2.25,20\n2,3.125,1234.5\n",
        'day,low,high,sky\n1.2.2020,1.5,10.5,"a; b"\n2.2.2020,-2.25,20,\n3.2.2020,3.125,1234.5,c\n',
    ],
)
def test_a_file_as_people_save_it(saved, text):
    table = read_table(str(saved(text)))
    assert (table.names, table.values.tolist()) == (["low", "high"], VALUES)


@pytest.mark.parametrize("text", [ROWS, "Weather\n" + ROWS, "0,1\n" + ROWS])
def test_no_row_is_lost_or_gained_without_names(saved, text):
    table = read_table(saved(text))
    assert (table.names, table.values.tolist()) == (["Column 0", "Column 1"], VALUES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("low,high\n", "too few rows: 0"),
        (PLAIN.encode("utf-16"), "not text in UTF-8"),
        (PLAIN.replace(",20", ","), "'high' has 1 NaN .* line 3"),
        (PLAIN.replace("1.5,10.5", "NA,"), "'low' has 1 NaN .* line 2"),
        (PLAIN.replace("20", "2O"), "'high' .* '2O' in line 3"),
        (PLAIN.replace("10.5", "?"), "'high' .* '\\?' in line 2"),
        (ROWS.replace("10.5", "?"), "Line 1 is neither"),
        ("NaN\n1.5\n2.5\n", "Line 1 is neither"),
        ("1.2.3\n1.5\n2.5\n", "Line 1 is neither"),
        ("1O.5\n1.5\n2.5\n", "Line 1 is neither"),
        ("3.1x\n1.5\n2.5\n", "Line 1 is neither"),
        ("#DIV/0!\n1.5\n2.5\n", "Line 1 is neither"),
        ("low,high\n1,5%\n2,6%\n", "'5%' in line 2"),
        ("low,high\nm,s\n" + ROWS, "'m' in line 2"),
        ("2019,2020\n" + ROWS, "names or their first values"),
        ("400.5,532.1\n" + ROWS.replace("1234.5", "15"), "names or their first values"),
        ("0.5,2.5\n0.412,1.731\n2.118,3.004\n0.377,0.912\n", "names or their first values"),
        ("0.4,0.5,0.6\n0.3,0.9,0.2\n0.7,0.1,0.8\n", "names or their first values"),
        ("id,0.5,2.5\n1,0.4,1.7\n2,2.1,3.4\n", "put a letter before each"),
        ("low\n1,5\n2,25\n", "decimal marks"),
        ("1,5\n2,25\n3,75\n", "'1,5' may be decimal marks"),
        ("2020,01\n2020,02\n2021,10\n", "may be decimal marks"),
        ("1,234\n987\n12,500\n15\n", "decimals or for thousands"),
        ("low,high\n1,5,10,5\n2,25,20,5\n", "no name for cell 3"),
        ("low;high\n1,500;2\n2,250;3\n", "decimals or for thousands"),
        ("low;high\n1.500;2,5\n2.250;3,5\n", "both '2,5' and '1.500'"),
        ("low,low\n" + ROWS, "Two columns are called 'low'"),
        ("day,low\nMon,1\nTue,2\nTotal,3\n", "Line 4 is marked 'Total'"),
        (PLAIN + '"4,5\n', "quote that is not closed"),
    ],
)
def test_cause_is_named(saved, text, message):
    with pytest.raises(BadInput, match=message):
        read_table(saved(text))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,5\n2,05\n", [[1.5], [2.05]]),
        ("1,5\r\n-0,5\r\n", [[1.5], [-0.5]]),
        ("1,5\n2\n3\n4,5\n", [[1.5], [2], [3], [4.5]]),
        ("1,5\n2,5E-03\n", [[1.5], [0.0025]]),
        ("low\n1,5\n2,05\n", [[1.5], [2.05]]),
        ("1,5\n2,30\n", [[1, 5], [2, 30]]),
        ("1,5\n2,-3\n", [[1, 5], [2, -3]]),
        ("1, 5\n2, 3\n", [[1, 5], [2, 3]]),
        ("a,b\n1,5\n2,3\n", [[1, 5], [2, 3]]),
    ],
)
def test_the_digits_settle_what_a_lone_comma_is(saved, text, values):
    assert read_table(saved(text)).values.tolist() == values


@pytest.mark.parametrize("seed", range(20))
def test_a_column_with_decimal_commas_is_never_two(saved, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(rng.choice([0, 50]), 3, rng.integers(3, 300)).round(rng.integers(1, 5))
    style = ["{}", "{:g}", "{:.4f}"][seed % 3]
    text = "\n".join(map(style.format, values)).replace(".", ",")
    try:
        assert read_table(saved(text)).values.tolist() == values[:, None].tolist()
    except BadInput as error:
        assert "decimal" in str(error)


@pytest.mark.parametrize("corner", [None, "", "sample"])
@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ",")])
@pytest.mark.parametrize(
    "scale", [[400.5, 401.0, 401.5], [400, 410, 420], np.geomspace(0.9, 0.1, 12).round(4).tolist()]
)
def test_a_scale_names_the_columns(saved, scale, separator, decimal, corner):
    values = np.random.default_rng(0).random((30, len(scale))).round(4)
    names = [str(each).replace(".", decimal) for each in scale]
    frame = pd.DataFrame(values, [f"s{i}" if corner else i for i in range(30)], names)
    text = frame.rename_axis(corner).to_csv(
        sep=separator, decimal=decimal, index=corner is not None
    )
    table = read_table(saved(text))
    assert (table.names, table.values.tolist()) == (names, values.tolist())


def test_one_new_row_in_a_file(saved):
    table = read_table(saved(PLAIN))
    assert table.matching(saved("high,low\n7,2\n")).tolist() == [[2, 7]]
    assert table.matching(saved("2,7\n")).tolist() == [[2, 7]]


@pytest.mark.parametrize("seed", range(30))
def test_what_pandas_saves_comes_back_exactly(saved, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=rng.integers([3, 2], [300, 6])) * 10.0 ** rng.integers(-8, 9)
    frame = pd.DataFrame(values).add_prefix(rng.choice(["x", "a, b ", "é"]))
    separator, decimal = [(",", "."), (";", ","), ("\t", ","), (",", ",")][seed % 4]
    header, index = [(True, True), (True, False), (False, False)][seed % 3]
    text = frame.to_csv(sep=separator, decimal=decimal, header=header, index=index)
    table = read_table(saved(text))
    assert np.array_equal(table.values, values)
    assert not header or table.names == list(frame.columns)
