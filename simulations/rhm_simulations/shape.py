"""The sizes of a task's inputs and outputs."""

from dataclasses import dataclass

from rhm_theory.model import Model


@dataclass(frozen=True)
class Shape:
    """The sizes that a network must fit. Your own ``build(shape)`` is given one.

    Attributes
    ----------
    d, v
        Inputs have the shape (batch, d, v). When the last token is predicted, v counts one more
        symbol, which stands in its place.
    n_outputs
        Logits have the shape (batch, n_outputs).
    model
        The model that the data come from.
    """

    d: int
    v: int
    n_outputs: int
    model: Model

    @classmethod
    def _of_classes(cls, model: Model) -> "Shape":
        return cls(model.d, model.levels[-1].v, model.n_classes, model)
