"""Which of another program's recorded options are settings, and so tell series apart."""

import ast
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rhm_simulations.store.spec import RunSpec

_NO_SETTING = re.compile(
    "|".join(
        [
            r".*seed.*",
            # The model, which has its own fields, and sizes.
            r"dataset|mode|num_(features|classes|synonyms|layers|batches|data)|m|s|tuple_size",
            r"zipf|layer|replacement|input_size|(train|test|val)_size|ptr|pte",
            # When training gives up or stops, which the status reports.
            r"max_(epochs|iters)|loss_threshold|zero_loss_(threshold|epochs)",
            # Where it ran, what else was measured, and where that went.
            r"device|gpu|host(name)?|num_workers|verbose|bonus|checkpoints",
            r"stability|clustering_error|locality|(save|print|measure|wandb)(_.*)?|pickle|output",
            r"(.*_)?(dir|path|folder|file|filename)|(out|run|exp|job|file)_?(name|id|dir|file)?",
        ]
    )
)
_OBSERVATIONS = ("rules", "check_rules", "noise", "synonyms", "tree", "generate")
_SCHEDULE = ("scheduler_time", "warmup", "warmup_time", "decay_time")


def is_setting(name: str) -> bool:
    return not _NO_SETTING.fullmatch(name)


def setting_pairs(text: str) -> dict[str, str]:
    """The settings in "bias=1 arguments.widths=[4, 8]". Text that names none is a setting too."""
    lead, *parts = re.split(r"(?:^|[\s,;]+)(\w[\w.]*)=", text)
    pairs = dict(zip(parts[::2], parts[1::2], strict=True)) | ({"variant": lead} if lead else {})
    return {"label" if name == "name" else name: value for name, value in pairs.items()}


def setting_value(value: Any) -> Any:
    """A plain value that is the same whether it was stored as a number or as text."""
    if isinstance(value, str):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if len(value) < 1000 and re.match(r"[-+.\d\[({]|True$|False$|None$", value):
                return json.loads(json.dumps(ast.literal_eval(value), allow_nan=False))
        return value
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if isinstance(value, int | float) else setting_value(str(value))


def published_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """A published code's settings, the same for all the moments at which it saves its options."""
    settings = {
        str(name): setting_value(value)
        for name, value in config.items()
        if value is not None
        and is_setting(str(name))
        and not (name in _OBSERVATIONS and "bonus" in config)
        and name not in ("model", "net", "name", "task", "num_tokens")
    }
    if "num_synonyms" not in config:  # hierarchy-learning spreads its cosine over `epochs`
        if config.get("scheduler") != "cosineannealing":
            settings.pop("epochs", None)
        return settings
    if _rate_includes_width(config):
        settings["lr"] = float(f"{config['lr'] / config['width']:.12g}")
    if not config.get("scheduler"):
        settings = {name: value for name, value in settings.items() if name not in _SCHEDULE}
    elif "scheduler_time" in config and config["scheduler_time"] in (
        None,
        config.get("max_iters", config.get("max_epochs")),
    ):
        settings["scheduler_time"] = f"{config.get('max_epochs')}_epochs"
    return settings | ({"online": True} if config.get("max_epochs") == 1 else {})


def _rate_includes_width(config: Mapping[str, Any]) -> bool:
    """random-hierarchy-model multiplies `lr` in place, after it adds `max_iters` to its options."""
    scaled = config.get("model") in ("fcn", "hcnn", "hlcn") and config.get("depth") != 0
    return bool(scaled and "max_iters" in config and config.get("lr") and config.get("width"))


def with_nominal_batches(specs: list[RunSpec], stored: Iterable[RunSpec]) -> list[RunSpec]:
    """Undo the cutting of a batch size down to P, which would split a series at its small sizes.

    Such a run takes the one larger batch size that its series has, and otherwise "full".
    """

    def family(spec: RunSpec) -> str:
        settings = sorted(x for x in spec.settings.items() if x[0] != "batch_size")
        return repr((spec.model, spec.origin, spec.learner, settings, spec.may_overlap))

    def is_cut(spec: RunSpec) -> bool:
        whole = spec.P // 2 if spec.settings.get("scale_batch_size") else spec.P
        return bool(spec.settings.get("batch_size") == whole)

    nominal = defaultdict(set)
    for spec in (*specs, *stored):
        if isinstance(spec.settings.get("batch_size"), int) and not is_cut(spec):
            nominal[family(spec)].add(spec.settings["batch_size"])

    def restored(spec: RunSpec) -> RunSpec:
        sizes = nominal[family(spec)]
        if spec.settings["batch_size"] in sizes:
            return spec
        larger = [size for size in sizes if size >= spec.P]
        size = larger[0] if len(larger) == 1 else "full"
        return replace(spec, settings={**spec.settings, "batch_size": size})

    return [restored(spec) if is_cut(spec) else spec for spec in specs]
