"""YAML and JSON as people type and paste them."""

import pytest
import yaml

from perception_datasets import InputError
from perception_datasets.io.documents import parse_yaml
from perception_datasets.io.files import read_json


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\ncamera: {fov: 81,4}", r"line 2 has a decimal comma in 81,4\. Write 81\.4"),
        ("camera: {tilt: -1,5, fov: 80}", r"decimal comma in -1,5\. Write -1\.5"),
        ("day:\n\u00a0\u00a0fov: 80", "line 2 has .*NO-BREAK SPACE"),
        ("day:\n  fov:\u00a080", "line 2 has .*NO-BREAK SPACE"),
        ("base:\u00a0demo\nseed: 1", "ine 1 has .*NO-BREAK SPACE"),
        ("camera: {fov: 80,\u00a0tilt: 1}", "NO-BREAK SPACE"),
        ("base: demo\u00a0\nseed: 1", "line 1 has .*NO-BREAK SPACE"),
        ("base: demo\u00a0# mine", "NO-BREAK SPACE"),
        ("looks:\n  -\u00a0fog", "line 2 has .*NO-BREAK SPACE"),
        ("base: \u201cdemo\u201d", "LEFT DOUBLE QUOTATION MARK"),
        ("table: {\u2018#804080\u2019: road}", "LEFT SINGLE QUOTATION MARK"),
        ("day:\n\tfov: 80", "Line 2 has a tab"),
        ("fov:\t80", "Line 1 has a tab"),
        ("a: 1\n\u200bseed: 1", "line 2 has .*ZERO WIDTH SPACE"),
        ("se\u200bed: 1", "ZERO WIDTH SPACE"),
        ("camera: {fov\uff1a80}", "FULLWIDTH COLON"),
        ("a: 1\nseed\uff1a 1\nb: 2", "ine 2 has .*FULLWIDTH COLON"),
        ("tilt: \u22122", "MINUS SIGN"),
        ('root: "C:\\clips"', "single quotes"),
        ("a: [1, 2\nb: 3", "line 2, column 2: expected ',' or ']'"),
    ],
)
def test_a_slip_is_named_in_one_line(text, message):
    with pytest.raises(InputError, match=rf"^mine\.yaml .*{message}") as caught:
        parse_yaml(text, "mine.yaml")
    assert "\n" not in str(caught.value)


def test_the_same_characters_stay_where_they_are_meant():
    paths = ["/clips/Tom\u2019s 10.00\u202fAM.mov", "clips/\u524d\uff1a1.mp4", "a\u00a0b"]
    assert parse_yaml(yaml.safe_dump(paths, allow_unicode=True), "") == paths
    assert parse_yaml("a: '\u201cb\u201d' # \u00a0\u201cc\u201d", "") == {"a": "\u201cb\u201d"}
    assert parse_yaml("{0: 1,2: 3, size: [81,4], car, 7: 1,8: }", "") == {
        0: 1, 2: 3, "size": [81, 4], "car": None, 7: 1, 8: None,
    }  # fmt: skip


def test_json_that_is_nested_too_deeply_is_named(tmp_path):
    (tmp_path / "a.json").write_text("[" * 200_000 + "]" * 200_000)
    with pytest.raises(InputError, match=r"a\.json: it is nested too deeply"):
        read_json(tmp_path / "a.json")
