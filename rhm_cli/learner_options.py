"""The options that give a learner."""

from typing import Annotated

import typer

from rhm_cli.options import Device, Text, grouped, option
from rhm_simulations.learners.settings import Learner, as_learner


def _learner(
    name: Annotated[
        str, option("--learner", help="cnn, shallow, mlp, ntk or clustering.", metavar="NAME")
    ] = "cnn",
    protocol: Annotated[
        Text, option("--protocol", help="quick (default) or paper.", metavar="NAME")
    ] = None,
    width: Annotated[Text, option("--width", help="Channels or units a layer, H.")] = None,
    layers: Annotated[Text, option("--depth", help="Hidden layers of mlp.")] = None,
    learning_rate: Annotated[
        Text, option("--learning-rate", help="In units of H.", metavar="X")
    ] = None,
    input_scale: Annotated[
        Text, option("--input-scale", help="Norm of a token's vector.", metavar="X")
    ] = None,
    batch_size: Annotated[Text, option("--batch-size", help="Largest batch.")] = None,
    stop_loss: Annotated[
        Text, option("--stop-loss", help="Training loss to stop at.", metavar="X")
    ] = None,
    max_steps: Annotated[Text, option("--max-steps", help="Steps before giving up.")] = None,
    device: Device = None,
    test_size: Annotated[Text, option("--test-size", help="Most test inputs.")] = None,
    replace: Annotated[
        bool | None,
        typer.Option("--replace/--no-replace", help="Let inputs repeat, also in the test set."),
    ] = None,
    label_noise: Annotated[
        Text, option("--label-noise", help="Share of training labels to flip.", metavar="X")
    ] = None,
    ridge: Annotated[Text, option("--ridge", help="For ntk.", metavar="X")] = None,
    positions: Annotated[
        Text, option("--positions", help="For clustering: all or one.", metavar="WHICH")
    ] = None,
) -> Learner:
    options = dict(locals())
    options["depth"] = options.pop("layers")
    return as_learner(options.pop("name"), options)


with_learner = grouped("learner", _learner)
