"""Tables of points and observations: their numbers, and the columns that they must not have."""

import pytest

from socsim.errors import InputError
from socsim.experiments.experiment import Experiment, Observation
from socsim.experiments.observations import read_observations
from socsim.experiments.tables import apply_points, serialize_points
from socsim.models.registry import find_model


@pytest.fixture
def write_csv(tmp_path):
    def write_table(text):
        (tmp_path / "table.csv").write_text(text)
        return tmp_path / "table.csv"

    return write_table


def read_points(path):
    return serialize_points(apply_points(Experiment(find_model("platform")), path))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mu\n0,5\n0,75\n", {"mu": "0.5,0.75"}),
        ("mu\n50%\n75%\n", {"mu": "0.5,0.75"}),
        ('"mu" "agents"\n"4" 0.5 10\n"9" 0.75 20\n', {"mu": "0.5,0.75", "agents": "10,20"}),
        ("mu;agents\n0,5;1.000\n0,75;20\n", {"mu": "0.5,0.75", "agents": "1000,20"}),
        ('mu,agents\n0.5,"1,000"\n0.75,20\n', {"mu": "0.5,0.75", "agents": "1000,20"}),
    ],
)
def test_points_are_read_as_they_were_saved(write_csv, text, expected):
    assert read_points(write_csv(text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("beta;silence\n1.500;true\n", "line 2: '1.500' in column 'beta' is ambiguous"),
        ("agents\n1.000\n", "line 2: .* thousands separator"),
        ("mu,,beta\n0.5,3,8\n", "column 2 has values but no name"),
        ("mu,note\n0.5,first\n", "Unknown parameter 'note'"),
    ],
)
def test_points_that_could_be_misread_are_refused(write_csv, text, message):
    with pytest.raises(InputError, match=message):
        read_points(write_csv(text))


def test_observations_may_be_percentages(write_csv):
    data, _ = read_observations(write_csv("column,value,sd\nsilent,20%,5%\n"), Experiment(find_model("platform")))
    assert data == (Observation("silent", 0.2, 0.05),)


def test_an_unused_column_of_observations_is_refused(write_csv):
    with pytest.raises(InputError, match="has a column 'year'"):
        read_observations(write_csv("year,column,value,sd\n40,silent,0.7,0.05\n"), Experiment(find_model("platform")))
