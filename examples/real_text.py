# %% [markdown]
# # Does a network that learns real text become stable to synonyms?
#
# The theory predicts that it does. This example trains a small network on film reviews, swaps
# words for their synonyms, and compares the network's response with that to other words.
#
# It needs two of NLTK's data packages, in the folder that the variable `NLTK_DATA` names:
#
#     python -m nltk.downloader -d ~/nltk_data sentence_polarity wordnet
#     NLTK_DATA=~/nltk_data python examples/real_text.py
#
# The sentences are Bo Pang and Lillian Lee's sentence polarity dataset v1.0 (Proceedings of the
# ACL, 2005; CC BY 4.0). The synonyms come from WordNet 3.0, © 2006 Princeton University.
# docs/figures.md gives the method, and says what the result does and does not show.

# %%
import os
import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import rhm_simulations as sim
import rhm_validation as validation

# These three short modules are the experiment itself. They are not public interface, so copy
# what you want to build on.
from rhm_validation.text.corpus import read_corpus
from rhm_validation.text.network import BagOfWords, error_rate, fit
from rhm_validation.text.swaps import draw_swaps

NLTK_DATA = os.environ.get("NLTK_DATA") or sys.exit("Set NLTK_DATA to NLTK's data folder.")
SIZES = (100, 300, 1000, 3000, 9000)
SEEDS = 4  # the gallery's figure has 20
OUT = Path("results/real_text")

# %% [markdown]
# ## Swapping words
#
# In each held-out sentence, one word gives way to a synonym, and to a control: a word of the same
# part of speech and like frequency that is no synonym.

# %%
corpus, rng = read_corpus(NLTK_DATA), np.random.default_rng(0)
train, test = np.split(rng.permutation(len(corpus.labels)), [max(SIZES)])
swaps = draw_swaps(corpus, test, rng)
sentences: dict[str, Any] = {
    "inputs": swaps.sentences,
    "swapped": swaps.using(swaps.synonym),
    "controls": swaps.using(swaps.control),
}
for name, rows in sentences.items():
    print(f"{name:>8}: {corpus.text(rows[0])}")

# %% [markdown]
# ## One network, before and after training
#
# A sensitivity of 1 means that a synonym changes the layer as much as a control does. Any module
# from rows of tokens to one logit each can take this network's place. The errors here treat the
# swaps as independent, which is too hopeful, since they share words.

# %%
network = BagOfWords(len(corpus.words), seed=0)
print(sim.swap_sensitivity(network, ["hidden", "readout"], **sentences))

converged = fit(network, corpus.tokens[train], corpus.labels[train], rng)
error = error_rate(network, corpus.tokens[test], corpus.labels[test])
print(f"Trained on {len(train):,} sentences. Converged: {converged}. Test error: {error:.3f}.")
print(sim.swap_sensitivity(network, ["hidden", "readout"], **sentences))

# %% [markdown]
# ## Several sizes and seeds, with shuffled labels as the control
#
# This takes about a minute, and a second run reuses its results. Its errors cover the choice of
# seeds and of words.

# %%
found = validation.check(
    "real_text", nltk_data=NLTK_DATA, sizes=SIZES, seeds=SEEDS, out=OUT, workers=0, progress=True
)
print(found.table.to_string(index=False, float_format="%.3f"))
with validation.paper_style():
    found.plot()
    plt.savefig(OUT / "real_text.png", dpi=200)
print(f"The figure is in {OUT / 'real_text.png'}.")
