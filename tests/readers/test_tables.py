from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits

from c3nn.errors import InputError
from c3nn.maps.readers.groups import read_groups
from c3nn.maps.readers.tables import read_cl, read_nz

Z, NZ = [0.5, 1.0, 1.5], [[0, 2, 0], [1, 1, 1]]


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.txt"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "0.5 0 3\n1.0 7 3\n1.5 -1e-3 3\n",
        "\ufeff0.5\t0\t3\r\n1.0\t7\t3\r\n1.5\t0\t3",
        "# Sources, 2 bins\n# z a b\n  0.5  0  3 # nearest\n\n  1.0  7  3\n  1.5  0  3\n",
        'Survey n(z),,\n,,\n"z","bin 1","bin 2",\n"0.5", "0", "3",\n1,7,3,\n1.5,0,3,\n,,\n',
        "z;a;b\n0,5;0;3\n1;7,0E+00;3\n1,5;0;3\n",
        "a,b,Redshift\n0,3,1.5\n7,3,1\n0,3,0.5\n",
        "Z_LOW Z_MID Z_HIGH BIN1 BIN2\n.25 .5 .75 0 3\n.75 1 1.25 7 3\n1.25 1.5 1.75 0 3\n",
        pd.DataFrame({"z": Z, "a": NZ[0], "b": NZ[1]}).to_csv(),
        pd.DataFrame(np.c_[Z, NZ[0], NZ[1]]).to_csv(),
        "Release 3\nz 1 2\n0.5 0 3\n1 7 3\n1.5 0 3\n",
    ],
)
def test_nz_as_people_save_it(write, text):
    z, nz = read_nz([write(text)])
    np.testing.assert_allclose(z, Z)
    np.testing.assert_allclose(nz, NZ)


def test_nz_files_on_different_grids(write):
    z, nz = read_nz([write("0 0\n1 1\n2 0", "1.txt"), write("0.5 0\n1 1\n1.5 0", "2.txt")])
    np.testing.assert_allclose(z, [0, 0.5, 1, 1.5, 2])
    np.testing.assert_allclose(nz, [[0, 0.5, 1, 0.5, 0], [0, 0, 2, 0, 0]])


def two_point(path, **tables):
    hdus = [fits.PrimaryHDU(), fits.ImageHDU(np.eye(3), name="COVMAT")]
    for name, bins in tables.items():
        columns = {"Z_LOW": np.subtract(Z, 0.25), "Z_MID": Z, "Z_HIGH": np.add(Z, 0.25)}
        columns |= {f"BIN{number}": row for number, row in enumerate(bins, 1)}
        columns = [fits.Column(key, "D", array=row) for key, row in columns.items()]
        hdus.append(
            fits.BinTableHDU.from_columns(columns, fits.Header({"NZDATA": True}), name=name)
        )
    fits.HDUList(hdus).writeto(path)
    return path


def test_nz_from_a_two_point_file(tmp_path):
    des = two_point(tmp_path / "des.FITS", nz_lens=NZ[:1], nz_source=NZ)
    np.testing.assert_allclose(read_nz([des])[1], NZ)
    both = two_point(tmp_path / "both.fits", nz_source_kids=NZ[:1], nz_source_des=NZ)
    np.testing.assert_allclose(read_nz([both], "nz_source_des")[1], NZ)
    with pytest.raises(InputError, match=r"both.fits: is ambiguous.*nz_source_kids, nz_source_des"):
        read_nz([both])


def test_the_des_y3_tables_load_as_they_are(outside_data):
    z, nz = read_nz(sorted((outside_data / "nz").glob("*.txt")))
    assert nz.min() == 0
    np.testing.assert_allclose(np.trapezoid(z * nz, z), [0.336, 0.521, 0.741, 0.936], atol=0.003)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the file is empty"),
        ("z n\n", "holds no table"),
        ("0 1\n1 2\n2", "line 3 has 1 numbers"),
        ("0 1\n1 nan\n", "line 2: 'nan' is not a finite"),
        ("0,2\n1,n/a\n", "line 2: 'n/a' is not a finite"),
        ("z,a,b,c\n0,,1,2\n1,3,,4\n", "line 2 has an empty cell"),
        ("0 1\n0 2\n", "z must rise, and goes from 0 to 0"),
        ("z,n\nn/a,0.5\n1,2\n2,1\n", "line 2: 'n/a' is not a finite"),
        ("z,n\n0,1.5\n#N/A,2\n2,1\n", "line 3: '#N/A' is not a finite"),
        ("0.5\t900\n1.5\t1,200\n", "is ambiguous; line 2 has a comma"),
        ("0,1\n0.5,2\n1.5,1\n", "is ambiguous; line 1 could be values or pandas'"),
        ("0 0\n1 0\n", "a redshift bin has no galaxies"),
        ("100 1\n2000 2\n", "its first column reaches 2000"),
        ("0 .5 1 3\n1 1.5 2 4\n2 2.5 3 1\n", "has several columns of redshifts"),
        ("0 1\n1 2\n".encode("utf-16"), "is not UTF-8"),
    ],
)
def test_a_bad_nz_is_named(write, text, cause):
    with pytest.raises(InputError, match=f"table.txt: {cause}"):
        read_nz([write(text)])


