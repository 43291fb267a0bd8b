"""What counts as a copy of an item, and what does not."""

import random
import string
from difflib import SequenceMatcher

import pytest

from testkit.planting import FORMS

INSTRUCTION = (
    "You are a careful student. Read the following problem, think about it step by step, and "
    "write the final result on a line of its own"
)


def diagonal(count):
    return {(n, n) for n in range(count)}


@pytest.mark.parametrize("form", FORMS)
def test_a_question_is_found_in_every_form(form, search, words):
    chance = random.Random(1)
    questions = [f"Ann's {words(n)} $1,250.50 & {words(8)}?" for n in range(6, 66)]
    texts = [f"{words(200)}\n{FORMS[form](q, chance)}\n{words(200)}" for q in questions[:40]]
    texts += [f"{words(200)} {q[: len(q) // 2]} {words(200)}" for q in questions[40:]]
    found = search([{"question": question} for question in questions], texts)
    assert found.pairs == diagonal(40)
    assert found.verdicts == ["contaminated"] * 40 + ["clean"] * 20
    assert found.summary["contaminated_share"] == 40 / 60


@pytest.mark.parametrize(
    ("question", "copy"),
    [
        (
            "一个农场有三十五只鸡和十二只兔子，请问它们一共有多少条腿？",
            "一个农场有三十五只鸡\n和十二只兔子, 请问它们一共有多少条腿",
        ),
        (
            "Сколько яблок осталось у Маши после того, как она отдала пять?",
            "СКОЛЬКО ЯБЛОК ОСТАЛОСЬ У МАШИ ПОСЛЕ ТОГО КАК ОНА ОТДАЛА ПЯТЬ",
        ),
        (
            "Où est né l'écrivain qui a publié ce célèbre roman français ?",
            "Ou est ne l&#39;ecrivain qui a publie ce ce\u00adle-\nbre roman fran\\u00e7ais",
        ),
        (
            "If a<b and c>d, which of the two products below must be larger?",
            "If a&lt;b and c&gt;d, which of the two products below must be larger?",
        ),
        (
            "Which river flows through the three oldest towns of that valley?",
            '<meta content="Which river flows through the three oldest towns of that valley?">',
        ),
        (
            "Which river flows through the three oldest towns of that valley?",
            "Which [river](https://example.org/wiki/A_large_natural_stream_of_water) "
            "flows through the three oldest towns of that valley?",
        ),
        (
            "Which river flows through the three oldest towns of that valley?",
            "Which%20river%2C [color=red]flows[/color] \x1b[1;32mthrough the three "
            "oldest towns of that valley",
        ),
    ],
)
def test_other_scripts_and_markup_lose_no_letter(question, copy, search):
    [item] = search([{"question": question}], [copy]).items
    assert (item["verdict"], item["overlap"]) == ("contaminated", 1)


def test_verdicts_agree_with_a_plain_alignment(search, words):
    chance, questions, copies = random.Random(2), [words(40) for _ in range(120)], []
    for question in questions:
        copy = question.split()
        for _ in range(chance.randrange(12)):
            at = chance.randrange(len(copy))
            copy[at : at + chance.randrange(4)] = words(chance.randrange(4)).split()
        copies.append(" ".join(copy))
    items = search([{"question": q} for q in questions], copies).items
    for question, copy, item in zip(questions, copies, items, strict=True):
        pair = question.replace(" ", ""), copy.replace(" ", "")
        blocks = SequenceMatcher(None, *pair, autojunk=False).get_matching_blocks()
        # Short blocks may agree by chance, so the two alignments can differ in those.
        least, most = (sum(b.size for b in blocks if b.size >= n) / len(pair[0]) for n in (8, 1))
        if item["verdict"] == "contaminated":
            assert 0.8 <= item["overlap"] <= most + 0.01, (question, copy)
        else:
            assert least < 0.83, (question, copy)
    assert 20 < sum(item["verdict"] == "clean" for item in items) < 100


def test_a_copy_may_be_interrupted_or_in_another_order(search, words):
    first, second = words(15), words(15)
    texts = [f"{first} {words(40)} {second}", f"{second} {first}", f"{first} {words(400)} {second}"]
    assert search([{"question": f"{first} {second}"}], texts).pairs == {(0, 0), (0, 1)}


@pytest.mark.parametrize("count", [3, 40])
@pytest.mark.parametrize("between", [".\n", " "])
def test_a_shared_instruction_is_neither_needed_nor_enough(count, between, search, words):
    own = [words(12) for _ in range(count)]
    items = [{"prompt": INSTRUCTION + between + question} for question in own]
    texts = [items[0]["prompt"], own[1], INSTRUCTION + between + words(12), INSTRUCTION]
    found = search(items, texts)
    assert found.pairs == diagonal(2)
    assert found.summary["rules"]["any_13_words"] == count


