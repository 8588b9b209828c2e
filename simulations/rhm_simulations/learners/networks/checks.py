"""What a module must do before it is trained."""

import torch
from torch import nn

from rhm_simulations.feeding import caller, encoder, like_inputs
from rhm_simulations.learners.training.autograd import copied, own_random_state
from rhm_simulations.shape import LAYOUTS, Shape
from rhm_theory.support.inputs import InputError

_MOST_CUTS = 32
_ROUNDING = 3e-5


def check_output(module: nn.Module, shape: Shape, layout: str) -> None:
    """One pass, which also sizes any lazy layers."""
    like = like_inputs(module)
    tokens = torch.tensor([[0] * shape.d, [min(1, shape.v - 1)] * shape.d], device=like.device)
    inputs = encoder(shape, layout, like)(tokens)
    try:
        with torch.no_grad():
            logits = caller(module.eval(), shape.per_position)(inputs)
    except (RuntimeError, ValueError, IndexError) as error:
        others = ", or ".join(f"layout={x!r} for {y}" for x, y in LAYOUTS.items() if x != layout)
        error.add_note(f"The module was given {LAYOUTS[layout]}. Give {others}.")
        raise
    wanted = (2, *[shape.d] * shape.per_position, shape.n_outputs)
    if (found := getattr(logits, "shape", None)) != wanted:
        raise InputError(
            f"For inputs of shape {tuple(inputs.shape)}, the network returned "
            f"{f'the shape {tuple(found)}' if found is not None else type(logits).__name__}. "
            f"Return logits of shape (batch, {'shape.d, ' * shape.per_position}shape.n_outputs) "
            f"= {wanted}."
        )


def check_causal(module: nn.Module, shape: Shape, layout: str) -> None:
    """Change the tokens from some place on, and demand the same logits before it.

    A copy is tried in both modes, since batch normalisation leaks only in training. Weights that
    start at zero are first given values, or they would hide a leak until they had been trained.
    """
    trial, cpu = copied(module).cpu().float(), torch.device("cpu")
    encoded = encoder(shape, layout, like_inputs(trial))
    with own_random_state(cpu, 0), torch.no_grad():
        for weight in (x for x in trial.parameters() if x.is_floating_point() and not x.any()):
            weight.normal_(0, 0.1)
        tokens = torch.randint(shape.v, (4, shape.d))
        other = (tokens + torch.randint(1, shape.v, tokens.shape)) % shape.v
        cuts = sorted((1 + torch.randperm(shape.d - 1)[:_MOST_CUTS]).tolist())

        def logits(cut: int, training: bool) -> torch.Tensor:
            torch.default_generator.manual_seed(0)  # the same dropout each time
            found: torch.Tensor = caller(trial.train(training), True)(
                encoded(torch.cat([tokens[:, :cut], other[:, cut:]], dim=1))
            )
            return found

        for training in (True, False):
            usual = logits(shape.d, training)
            allowed = _ROUNDING * usual.nan_to_num(0, 0, 0).abs().max()
            for cut in cuts:
                if ((logits(cut, training) - usual)[:, :cut].abs() > allowed).any():
                    raise InputError(
                        f"The network looks ahead: its logits before position {cut} change with "
                        "the tokens from there on, so it could beat the floor by reading its "
                        "answer. Give its attention a causal mask, pad convolutions only on the "
                        "left, and normalise each position alone."
                    )