@pytest.mark.parametrize("across", [False, True])
def test_a_sparse_power_law_is_filled_in_exactly(tmp_path, across):
    ell = np.geomspace(2, 300.5, 25)
    np.savetxt(tmp_path / "cl.dat", (ell, ell**-1.5) if across else np.c_[ell, ell**-1.5])
    expected = [0, 0, *np.arange(2, 301) ** -1.5]
    np.testing.assert_allclose(read_cl(tmp_path / "cl.dat"), expected, rtol=1e-12)


def test_a_spectrum_is_picked_by_name_or_number(write):
    path = write("# l Cl-f1z1f1z1 Cl-f1z2f1z2\n0 5 0\n1 1 0\n3 1 4\n4 1 0\n")
    np.testing.assert_allclose(read_cl(path, 1), [5, 1, 1, 1, 1])
    np.testing.assert_allclose(read_cl(path, "Cl-f1z2f1z2"), [0, 0, 2, 4, 0])
    with pytest.raises(InputError, match="is ambiguous; set `column` to one of cl-f1z1f1z1, cl"):
        read_cl(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2 1\n3 -1\n", "C_ℓ must be positive, and is -1 at ℓ = 3"),
        ("ell,D_ell\n2,1\n3,1\n", "'d_ell' is ℓ"),
        ("# l l(l+1)Cl/2pi\n2 1\n3 1\n", ".* plain C_ℓ is needed"),
        ("2;1\n900;1\n1.500;1\n", "ell must rise, and goes from 900 to 1.5"),
        ("1e-9 2\n1e-10 3\n", "its first column ends at"),
    ],
)
def test_a_bad_spectrum_is_named(write, text, cause):
    with pytest.raises(InputError, match=f"table.txt: {cause}"):
        read_cl(write(text))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("7\n7\n8\n9\n", ["7", "7", "8", "9"]),
        ("\ufeffsimulation\r\n7.000e+00\r\n007\r\n\r\n8\r\n9", ["7", "7", "8", "9"]),
        ("7, 7, 8, 9\n", ["7", "7", "8", "9"]),
        ('# boxes\nbox é\nbox é \n"b,c"\nd\n', ["box é", "box é", "b,c", "d"]),
        ("group\nw\nx\ny\nz\n", ["w", "x", "y", "z"]),
        ("w\nx\ny\nz\n", ["w", "x", "y", "z"]),
    ],
)
def test_groups_as_people_save_them(write, text, labels):
    assert read_groups(write(text), 4, Path("maps.npy")).tolist() == labels


def test_groups_from_an_array_or_a_run_length(tmp_path):
    np.save(tmp_path / "groups.npy", [0.0, 0.0, 1.0, 1.0])
    for groups in (tmp_path / "groups.npy", 2):
        assert read_groups(groups, 4, Path("maps.npy")).tolist() == ["0", "0", "1", "1"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1\n2\n3\n4\n5\n", "has 5 labels for the 4 maps of maps.npy"),
        ("group\n1\n2\n3\n", "has 3 labels"),
        ("a.fits,1\nb.fits,1\nc.fits,2\nd.fits,2\n", "line 1 has 2 columns"),
        ("a.fits 1\nb.fits 1\nc.fits 2\nd.fits 2\n", "line 1 has 2 columns"),
        ("0 1\n1 1\n2 2\n3 2\n", "line 1 has 2 columns"),
    ],
)
def test_bad_groups_are_named(write, text, cause):
    with pytest.raises(InputError, match=f"table.txt: {cause}"):
        read_groups(write(text), 4, Path("maps.npy"))