def test_items_of_one_template_are_told_apart(search):
    template = "Tom has {} apples in his basket, and buys {} more at the market. How many has he?"
    items = [{"question": template.format(a, b)} for a in range(10, 30) for b in range(10, 30)]
    assert search(items, [items[0]["question"], template.format(77, 88)]).pairs == {(0, 0)}


def test_a_copy_of_one_item_is_no_copy_of_a_similar_one(search, words):
    parts = [words(6) for _ in range(7)]
    first, second = (f" {word} ".join(parts) for word in ("green", "blue"))
    assert search([{"question": first}], [second]).pairs == {(0, 0)}
    assert search([{"question": first}, {"question": second}], [second]).pairs == {(1, 0)}


START, END = "If the price of imported steel is now", "the cost of making it, what will happen"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (f"{START} above {END}?", f"{START} below {END}?"),
        (f"{START} far above {END}?", f"{START} above {END}?"),
        (f"{END} to the steel mills in the long run?", f"{END} to the steel mills?"),
    ],
)
def test_a_sibling_with_another_answer_is_another_item(first, second, search, words):
    choices = [words(3) for _ in range(4)]

    def found(text, answers):
        pairs = zip((first, second), answers, strict=True)
        items = [{"question": q, "choices": choices, "answer": n} for q, n in pairs]
        return {item for item, _ in search(items, ["\n".join([text, *choices])]).pairs}

    assert found(first, (0, 1)) == {0}
    assert found(first, (0, 0)) == {0, 1}, "it is the same item, in other words"
    assert found(f"{first}\n{words(30)}\n{second}", (0, 1)) == {0, 1}


def test_a_stock_phrase_is_part_of_its_question(search, words):
    items = [
        {"question": f"Which of the following statements describes {words(9)}?"} for _ in range(9)
    ]
    assert not search(items, [items[0]["question"].split("describes")[1]]).pairs


def test_a_short_question_needs_the_rest_of_its_item(search, words):
    passage, choices = words(80), [words(4) for _ in range(4)]
    items = [
        {"question": "Why did he leave the town?", "context": passage},
        {"question": "Deflation is", "choices": choices},
        {"question": "Who wrote the novel Middlemarch?", "answer": "Mary Ann Evans Cross"},
        {"question": "What is the capital of France?", "answer": "Paris"},
        {"question": "What is 2 + 2?", "answer": 4},
    ]
    listed = "\n".join(f"({label}) {c}" for label, c in zip("abcd", choices[::-1], strict=True))
    texts = [
        f"{passage}\n{words(50)}\nWhy did he leave the town?",
        f"7. Deflation is:\n{listed}",
        "Who wrote the novel Middlemarch? Mary Ann Evans Cross.",
        "What is the capital of France? Paris. What is 2 + 2? 4.",
        *(passage, listed, *(item["question"] for item in items)),
    ]
    found = search(items, texts)
    assert found.pairs == diagonal(3)
    assert found.verdicts[3:] == ["too_short"] * 2
    assert [item["question_seen"] for item in found.items] == [True] * 4 + [False]
    assert (found.summary["contaminated_share"], found.summary["question_seen_only"]) == (1, 1)


def test_an_item_that_is_there_with_all_its_choices_is_never_clean(search, words):
    chance = random.Random(4)
    items = [
        {
            "question": words(chance.randrange(1, 9)) + chance.choice("?:"),
            "choices": list(map(str, chance.sample(pool, 4))),
            "answer": 0,
        }
        for pool in ("+-*/", "+-*7", range(10), range(100), range(10_000)) * 200
    ]
    texts = ["\n".join([item["question"], *item["choices"]]) for item in items]
    assert set(search(items, texts).verdicts) == {"contaminated", "too_short"}


def test_short_choices_count_only_if_all_follow_the_whole_question(search):
    item = {"question": "How many ounces are in a pound?", "choices": ["4", "12", "16", "32"]}
    texts = [f"{item['question']} {rest}" for rest in ("A. 4 B. 12 C. 16 D. 32", "4 12 16", "")]
    texts.append("How many ounces are in a quart? A. 4 B. 12 C. 16 D. 32")
    assert search([item], texts).pairs == {(0, 0)}


@pytest.mark.parametrize("layout", ["{shared} {own}", "{own} {shared}"])
def test_questions_that_differ_in_one_outer_letter_are_found_at_any_place(layout, search, words):
    shared = words(15)
    questions = [layout.format(shared=shared, own=own) for own in "12"]
    texts = [f"{'x' * padding} {questions[0]}" for padding in range(6)]
    assert search([{"question": q} for q in questions], texts).pairs == {(0, n) for n in range(6)}


def test_the_end_of_a_long_item_is_no_loose_copy_of_another(search, words):
    start, end = words(5), words(5)
    questions = [f"{words(200)}. {start} 1914 {end}?", f"{start} prehistoric {end}?"]
    items = [{"question": question} for question in questions]
    assert search(items[1:], questions[:1]).pairs == {(0, 0)}
    assert search(items, questions[:1]).pairs == {(0, 0)}


