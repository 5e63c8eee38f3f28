import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from longhold.adapters.text import keywords as module
from longhold.adapters.text.keywords import MAX_TERM_BYTES, keywords, query_keywords


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("She was running", "runs"),
        ("I bought it for the children", "buy child"),
        ("Café Zoë in Łódź, Straße", "cafe zoe lodz STRASSE"),
        ("cafe\u0301", "café"),
        ("Dana\u2019s dog", "dana's"),
        ("ΟΔΌΣ Ёлка", "οδος елка"),
        ("\uff21\uff22\uff23", "abc"),
        ("كِتَاب", "كتاب"),
        ("明天下午在图书馆开会", "图书馆"),
        ("我的猫很可爱", "猫"),
        ("我用Python写代码", "python"),
        ("東京のホテルを予約した", "ホテル"),
        ("도서관에서 만나요", "도서관"),
        ("ฉันไปห้องสมุดพรุ่งนี้", "ห้องสมุด"),
        ("ねこ", "ね"),
        ("यह किताब है।", "किताब"),
        ("failed with ERR_4021.", "err_4021"),
        ("failed with ERR_4021.", "ERR-4021"),
        ("call parse_config()", "parseConfig"),
        ("call parseConfig()", "parsing config"),
        ("an HTTPServer in JavaScript", "http server javascript"),
        ("To be, or not to be: that is the question", "to be or not to be"),
        ("the log", '"log": -(*\\'),
    ],
)
def test_a_text_has_every_term_of_its_query(text, query):
    terms = query_keywords(query)
    assert terms and set(terms) <= set(keywords(text))


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("काम", "कम"),
        ("がき", "かき"),
        ("C", "C++"),
        ("C++", "C#"),
        ("don't", "Don"),
        ("x" * 99 + "a", "x" * 100),
    ],
)
def test_different_words_stay_apart(text, query):
    assert set(query_keywords(query)).isdisjoint(keywords(text))


def test_an_identifier_is_whole_and_in_parts():
    assert keywords("ERR_4021") == [b"err4021", b"err", b"4021"]


def test_a_text_keeps_repeats_and_a_query_drops_them_with_stop_words():
    assert keywords("the cat, the cats") == [b"the", b"cat", b"the", b"cat"]
    assert query_keywords("Where is the cat? Did I feed the cats?") == [b"cat", b"feed"]


def test_a_name_is_not_a_stop_word():
    assert query_keywords("Will we see Will in the US?") == [b"see", b"will", b"us"]


@pytest.mark.parametrize("seed", range(10))
def test_any_text_gives_bounded_terms_and_finds_itself(seed):
    rng = random.Random(seed)
    for _ in range(200):
        top = rng.choice([0x80, 0x250, 0x1800, 0x10000, 0x110000])
        text = "".join(chr(rng.randrange(top)) * rng.choice([1, 1, 1, 70]) for _ in range(rng.randrange(30)))
        terms, asked = keywords(text), query_keywords(text)
        assert all(term.decode() and len(term) <= MAX_TERM_BYTES for term in terms)
        assert set(asked) <= set(terms) and len(set(asked)) == len(asked) and bool(asked) == bool(terms)


def test_threads_share_a_bounded_cache(monkeypatch):
    texts = [f"walking{i} connected_rooms{i}" for i in range(2000)]
    expected = [keywords(text) for text in texts]
    monkeypatch.setattr(module, "_CACHED_CHUNKS", 50)
    module._chunk_terms.clear()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(keywords, texts)) == expected
    assert len(module._chunk_terms) < 60


def test_typography_adds_no_terms_to_english():
    assert keywords("\u201cIt\u2019s done\u201d \u2014 mostly\u2026 \u2502 \u2022") == keywords(
        "It's done mostly"
    )


def test_a_query_keeps_an_english_word_with_an_apostrophe():
    assert query_keywords("O'Brien D'Angelo o'clock") == [b"o", b"brien", b"d", b"angelo", b"clock"]


@pytest.mark.parametrize(
    "block", [0x370, 0x400, 0x530, 0x590, 0x600, 0x900, 0x980, 0xB80, 0xF00, 0x1200, 0x1F1C0, 0x1F3C0]
)
def test_any_word_of_a_script_has_terms_that_find_it(block):
    rng = random.Random(block)
    alphabet = [*map(chr, range(block, block + 0x70)), *"l'a1\u200d\ufe0f"]
    for _ in range(300):
        text = "".join(rng.choices(alphabet, k=rng.randint(1, 8)))
        terms, asked = keywords(text), query_keywords(text)
        assert all(terms) and set(asked) <= set(terms) and bool(asked) == bool(terms)
