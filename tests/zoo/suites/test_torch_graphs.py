"""The graphs of `generated-torch`, as text. The tests of the adapter for torch.compile run one."""

import ast
from itertools import combinations as pairs_of

import pytest

from zoowatch.zoo.suites.generated_torch.graphs.crossing import combinations
from zoowatch.zoo.suites.generated_torch.graphs.suite import FAMILIES, builders


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_every_value_of_every_dimension_has_a_model(family):
    rows = combinations(family.dimensions, family.size)
    for number, dimension in enumerate(family.dimensions):
        assert {row[number] for row in rows} == set(dimension)


def test_few_combinations_have_most_pairs_of_values():
    dimensions = [dict.fromkeys("abcd")] * 3
    rows = combinations(dimensions, 16)
    for one, other in pairs_of(range(3), 2):
        assert len({(row[one], row[other]) for row in rows}) >= 14


def test_a_part_has_the_same_files_as_the_whole(tmp_path):
    whole, part = tmp_path / "whole", tmp_path / "part"
    whole.mkdir()
    part.mkdir()
    everything = builders(whole)
    chosen = builders(part, prefix="torch.graph.cast-int8")
    assert len({name.lower() for name in everything}) == len(list(whole.iterdir())) > 200
    assert chosen and chosen.keys() == {name for name in everything if ".cast-int8" in name}
    for file in part.iterdir():
        assert file.read_bytes() == (whole / file.name).read_bytes()
    for file in whole.iterdir():
        assert ast.parse(file.read_bytes()).body[-1].name == "make"
