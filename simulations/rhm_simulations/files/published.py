"""The result files of the two published codes."""

import argparse
import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rhm_simulations.files import endings
from rhm_simulations.files.floors import floors_of
from rhm_simulations.files.foreign import MODES, ForeignRun, Told, with_sparsity, zipf_law
from rhm_simulations.files.settings import published_settings
from rhm_simulations.files.unpickling import read_objects
from rhm_simulations.store.spec import RunSpec
from rhm_simulations.store.tables import sparsity_in
from rhm_simulations.tasks.base import Task
from rhm_simulations.tasks.registry import CLASS
from rhm_theory.feasibility import p_max_capped
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.model import Model
from rhm_theory.support.inputs import InputError, whole_number

_CHECKPOINT = re.compile(r"(.*)_(config|t(\d+))(\.\w+)?")


def checkpoint_families(folder: Path) -> dict[Path, list[Path]]:
    """For each checkpoint in `folder`, its run's files: the configuration first, then by step.

    That is NAME_config.pt and NAME_t<step>.pt or, in the older code, NAME_t0 and NAME_t<step>.
    """
    runs = defaultdict(list)
    for file in folder.iterdir():
        if found := _CHECKPOINT.fullmatch(file.name):
            runs[found[1], found[4]].append((int(found[3] or -1), file))
    ordered = (sorted(steps) for steps in runs.values())
    families = ([file for _, file in steps] for steps in ordered if steps[0][0] <= 0)
    return {file: family for family in families for file in family}


def is_checkpoint(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("state"), dict)


