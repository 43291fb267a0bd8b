import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give one of --passages, --document and --sample"),
        ("--document 0 --sample 5", "give one of"),
        ("--document 0 --stride 60", "would leave text unscored"),
        ("--sample 5 --thresholds 50", "--thresholds are above 0 and at most 1"),
        ("--sample 5 --dtype int3", "--dtype is one of"),
        ("--document rows.jsonl", "one file of plain text"),
        ("--passages rows.jsonl", "row 0 (counting from 0): it needs 'prefix' and 'suffix'"),
    ],
)
def test_mistakes_are_named_before_the_model_is_loaded(cli, tmp_path, arguments, message):
    (tmp_path / "rows.jsonl").write_text('{"prompt": "a"}\n')
    status = 1 if "rows" in arguments else 2
    assert message in cli("score", "--model", "none", *arguments.split(), status=status).stderr
