"""The classifier, on the real embedding model."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from analysts.documents.embeddings import embed
from router.examples import Candidate, Classifier
from threads.errors import InputError

BILLING = Candidate(
    "billing",
    "Invoices, charges and refunds.",
    (
        "I was charged twice this month",
        "Please refund my last payment",
        "Where can I download my invoice?",
        "Why did the price of my plan go up?",
    ),
)
ACCESS = Candidate(
    "access",
    "Passwords and signing in.",
    (
        "I forgot my password",
        "My account is locked after too many attempts",
        "The sign-in code never arrives",
        "How do I change my login email?",
    ),
)
DELIVERY = Candidate(
    "delivery",
    "Parcels and shipping.",
    (
        "My parcel has not arrived",
        "Can I track my package?",
        "The courier left the box at the wrong house",
        "How long does shipping take?",
    ),
)
DESK = (BILLING, ACCESS, DELIVERY)
REFUND = "You charged me twice, I want a refund"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROUTEDESK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def best(ranking):
    return ranking.scores[0][0]


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (REFUND, "billing"),
        ("I can't log in, my password is rejected", "access"),
        ("Where is my package? It is a week late", "delivery"),
    ],
)
def test_a_clear_text_is_routed_confidently(text, name):
    ranking = Classifier.fit(DESK).choose(text)
    assert (best(ranking), ranking.confident, ranking.fits) == (name, True, True)


def test_a_text_from_another_domain_fits_nobody():
    ranking = Classifier.fit(DESK).choose("Volcanoes form where the plates of the earth meet")
    assert not ranking.fits
    assert not ranking.confident


@pytest.mark.parametrize("text", ["Ich habe mein Kennwort vergessen", "荷物がまだ届きません", ""])
def test_a_text_that_the_model_cannot_read_is_unsure_but_not_turned_away(text):
    ranking = Classifier.fit(DESK).choose(text)
    assert ranking.fits
    assert not ranking.confident


def test_examples_in_another_language_route_that_language():
    classifier = Classifier.fit(
        [
            Candidate("счета", "Оплата", ("Верните деньги", "Деньги списали дважды", "Где счёт?")),
            Candidate("вход", "Вход", ("Забыл пароль", "Пароль не подходит", "Не могу войти")),
        ]
    )
    assert best(classifier.choose("Как сменить пароль?")) == "вход"
    assert best(classifier.choose("Когда вернут деньги?")) == "счета"
    assert classifier.choose("Volcanoes form where the plates of the earth meet").fits


def test_descriptions_alone_rank_but_turn_nothing_away():
    classifier = Classifier.fit([Candidate(each.name, each.description, ()) for each in DESK])
    assert best(classifier.choose(REFUND)) == "billing"
    unrelated = classifier.choose("Volcanoes form where the plates of the earth meet")
    assert unrelated.fits
    assert not unrelated.confident


@pytest.mark.parametrize("count", [0, 1])
def test_a_barely_known_candidate_is_not_confidently_passed_over(count):
    thin = Candidate("access", ACCESS.description, ACCESS.examples[:count])
    classifier = Classifier.fit([BILLING, thin, DELIVERY])
    for text in ACCESS.examples[1:]:
        ranking = classifier.choose(text)
        assert best(ranking) == "access" or not ranking.confident


def test_a_lone_candidate_is_confident_only_of_texts_like_its_own():
    classifier = Classifier.fit([BILLING])
    assert classifier.choose(REFUND).scores == (("billing", 1.0),)
    assert classifier.choose(REFUND).confident
    assert not classifier.choose("Volcanoes form where the plates of the earth meet").confident


def test_twin_candidates_share_the_probability():
    twin = Candidate("twin", BILLING.description, BILLING.examples)
    ranking = Classifier.fit([BILLING, twin, ACCESS]).choose(REFUND)
    scores = dict(ranking.scores)
    assert scores["billing"] == pytest.approx(scores["twin"], abs=1e-3)
    assert not ranking.confident


def test_repeated_and_blank_examples_change_nothing():
    padded = Candidate("billing", BILLING.description, (*BILLING.examples * 5, "", " \n"))
    ranking = Classifier.fit([padded, ACCESS, DELIVERY]).choose(REFUND)
    assert ranking == Classifier.fit(DESK).choose(REFUND)


def test_no_candidates_is_refused():
    with pytest.raises(InputError, match="at least one"):
        Classifier.fit([])


def test_a_huge_text_is_judged_on_more_than_its_opening():
    text = "I forgot my password. " * 200 + "The courier lost my parcel in shipping.\n" * 500_000
    assert best(Classifier.fit(DESK).choose(text)) == "delivery"


def test_line_ends_and_odd_spaces_change_nothing():
    classifier = Classifier.fit(DESK)
    clean = "Hello,\n\nmy parcel is late.\nPlease help"
    pasted = "\ufeff" + clean.replace("\n", " \r\n").replace(" ", "\u00a0") + "\r\n"
    assert classifier.choose(pasted) == classifier.choose(clean)


def test_shape_decides_where_the_subjects_are_the_same():
    foods = ["rice", "lentils", "onions", "apples", "flour", "butter", "salmon"]
    lists = [f"{a}\n{b}\nsalt\nmilk\neggs" for a, b in pairwise(foods)]
    lines = [text.replace("\n", " ") for text in lists]
    classifier = Classifier.fit(
        [Candidate("list", "Food", tuple(lists)), Candidate("line", "Food", tuple(lines))]
    )
    assert best(classifier.choose("beans\ncheese\nbread\noil")) == "list"
    assert best(classifier.choose("beans cheese bread oil")) == "line"


@settings(
    derandomize=True,
    max_examples=40,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    examples=st.lists(st.lists(st.text(max_size=20), max_size=3), min_size=1, max_size=3),
    text=st.text(st.characters(), max_size=60),
)
def test_any_texts_give_ordered_probabilities_for_every_candidate(examples, text):
    candidates = [Candidate(str(index), "", tuple(each)) for index, each in enumerate(examples)]
    ranking = Classifier.fit(candidates).choose(text)
    names, probabilities = zip(*ranking.scores, strict=True)
    assert sorted(names) == [each.name for each in candidates]
    assert list(probabilities) == sorted(probabilities, reverse=True)
    assert sum(probabilities) == pytest.approx(1)
    assert ranking.fits or not ranking.confident


def test_threads_share_a_classifier():
    classifier = Classifier.fit(DESK)
    texts = [text for each in DESK for text in each.examples]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(classifier.choose, texts)) == list(map(classifier.choose, texts))


def test_the_same_content_is_fitted_once_and_new_content_again(cache):
    first = Classifier.fit(DESK).choose(REFUND)
    [stored] = cache.rglob("*.npz")
    written = stored.stat()
    assert Classifier.fit(DESK).choose(REFUND) == first
    assert (stored.stat().st_ino, stored.stat().st_mtime_ns) == (
        written.st_ino,
        written.st_mtime_ns,
    )
    Classifier.fit([BILLING, ACCESS, Candidate("delivery", "Parcels and shipping.", ("Late",))])
    assert len(list(cache.rglob("*.npz"))) == 2


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:5000], lambda data: data[:900] + bytes(99) + data[999:]],
)
def test_a_damaged_cache_is_fitted_again(cache, damage):
    first = Classifier.fit(DESK).choose(REFUND)
    [stored] = cache.rglob("*.npz")
    damaged = damage(stored.read_bytes())
    stored.write_bytes(damaged)
    assert Classifier.fit(DESK).choose(REFUND) == first
    assert stored.read_bytes() != damaged


def test_an_unwritable_cache_is_no_failure(cache):
    cache.write_text("a file where the folder should be")
    assert best(Classifier.fit(DESK).choose(REFUND)) == "billing"


def test_embeddings_are_unit_vectors_that_ignore_their_neighbours():
    vectors = embed(["a cat", "a kitten " * 999, "", "\ud800"])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert (vectors[0] == embed(["a cat"])[0]).all()
    assert embed([]).shape == (0, vectors.shape[1])


def test_a_model_that_cannot_be_downloaded_is_an_input_error(tmp_path):
    code = "from analysts.documents.embeddings import embed; embed(['a'])"
    done = python(code, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    last = done.stderr.splitlines()[-1]
    assert "InputError" in last
    assert "unset HF_HUB_OFFLINE" in last


def test_without_the_extra_the_modules_import_and_fitting_names_the_cure():
    done = python(
        "import sys; sys.modules.update(numpy=None, onnxruntime=None, tokenizers=None)\n"
        "from analysts.documents.embeddings import available\n"
        "from router.examples import Candidate, Classifier\n"
        "print(available())\n"
        "Classifier.fit([Candidate('a', 'b', ())])"
    )
    assert done.stdout == "False\n"
    assert "needs the `examples` extra" in done.stderr
