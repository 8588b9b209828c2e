"""How the runs of one series were made: their data, their learner and its training.

Each sentence is a template, in which {name} stands for that setting. A setting that no sentence
takes up is listed as it is stored, so that none is left out.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from rhm_simulations.learners.base import Method
from rhm_simulations.learners.methods.feedforward import LAZY_FROM
from rhm_simulations.learners.methods.modules import HEADS
from rhm_simulations.learners.networks.architecture import MOMENTUM
from rhm_simulations.learners.training import courses, schedule
from rhm_simulations.store.jobs import REVISION
from rhm_validation.provenance.series import Series

SYMBOLS = {
    "width": "H",
    "depth": "D",
    "learning_rate": "η",
    "output_scale": "α",
    "batch_size": "B",
    "weight_decay": "λ",
    "input_scale": "c",
    "ridge": "r",
    "label_noise": "q",
    "stop_loss": "e",
    "max_steps": "T",
    "test_size": "N",
}
"""What a setting is called where it differs between the series of one paragraph."""

_FEEDFORWARD = {
    "cnn": "a convolutional network of $L$ ReLU layers, whose filter size and stride are $s$",
    "lcn": "a locally connected network of $L$ ReLU layers, whose filter size and stride are $s$, "
    "with separate weights at each position",
    "shallow": "a network of one fully connected ReLU layer",
    "mlp": "a network of {depth} fully connected ReLU layers",
}
_OPTIMISERS = {
    "sgd": f"stochastic gradient descent with momentum {MOMENTUM}",
    "adam": "Adam",
    "adamw": "AdamW",
}
_STALL = (
    "A stall is a stretch of at least {} without a new lowest loss, once the loss has been below "
    "0.8 times that of a uniform guess."
)
_UNIT_TOKENS = "Tokens were centred one-hot vectors of norm 1."
_ASK = "[Describe it here.]"
_Parts = tuple[Iterable[str], Iterable[str]]
"""The sentences on a learner, and those on its training."""
_HALVING = f"was halved at each of the first {schedule.MOST_HALVINGS} stalls"


class Procedure(NamedTuple):
    """Templates. Series with equal procedures are described together."""

    data: str = ""
    learner: str = ""
    training: str = ""


class _Settings(dict[str, Any]):
    """Remembers which settings the wording depends on."""

    def __init__(self, series: Series) -> None:
        super().__init__(series.settings)
        self.read: set[str] = set()

    def take(self, name: str) -> Any:
        self.read.add(name)
        return self.get(name)


def procedure(series: Series) -> tuple[Procedure, dict[str, Any]]:
    """The templates, and the settings that they leave out."""
    settings, name = _Settings(series), series["learner"]
    if series.imported:
        overlap = " Their test inputs may include training inputs." * bool(series["may_overlap"])
        which = "The following runs" if name == "imported" else "Runs of the learner {learner}"
        imported = (
            f"{which} were made elsewhere, and imported from {{files}}. "
            "[Describe their data, network and training here.]"
        )
        return Procedure(learner=imported + overlap), dict(settings)
    if settings.take("custom"):
        found = _function(settings)
    elif series["revision"] != REVISION or name not in (*_FEEDFORWARD, *_OTHERS):
        found = Procedure(
            learner="Runs of the learner {learner} were made by another version of the code "
            "(revision {revision}). [Describe its data, network and training here.]"
        )
    else:
        parts = _feedforward(settings, series) if name in _FEEDFORWARD else _OTHERS[name](settings)
        found = Procedure(*map(" ".join, (_data(settings), *parts)))
    text = " ".join(found)
    return found, {
        k: x for k, x in settings.items() if k not in settings.read and f"{{{k}}}" not in text
    }


def _data(settings: _Settings) -> Iterator[str]:
    token, online, replace = (settings.take(x) for x in ("task", "online", "replace"))
    if token == "token":
        yield (
            "The task was to predict the last token from the others {language}, with an extra "
            "symbol in its place."
        )
    else:
        yield "The task was to predict the class."
    if online:
        yield (
            "Training was online: every batch was drawn afresh, and $P$ counts the inputs seen. "
            "The {test_size} test inputs were drawn independently, and so may have been seen."
        )
    elif replace:
        validation = ", {test_size} validation inputs" * (token == "token")
        yield (
            f"Each run drew $P$ training inputs{validation} and {{test_size}} test inputs "
            "independently, so a test input may also be a training input."
        )
    else:
        settings.take("test_size")
        yield (
            "Each run drew $P$ different training inputs, and was tested on {tested} other inputs."
        )
    if settings.take("label_noise"):
        yield (
            "A share {label_noise} of the training labels was replaced, each by one of the other "
            "labels at random."
        )
    if token == "token":
        yield (
            "The test loss is the grammar's exact optimum plus the mean Kullback-Leibler "
            "divergence from the exact posterior to the prediction, whose expectation is the "
            "cross-entropy."
        )


def _function(settings: _Settings) -> Procedure:
    code = " (code fingerprint {code})" * bool(settings.take("code"))
    learner = f"The learner was our own function {{learner}}{code}"
    if not settings.take("paired"):
        return Procedure(
            learner=f"{learner}, which drew its own data and returned a test error. {_ASK}"
        )
    data = (
        f"Each run drew $P$ training inputs and {Method.test_size:,} test inputs, drawn "
        "independently, so a test input may also be a training input."
        if settings.take("replace")
        else f"Each run drew $P$ different training inputs, and up to {Method.test_size:,} other "
        "inputs to test on."
    )
    return Procedure(data, f"{learner}, which classified them and returned its error. {_ASK}")


def _feedforward(settings: _Settings, series: Series) -> _Parts:
    return _layers(settings, series), _own_descent(settings)


def _layers(settings: _Settings, series: Series) -> Iterator[str]:
    yield (
        f"The learner was {_FEEDFORWARD[series['learner']]}. It had width {{width}}, no biases "
        "and a linear readout. Its weights started as standard normal variables. Each hidden "
        "layer's sum was divided by the square root of its fan-in, and the readout by $H$."
    )
    usual = math.isclose(settings.take("input_scale"), math.sqrt(series.model.levels[-1].v))
    yield f"Tokens were centred one-hot vectors of norm {'$√v$' if usual else '{input_scale}'}."
    if settings.take("output_scale"):
        yield (
            "The output was $α$ times the change of the network's function since initialisation, "
            "with {output_scale}."
        )


def _own_descent(settings: _Settings) -> Iterator[str]:
    rate = "{learning_rate} $H$"
    if settings.take("output_scale"):
        rate += (
            f" $/ G$, where $G = α$ max$(1, α/{LAZY_FROM})$ from $α = 1$ on, and below that $α$ to "
            "the power of 2 over the number of weight layers"
        )
    yield _optimisation(_OPTIMISERS["sgd"], settings)
    # Online runs and token prediction have their own schedules, whatever the protocol.
    yield from _course(settings, rate, settings.take("protocol"))
    if settings.take("weight_decay"):
        yield (
            "As weight decay, each step took from each weight a share of {weight_decay} times the "
            "ratio of the current to the initial learning rate."
        )
    yield "The settings were based on the software's {protocol} protocol."


def _module_descent(settings: _Settings) -> Iterator[str]:
    own = "our own optimiser {optimiser} (code fingerprint {optimiser_code})"
    optimiser = own if "optimiser_code" in settings else _OPTIMISERS[settings.take("optimiser")]
    decay = " (weight decay {weight_decay})" * bool(settings.take("weight_decay"))
    yield _optimisation(optimiser + decay, settings)
    rate = "{learning_rate}" if "learning_rate" in settings else "the optimiser's own value"
    yield from _course(settings, rate, "quick")


def _optimisation(optimiser: str, settings: _Settings) -> str:
    batches = (
        "batches of {batch_size} inputs"
        if settings.take("online")
        else "equal batches of at most {batch_size} inputs, reshuffled at each epoch"
    )
    usual = {"cpu": "", "torch": ", with PyTorch's automatic differentiation,"}
    device = usual.get(settings.take("device"), " on the device {device}")
    return f"Training{device} minimised the cross-entropy by {optimiser}, in {batches}."


def _course(settings: _Settings, rate: str, protocol: str) -> Iterator[str]:
    start = f"The learning rate started at {rate}, and"
    if settings.take("online"):
        yield f"{start} {_HALVING}."
        yield _STALL.format(f"{schedule.STALL_EPOCHS} blocks of {courses.BLOCK_STEPS} steps")
        yield "A run counted as converged if it reached $P$ inputs without diverging."
        return
    if settings.take("task") == "token":
        yield (
            f"{start} whenever the validation loss stopped falling, training went back to its "
            f"best weights and multiplied the rate by {courses.RATE_CUT}. A run had converged "
            f"when the loss stopped falling again after {courses.RATE_CUTS} such cuts, within "
            "{max_steps} steps. The weights with the lowest validation loss were tested."
        )
        return
    if protocol == "paper":
        epochs = schedule.ANNEALING_EPOCHS
        yield f"{start} fell to a tenth of that along a cosine over the first {epochs} epochs."
    else:
        yield f"{start} {_HALVING}."
    decays = bool(settings.take("weight_decay"))
    settled = f", or had stalled {schedule.MOST_HALVINGS + 1} times" * decays
    stall = [_STALL.format(f"{schedule.STALL_EPOCHS} epochs and {schedule.STALL_STEPS} steps")]
    yield from stall * (protocol != "paper")
    yield (
        "A run had converged when the mean training loss of an epoch was at most {stop_loss}"
        f"{settled}, within {{max_steps}} steps."
    )
    yield from stall * (protocol == "paper" and decays)


def _transformer(settings: _Settings) -> _Parts:
    learner = (
        "The learner was a pre-norm transformer of depth {depth} and width {width}, with learnt "
        f"token and position embeddings. Each block had {HEADS} heads of unmasked attention and a "
        "ReLU perceptron of width $4H$, and the output was read from the last position."
    )
    return [learner, _UNIT_TOKENS], _module_descent(settings)


def _network(settings: _Settings) -> _Parts:
    learner = (
        "The learner was our own PyTorch module, built by {network} (code fingerprint "
        f"{{network_code}}). {_ASK}"
    )
    return [learner, _UNIT_TOKENS], _module_descent(settings)


def _kernel(settings: _Settings) -> _Parts:
    learner = (
        "The learner was kernel ridge regression with the infinite-width neural tangent kernel of "
        f"{_FEEDFORWARD[settings.take('kernel') or 'cnn']}, on centred one-hot tokens and labels. "
        "The ridge was {ridge} times the kernel's diagonal, and the largest output gave the class."
    )
    return [learner], []


def _clustering(settings: _Settings) -> _Parts:
    counts = (
        "their distribution over the classes at the first position"
        if settings.take("positions") == "one"
        else "their joint distribution over positions and classes"
    )
    learner = (
        "The learner used no gradient. Level by level, it grouped the tuples of the training set "
        f"into as many clusters as there are symbols, by Ward's method on {counts}, and rewrote "
        "the inputs with the clusters as symbols. Each tuple of the top level took its most "
        "frequent label."
    )
    return [learner], []


_OTHERS = {
    "transformer": _transformer,
    "network": _network,
    "ntk": _kernel,
    "clustering": _clustering,
}
