import argparse
import json
import random
from pathlib import Path

import numpy as np
import pytest
import tokenizers

from memindex.text import load_tokenizer

RUSSIAN = (
    "Когда поезд остановился у маленькой станции, никто из пассажиров не вышел на платформу. "
    "За окном темнел лес, и только далеко за рекой горели окна деревни. Проводник принёс чай, "
    "рассказал, что впереди чинят мост, и посоветовал всем ложиться спать. Утром оказалось, "
    "что состав давно идёт по степи, а вчерашний разговор почти забыт. Старик у окна читал "
    "газету, девочка считала столбы, её мать искала билеты в тяжёлой дорожной сумке."
)
CHINESE = (
    "火车停在一个小站的时候，没有一位乘客下车。窗外是黑暗的森林，只有河对岸的村庄还亮着灯。"
    "列车员送来热茶，说前面正在修桥，建议大家早点休息。第二天早上，列车已经行驶在草原上了。"
    "靠窗的老人在看报纸，小女孩数着电线杆，她的母亲在沉重的旅行包里寻找车票和身份证件。"
)


@pytest.fixture(params=["prose", "code"])
def text(request, prose):
    return prose[:40_000] if request.param == "prose" else Path(argparse.__file__).read_text()


@pytest.mark.parametrize("fold", [False, True])
def test_own_ids_bear_a_tokenizer_out(name, tokenizer, text, fold):
    tokenizer = load_tokenizer(tokenizer, fold=fold)
    # That one adds spaces each time it encodes, so no ids can speak for or against it.
    assert tokenizer.reproduces([tokenizer.encode(text)]) is (None if name == "refused" else True)


@pytest.mark.parametrize("name", ["pythia", "smollm2", "xlmr", "bert", "sentencepiece"])
def test_ids_of_another_tokenizer_do_not(tokenizer, gpt2, text):
    assert tokenizer.reproduces([gpt2.encode(text)]) is False
    assert gpt2.reproduces([tokenizer.encode(text)]) is False


@pytest.mark.parametrize("name", ["gpt2", "pythia", "smollm2", "sentencepiece"])
def test_other_scripts(name, tokenizer, gpt2):
    runs = [tokenizer.encode(RUSSIAN), tokenizer.encode(CHINESE)]
    assert tokenizer.reproduces(runs) is True
    assert (gpt2.reproduces(runs) is True) == (name == "gpt2")


def test_separators_padding_and_some_odd_spellings_are_tolerated(gpt2, prose):
    rng = random.Random(1)
    cuts = sorted(rng.sample(range(30_000), 60))
    pieces = map(prose.__getitem__, map(slice, cuts, cuts[1:]))
    ids = np.concatenate(list(map(gpt2.encode, pieces))).tolist()
    rows = [[*ids[at : at + 20], 50_256, *[50_300] * 9] for at in range(0, len(ids), 20)]
    assert gpt2.reproduces(rows) is True
    assert gpt2.reproduces([np.concatenate(rows).astype(np.uint16)]) is True


@pytest.mark.parametrize("dropout", [0.1, 0.3, 1.0])
def test_ids_that_are_spelled_oddly_throughout(gpt2, gpt2_definition, text, dropout):
    gpt2_definition["model"]["dropout"] = dropout
    ids = tokenizers.Tokenizer.from_str(json.dumps(gpt2_definition)).encode(text[:40_000]).ids
    assert gpt2.reproduces([ids]) is True
    assert load_tokenizer("EleutherAI/pythia-70m").reproduces([ids]) is False


def test_too_little_evidence(gpt2):
    for runs in [], [[]], [[15496, 995]], [[262] * 10_000], [[50_256] * 500], [[1, 2, 3] * 900]:
        assert gpt2.reproduces(runs) is None


def test_many_ids_past_the_vocabulary(gpt2):
    assert gpt2.reproduces([range(60_000, 60_010)]) is False


def test_bytes(gpt2, prose):
    utf8, text = load_tokenizer("bytes"), prose[:3000] + RUSSIAN + CHINESE
    assert utf8.reproduces([utf8.encode(text)]) is True
    assert utf8.reproduces([utf8.encode("short")]) is None
    assert utf8.reproduces([gpt2.encode(text)]) is False
    assert gpt2.reproduces([utf8.encode(text)]) is False
    # The ids of a vocabulary of characters, such as nanoGPT's.
    assert utf8.reproduces([np.unique(list(prose[:3000]), return_inverse=True)[1]]) is not True
    assert utf8.reproduces([np.unique(list(prose[:900].lower()), return_inverse=True)[1]]) is False
    assert utf8.reproduces([list(random.Random(0).randbytes(3000))]) is None
