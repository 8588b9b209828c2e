import itertools
import math

import numpy as np
import pytest

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.estimation.symbols import Cells
from rhm_simulations.estimation.unbiased import estimate_signal

GRAMMAR = rhm.Grammar.random(rhm.Model(v=6, m=3, L=3), 2)
DNA = "label,sequence\n" + "cat,ACGT\ndog,TTGA\ncat,ACGA\ndog,TCGA\n" * 10


def test_the_estimate_is_exactly_unbiased_for_unequal_classes():
    joint = np.array([[0.5, 0.1], [0.25, 0.15]])
    mean = 0
    for chosen in itertools.product(range(4), repeat=5):
        patches, labels = np.divmod(chosen, 2)
        signal, _ = estimate_signal(Cells.of(patches[None], 2, labels, 2))
        mean += joint[patches, labels].prod() * signal.value
    assert mean == pytest.approx(((joint - np.outer(joint.sum(1), joint.sum(0))) ** 2).sum())


def test_the_jackknife_leaves_out_each_row():
    tokens, labels = np.random.default_rng(0).integers(3, size=(2, 12))
    whole, shifts = estimate_signal(Cells.of(tokens[None], 3, labels, 3))
    for row in range(12):
        less, _ = estimate_signal(
            Cells.of(np.delete(tokens, row)[None], 3, np.delete(labels, row), 3)
        )
        assert shifts[row] == pytest.approx(less.value - whole.value, abs=1e-14)


def test_intervals_cover_and_shuffled_labels_show_no_signal():
    p_star, rng = rhm.p_star(GRAMMAR), np.random.default_rng(0)
    samples = [sim.sample(GRAMMAR, round(3 * p_star), seed) for seed in range(150)]
    real = [sim.estimate(x.tokens, x.labels) for x in samples]
    shuffled = [sim.estimate(x.tokens, rng.permutation(x.labels)) for x in samples]
    signals = [x.signal for x in real]
    assert abs(np.mean(signals) - rhm.signal(GRAMMAR)) < 4 * np.std(signals) / math.sqrt(150)
    assert np.mean([x.low < p_star < x.high for x in real]) >= 0.9
    assert np.median([x.high / x.low for x in real]) < 1.6
    assert np.mean([x.p_star is not None for x in shuffled]) <= 0.05
    assert all(
        x.high is None and x.low > p_star and not x.synonyms for x in shuffled if x.p_star is None
    )


def test_synonyms_are_recovered():
    data = sim.sample(GRAMMAR, 20_000)
    truth = {frozenset(map(tuple, rules)) for rules in GRAMMAR.rules[-1].tolist()}
    assert set(map(frozenset, sim.estimate(data.tokens, data.labels).synonyms)) == truth


def test_the_answer_does_not_depend_on_how_symbols_are_written():
    data = sim.sample(GRAMMAR, 1000)
    letters, plain = np.array(list("abcdef")), sim.estimate(data.tokens, data.labels)
    for tokens in (
        letters[data.tokens],
        ["".join(row) for row in letters[data.tokens]],
        data.tokens * 10**8 - 7,
        (data.tokens * 50 - 128).astype(np.int8),
        data.tokens.astype(float),
        sim.one_hot(data.tokens, 6),
        sim.one_hot(data.tokens, 6, centred=False).transpose(0, 2, 1),
    ):
        assert sim.estimate(tokens, letters[data.labels]).p_star == pytest.approx(plain.p_star)


def test_patches_with_a_huge_number_of_possible_values():
    rng = np.random.default_rng(0)
    words, chosen = rng.integers(1000, size=(4, 30)), rng.integers(4, size=400)
    found = sim.estimate(words[chosen], chosen // 2, patch_size=30)
    assert found.signal == pytest.approx(
        sim.estimate(chosen[:, None], chosen // 2, patch_size=1).signal
    )
    assert sorted(map(sorted, found.synonyms)) == sorted(
        sorted(map(tuple, x)) for x in words.reshape(2, 2, 30).tolist()
    )
    never_twice = sim.estimate(rng.integers(1000, size=(400, 30)), chosen, patch_size=30)
    assert never_twice.p_star is None and 400 < never_twice.low < math.inf


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffExport of 3 May\r\n\r\n"
        + DNA.replace(",", " ; ").replace("label", "Label").replace("\n", "\r\n\r\n"),
        DNA.replace(",", "\t").replace("cat", "CAT", 3).replace("ACGT", "acgt", 2),
        "id,a,b,c,d,label\n"
        + "".join(f"{k},{','.join(x[4:])},{x[:3]}\n" for k, x in enumerate(DNA.split()[1:])),
        "label,tokens\n" + "".join(f'{x[:3]},"{list(x[4:])}"\n' for x in DNA.split()[1:]),
        DNA.replace("A", "1 ").replace("C", "2 ").replace("G", "3 ").replace("T", "10 "),
    ],
)
@pytest.mark.filterwarnings("ignore:Symbols such as")
def test_sequence_files_as_people_save_them(tmp_path, text):
    (tmp_path / "clean.csv").write_text(DNA)
    (tmp_path / "saved.csv").write_text(text, newline="")
    clean, saved = (
        sim.estimate(*sim.read_sequences(tmp_path / x)) for x in ("clean.csv", "saved.csv")
    )
    assert (saved.rows, saved.n_classes) == (40, 2)
    assert saved.signal == pytest.approx(clean.signal)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DNA + "cat,ACG\n", "line 42: the sequence has 3 symbols"),
        (DNA + "cat,ACGT,A\n", "line 42: the row has 3 cells"),
        (DNA + ",ACGT\n", "line 42: in the column 'label', a cell is missing"),
        ("a,b,label\n1,2,x\n1,,y\n", "line 3: in the column 'b', a cell is missing"),
        ("a,b,label\n1,2,x\n0.37,1,y\n", "line 3.*Quantise"),
        (DNA.replace("label", "kind"), "--label"),
        ("name,a,label\n" + "".join(f"n{k},1,x\n" for k in range(200)), "--ignore 'name'"),
        ("", "empty"),
    ],
    ids=lambda text: text[-20:],
)
def test_bad_sequence_files_are_refused_with_the_line(tmp_path, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(rhm.InputError, match=message):
        sim.read_sequences(tmp_path / "bad.csv")


def test_oversized_and_pickled_files_are_refused(tmp_path):
    with (tmp_path / "big.csv").open("wb") as sparse:
        sparse.truncate(201 * 10**6)
    np.savez(tmp_path / "objects.npz", tokens=np.array([{}, {}]), labels=[0, 1])
    for name, message in (("big.csv", "limit.*200 MB"), ("objects.npz", "not of Python objects")):
        with pytest.raises(rhm.InputError, match=message):
            sim.read_sequences(tmp_path / name)


def test_likely_slips_are_pointed_out(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,label\n" + "1,2.0E+00,x\n2,1,y\n" * 9 + "about 1,2,xx\n")
    with pytest.warns(UserWarning, match="line 20.*'about 1' stands among numbers"):
        tokens, labels = sim.read_sequences(tmp_path / "t.csv")
    assert set(tokens.ravel()) == {"1", "2", "about 1"}
    with pytest.warns(UserWarning, match="'xx' has only one row"):
        sim.estimate(tokens, labels)


def test_a_whole_sample_in_place_of_its_tokens_is_refused():
    data = sim.sample(rhm.Grammar.random(rhm.Model(v=4, m=2, L=2)), 20)
    with pytest.raises(rhm.InputError, match=r"Give \(rows, positions\)"):
        sim.estimate(data, data.labels)
