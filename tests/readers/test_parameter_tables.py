import numpy as np
import pytest

from c3nn.errors import InputError
from c3nn.maps.mapset import MapSet
from c3nn.maps.readers.parameter_tables import read_parameters

VALUES = np.array([[0.31, 0.8], [0.12, 0.95], [0.45, 0.7], [0.2, 0.61]])
NAMES = ["Omega_m", "sigma_8"]


def lines(header, row):
    return header + "".join(row.format(*each, n=n) for n, each in enumerate(VALUES))


def read(tmp_path, text, groups="0 1 2 3", **options):
    (file := tmp_path / "table.txt").write_text(text, encoding="utf-8", newline="")
    labels = np.array(groups.split())
    return read_parameters(file, MapSet("", np.zeros((len(labels), 1, 2, 2)), labels), **options)


@pytest.mark.parametrize(
    "text",
    [
        lines("Omega_m,sigma_8\n", "{},{}\n"),
        lines('\ufeff"Omega_m","sigma_8"\r\n', '"{}", {}\r\n') + "\r\n,\r\n",
        lines("Omega_m,sigma_8,\n", "{},{},\n"),
        lines("# my runs\n# Omega_m sigma_8\n", "  {:e}   {:e} # a note\n"),
        lines("Runs of 2026\n\nOmega_m\tsigma_8\n", "{}\t{}\n"),
        lines("sep=;\nOmega_m;sigma_8\n", "{};{}\n").replace(".", ","),
        lines(",Omega_m,sigma_8\n", "{n},{},{}\n"),
        lines("#Name Omega_m sigma_8 seed\n", "LH_{n} {} {} 1{n}\n"),
        lines("sim_id,Omega_m,sigma_8\n", "run {n},{},{}\n"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    table = read(tmp_path, text)
    assert (table.names, table.values.tolist()) == (NAMES, VALUES.tolist())


def test_a_table_without_names_and_a_choice_of_columns(tmp_path):
    table = read(tmp_path, lines("", "{} 1 {}\n"), columns=["p3", "p1"])
    assert (table.names, table.values.tolist()) == (["p3", "p1"], VALUES[:, ::-1].tolist())
    assert read(tmp_path, lines("", "LH_{n} {} {}\n"), columns=["p2"]).values[0] == 0.31


@pytest.mark.parametrize(
    ("text", "groups", "rows"),
    [
        (lines("a b\n", "{} {}\n"), "0 0 1 1 2 2 3 3", [0, 0, 1, 1, 2, 2, 3, 3]),
        (lines("a b\n", "{} {}\n"), "10 2 1 3 10", [3, 1, 0, 2, 3]),
        (lines("group a b\n", "s{n} {} {}\n"), "s3 s1 s0 s2 s1", [3, 1, 0, 2, 1]),
        (lines("a b\n", "{} {}\n"), "x x y y", [0, 1, 2, 3]),
    ],
)
def test_rows_go_to_their_groups(tmp_path, text, groups, rows):
    assert read(tmp_path, text, groups).values.tolist() == VALUES[rows].tolist()


@pytest.mark.parametrize(
    ("text", "groups", "message"),
    [
        (lines("a b\n", "{} {}\n"), "0 1 2 3 4 5 6 7", "has 4 rows.* 8 maps.*--groups 2"),
        (lines("a b\n", "{} {}\n"), "0 0 1 1 2", "5 maps or of their 3 groups"),
        (lines("a b\n", "{} {}\n"), "d c b a a", "is ambiguous"),
        (lines("a,b,code\n", "{},{},gadget\n"), "0 1 2 3", "line 2: 'code' is 'gadget'"),
        (lines("a,b\n", "{},{}\n").replace("0.95", ""), "0 1 2 3", "line 3: 'b' is empty"),
        (lines("a,b\n", "{},{}\n").replace("0.31,0.8", "NA,NA"), "0 1 2", "line 2"),
        (lines("a b\n", "{} {}\n").replace(" 0.7", ""), "0 1 2 3", "line 4 has 1 cells"),
        (lines("a b c\n", "{} {}\n"), "0 1 2 3", "line 1 does not name"),
        ("id a\n1 0.3\n0 0.1\n2 0.2\n3 0.4", "0 1 2 3", "not in the order of their numbers"),
        (lines("a,b\n,km/s\n", "{},{}\n"), "0 1 2 3", "line 2 is below the names"),
        (lines("a a\n", "{} {}\n"), "0 1 2 3", "would be named 'a'"),
        (lines("a;b\n", "{};1,00{n}\n"), "0 1 2 3", "thousands"),
        ("a b\n", "0", "no rows"),
    ],
)
def test_a_faulty_table_gets_its_cause(tmp_path, text, groups, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, groups)
