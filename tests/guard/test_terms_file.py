import pytest

from memindex.errors import InputError
from memindex.guard import Guard, Terms, logit_bias, read_terms

CLEAN = '# People\nJerry Cuomo\ncow  # the animal\n#metoo\nC#\n"Acme, Inc."\nallow: cowabunga\n'
TERMS = Terms(("Jerry Cuomo", "cow", "#metoo", "C#", "Acme, Inc."), ("cowabunga",))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").strip(),
        CLEAN.replace("\n", " \n\n  "),
        CLEAN.replace("\n", ";;\n;;\n"),
        CLEAN.replace("allow: ", "ALLOW :").replace("y C", "y\u00a0C"),
        CLEAN.replace('Inc."', 'Inc."  # a firm'),
        CLEAN.replace('"Acme, Inc."', "“Acme, Inc.”").replace("Jerry Cuomo", "“Jerry Cuomo”"),
        CLEAN + "\ufeff" + CLEAN,
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "terms.txt").write_bytes(text.encode())
    assert read_terms(tmp_path / "terms.txt") == TERMS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"cow\nmilk, eggs\n", "line 2: .* one term or several"),
        (b"milk\teggs\n", "line 1: .* one term or several"),
        (b'"milk","eggs"\n', "line 1: .* one term or several"),
        (b'"milk\n', "line 1: .*quote"),
        (b"cow\nallow:\n", "line 2: .* nothing visible"),
        (b"cow\nallow: Cow\n", "both banned and allowed"),
        (b"# nothing\n", "no terms"),
        ("José".encode("cp1252"), "not UTF-8"),
        ("cow".encode("utf-16"), "not UTF-8"),
        ("cow".encode("utf-16-le"), "not UTF-8"),
        (None, "cannot read"),
    ],
)
def test_a_doubtful_file_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "terms.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_terms(tmp_path / "terms.txt")


def test_one_file_serves_the_bias_the_guard_and_the_filter(tmp_path, gpt2):
    (path := tmp_path / "terms.txt").write_text(CLEAN)
    [cow], guard = gpt2.encode(" cow"), Guard(gpt2, terms=path)
    assert str(cow) in logit_bias(path, gpt2).logit_bias
    assert cow in guard.banned([])
    assert "".join(guard.filter(redact=True).run(["cowabunga, cow"])) == "cowabunga, ███"