@dataclass(frozen=True)
class PublishedFile:
    config: Mapping[str, Any]
    output: Mapping[str, Any]
    pickled: bool
    """Whether it has the two-pickle layout, as opposed to one dict."""
    checkpoints: tuple[Path, ...] = ()

    @classmethod
    def read(cls, path: Path, family: list[Path] | None) -> "PublishedFile":
        """A file, or the run that it is a checkpoint of, if its `family` holds checkpoints."""
        if family:
            last = [read_objects(file)[-1] for file in family[-2:]]
            if is_checkpoint(last[-1]):
                head = cls._of(read_objects(family[0]))
                states = [content["state"] for content in last if is_checkpoint(content)]
                output = {**head.output, "dynamics": states}
                return cls(head.config, output, head.pickled, tuple(family))
        return cls._of(read_objects(path))

    @classmethod
    def _of(cls, objects: list[Any]) -> "PublishedFile":
        first = objects[0]
        if (config := options_in(first)) is not None:
            output = objects[1] if len(objects) > 1 else {}
            if not isinstance(output, dict):
                raise InputError("Its configuration is not followed by a dict of results.")
            return cls(config, output, pickled=True)
        if not isinstance(first, dict):
            found = f"a value of the type {type(first).__name__}"
        elif config := options_in(first.get("config")) or options_in(first.get("args")):
            inner = first.get("output")
            rest = {key: value for key, value in first.items() if key not in ("config", "args")}
            return cls(config, inner if isinstance(inner, dict) else rest, pickled=False)
        elif is_checkpoint(first):
            raise InputError(
                "It is a checkpoint, which holds no configuration. Put its run's NAME_config.pt "
                "beside it or, for the older code, its NAME_t0."
            )
        else:
            found = f"a dict with the keys {list(first)[:12]}"
        raise InputError(
            f"It is a pickle of {found}. Expected a published code's options, with num_features "
            "and num_layers, first or under 'config' or 'args'. Load it in Python, and write its "
            "runs as a CSV table with the columns v, m, L, P and test_error."
        )

    @property
    def code(self) -> str:
        return "random-hierarchy-model" if "num_synonyms" in self.config else "hierarchy-learning"

    def model(self, placement: str | None = None) -> Model:
        config = self.config
        if not str(config.get("dataset") or "rhm").startswith(("rhm", "hier")):
            raise InputError(f"Its data set is {config['dataset']!r}, not the RHM.")
        v, L = self._need("num_features"), self._need("num_layers")
        m, s = self._need("num_synonyms", "m"), config.get("tuple_size", config.get("s", 2))
        classes = config.get("num_classes", -1)
        zipf = zipf_law(config.get("zipf"), L, layer=config.get("layer"))
        dense = Model(v, v if m == -1 else m, s, L, v if classes == -1 else classes, zipf=zipf)
        return with_sparsity(dense, config, placement)

    def grammar(self, placement: str | None = None) -> Grammar:
        rules = self.output.get("rules", self.config.get("rules"))
        has_rules = rules is not None and not isinstance(rules, bool)
        if sparsity_in(self.config) and not has_rules:
            raise InputError(
                "This run of the sparse model holds no rules, and its code may draw them in its "
                "own way. Save the rules themselves, or give the sizes, --sparsity and --placement."
            )
        model = self.model(placement)
        if has_rules:
            return Grammar(model, Grammar.from_rules(rules, model.v, order="root-first").rules)
        if self.code == "hierarchy-learning" and "seed_rules" in self.config:
            raise InputError(
                "This file holds no rules, and comes from a fork that may draw them in its own "
                "way. Save the rules themselves, as a list of tables."
            )
        seed = self._need("seed_rules", "seed_init")
        return Grammar.from_published_seed(model, seed, code=self.code)

    def run(self, stop_loss: float, told: Told) -> ForeignRun:
        config, model, task = self.config, self.model(told.placement), self._task()
        ending = self._ending(task.validates(model), stop_loss, told.percent)
        sparse, context = sparsity_in(config), self._context(model, task)
        settings = {k: x for k, x in published_settings(config).items() if k not in sparse}
        settings |= {"num_tokens": context} if context < model.d else {}
        P = whole_number("The training-set size", self._need("train_size", "ptr"))
        with_replacement = not self.pickled or bool(config.get("replacement"))
        plain = {k: x for k, x in config.items() if isinstance(x, str | int | float)}
        grammar = self.grammar(told.placement) if task.score.has_steps else None
        spec = RunSpec(
            model=model,
            origin=self.code,
            learner=str(
                config.get("model") or config.get("net") or config.get("kernel") or "layerwise"
            ),
            settings=settings | ({} if task is CLASS else {"task": task.name}),
            P=ending.seen or P,
            seed=whole_number(
                "The seed", self._need("seed_rules", "seed_init"), -(2**63), 2**63 - 1
            ),
            grammar=grammar.digest if grammar else None,
            may_overlap=self.code == "random-hierarchy-model"
            and (with_replacement or p_max_capped(model, 2**63) == 2**63),
            identity=hashlib.sha256(repr(sorted(plain.items())).encode()).hexdigest()[:32],
        )
        losses = _token_scores(grammar, task, context, ending) if grammar else {}
        run = ForeignRun.scored(
            spec,
            ending.status,
            ending.error,
            train_loss=ending.train_loss,
            steps=ending.steps,
            **losses,
        )
        if ending.seen is None or self.checkpoints:  # only the last two checkpoints are read
            return run
        return replace(run, history=endings.one_pass_history(config, self.output["dynamics"]))

    def _task(self) -> Task:
        mode = "auto_regression" if self.config.get("auto_regression") else self.config.get("mode")
        if mode is not None and mode not in MODES:
            raise InputError(
                f"Its mode is {mode!r}, and only {', '.join(MODES)} are imported. If its loss is "
                "that of one of our tasks, write its runs as a CSV table."
            )
        return MODES[mode or "class"]

    def _ending(self, validates: bool, stop_loss: float, percent: bool | None) -> endings.Ending:
        dynamics = self.output.get("dynamics")
        if dynamics and self.code == "random-hierarchy-model":
            return endings.of_dynamics(self.config, dynamics, stop_loss, validates)
        return endings.of_epochs(self.config, self.output, stop_loss, percent)

    def _context(self, model: Model, task: Task) -> int:
        """How many tokens, counted from the last, the run was given."""
        config = self.config
        # The older code takes the masked token off the count, in place, for a perceptron.
        lowered = config.get("mode") == "masked" and "max_iters" in config
        tokens = config.get("num_tokens") or model.d
        if not task.per_position:
            return min(model.d, int(tokens) + (lowered and "fcn" in str(config.get("model"))))
        if tokens < model.d - 1:  # mode=auto takes one off the count, in place
            raise InputError(
                f"It predicts next tokens from num_tokens = {tokens} of {model.d}, so the floor of "
                "whole strings is not its floor. Run it on whole strings."
            )
        return model.d

    def _need(self, *names: str) -> Any:
        for name in names:
            if name in self.config:
                return self.config[name]
        raise InputError(
            f"Its configuration has no {' or '.join(names)}; it has {list(self.config)[:12]}. "
            "Load it in Python, and write its runs as a CSV table."
        )


def options_in(content: Any) -> dict[str, Any] | None:
    if isinstance(content, argparse.Namespace):
        return vars(content)
    is_options = isinstance(content, dict) and {"num_features", "num_layers"} <= content.keys()
    return content if is_options else None


def _token_scores(
    grammar: Grammar, task: Task, context: int, ending: endings.Ending
) -> dict[str, Any]:
    if ending.test_loss is None:
        raise InputError(f"It predicts {task.goal}, but records no test loss to draw.")
    floors = floors_of(grammar, task)["level_losses"]
    spans = [grammar.model.levels[0].places ** level for level in range(len(floors))]
    best = floors[spans.index(context)] if context in spans else None
    return {"last_test_loss": ending.test_loss, "level_losses": floors, "best_loss": best}