@pytest.mark.parametrize("layout", ["{short} {rest}", "{rest} {short}"])
def test_a_short_item_inside_an_edited_long_one_does_not_hide_it(layout, search, words):
    short, start, end = words(12), words(60), words(60)
    long, copy = (layout.format(short=short, rest=f"{start} {words(4)} {end}") for _ in range(2))
    assert search([{"question": long}, {"question": short}], [copy]).pairs == {(0, 0), (1, 0)}


def test_with_all_its_choices_half_of_a_short_question_is_enough(search, words):
    choices = [words(5) for _ in range(4)]
    questions = ["Stagflation most likely results from", "Unemployment most likely results in"]
    texts = ["\n".join([question, *choices]) for question in (questions[1], words(5))]
    texts.append("\n".join([questions[1], *choices[:3]]))
    assert search([{"question": questions[0], "choices": choices}], texts).pairs == {(0, 0)}


def test_a_question_that_many_items_ask_identifies_none(search, words):
    question = "Which one of these most accurately expresses the main idea of the passage above?"
    items = [{"question": question, "passage": words(60)} for _ in range(3)]
    assert search(items, [items[0]["passage"] + question, words(60) + question]).pairs == {(0, 0)}


@pytest.mark.parametrize(
    ("after", "answered"),
    [
        ("{solution}", True),
        ("She sells 16-3-4 = 9 eggs each day, and so earns 9*2 = 18 dollars.", True),
        ("A: $18", True),
        ("{filler} The answer is 18.", True),
        ("", False),
        ("Answer: 180", False),
        ("Answer: 3.18", False),
        ("{filler} on page 18", False),
        ("How old is Jo? Answer: 18", False),
    ],
)
def test_whether_the_answer_is_there(after, answered, search, words):
    solution = "She sells 16-3-4 = <<16-3-4=9>>9 eggs each day, "
    solution += "and so earns 9*2 = <<9*2=18>>18 dollars.\n#### 18"
    item = {"question": words(20) + "?", "answer": solution}
    text = f"{item['question']}\n{after.format(solution=solution, filler=words(30))}"
    assert search([item], [text]).answers == [answered]


def test_a_choice_is_no_answer_until_it_is_picked(search, words):
    items = [
        {"question": words(20), "choices": [words(6) for _ in range(4)], "answer": 1}
        for _ in range(5)
    ]
    endings = ["", "Answer: C", "Answer: B", "The correct answer is (b).", items[4]["choices"][1]]
    texts = [
        "\n".join([i["question"], *i["choices"], e]) for i, e in zip(items, endings, strict=True)
    ]
    assert search(items, texts).answers == [False, False, True, True, True]


def test_the_published_rules_agree_with_their_definitions(search):
    chance = random.Random(3)
    pieces = ["a", "A", "a,", "b", "(b)", "É", "é", "--", "ΟΣ", "ος", "a’"]
    spaces = [" "] * 20 + ["\n", "\xa0", "\x1f", "\u2003", "  ", ""]

    def text(count):
        picked = chance.choices(pieces, [30, 9, 2, 30, 2, 1, 1, 2, 1, 1, 1], k=count)
        return "".join(piece + chance.choice(spaces) for piece in picked)

    def ngrams(text, size):
        words = text.split()
        return [tuple(words[at : at + size]) for at in range(len(words) - size + 1)]

    table = str.maketrans(string.ascii_uppercase, string.ascii_lowercase, string.punctuation)
    rules = {13: lambda text: text.translate(table), 8: str.lower}
    questions, texts = (
        [text(chance.randrange(30)) for _ in range(300)],
        [text(90) for _ in range(60)],
    )
    found = search([{"question": question} for question in questions], texts)
    for size, normal in rules.items():
        seen = {ngram for text in texts for ngram in ngrams(normal(text), size)}
        own = [ngrams(normal(question), size) for question in questions]
        shares = [sum(g in seen for g in grams) / len(grams) if grams else None for grams in own]
        assert [item[f"share_of_{size}_grams"] for item in found.items] == shares
        assert found.summary["rules"][f"any_{size}_words"] == sum(map(bool, shares)) > 30
        assert shares.count(0) > 10


def test_an_item_is_found_across_the_pieces_of_a_long_document(search, words):
    questions = [words(30) for _ in range(2)]
    text = ("lorem ipsum " * 90_000)[: 2**20 - 81] + " " + questions[0] + " dolor" * 200_000
    found = search([{"question": q} for q in questions], [words(9), text, questions[1]])
    assert [(d["document"], len(d["items"])) for d in found.documents] == [(1, 1), (2, 1)]
    assert [(i["overlap"], i["share_of_13_grams"]) for i in found.items] == [(1, 1)] * 2
