"""How the runs of one series were made, in the words of their task and their learner."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from rhm_simulations.learners.base import Method
from rhm_simulations.learners.registry import METHODS
from rhm_simulations.store.jobs import REVISION
from rhm_simulations.tasks.base import Task
from rhm_simulations.tasks.registry import task_named
from rhm_simulations.wording import ASK, Stored
from rhm_theory.sizes import Sizes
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


class Procedure(NamedTuple):
    """Templates. Series with equal procedures are described together."""

    data: str = ""
    learner: str = ""
    training: str = ""


def procedure(series: Series) -> tuple[Procedure, dict[str, Any]]:
    """The templates, and the settings that they leave out."""
    settings, name = Stored(series.settings), series["learner"]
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
    elif series["revision"] != REVISION or name not in METHODS:
        found = Procedure(
            learner="Runs of the learner {learner} were made by another version of the code "
            "(revision {revision}). [Describe its data, network and training here.]"
        )
    else:
        method, task = METHODS[name], task_named(settings.take("task"))
        validates, settings.per_position = task.validates(series.model), task.per_position
        found = Procedure(
            " ".join(_data(settings, task, series.model)),
            " ".join(method.describe(settings, series.model)),
            " ".join(method.describe_training(settings, validates)),
        )
    text = " ".join(found)
    return found, {
        k: x for k, x in settings.items() if k not in settings.read and f"{{{k}}}" not in text
    }


def _data(settings: Stored, task: Task, model: Sizes) -> Iterator[str]:
    online, replace = settings.take("online"), settings.take("replace")
    yield task.describe()
    if online:
        yield (
            "Training was online: every batch was drawn afresh, and $P$ counts the inputs seen. "
            "The {test_size} test inputs were drawn independently, and so may have been seen."
        )
    elif replace:
        validation = ", {test_size} validation inputs" * task.validates(model)
        yield (
            f"Each run drew $P$ training inputs{validation} and {{test_size}} test inputs "
            "independently, so a test input may also be a training input."
        )
    else:
        settings.take("test_size")
        yield ("Each had $P$ distinct training inputs and {tested} other test inputs.")
    if settings.take("label_noise"):
        yield (
            "A share {label_noise} of the training labels was replaced, each by one of the other "
            "labels at random."
        )
    yield from filter(None, [task.describe_score(model)])


def _function(settings: Stored) -> Procedure:
    code = " (code fingerprint {code})" * bool(settings.take("code"))
    learner = f"The learner was our own function {{learner}}{code}"
    if not settings.take("paired"):
        return Procedure(
            learner=f"{learner}, which drew its own data and returned a test error. {ASK}"
        )
    data = (
        f"Each run drew $P$ training inputs and {Method.test_size:,} test inputs, drawn "
        "independently, so a test input may also be a training input."
        if settings.take("replace")
        else f"Each run drew $P$ different training inputs, and up to {Method.test_size:,} other "
        "inputs to test on."
    )
    return Procedure(data, f"{learner}, which classified them and returned its error. {ASK}")
