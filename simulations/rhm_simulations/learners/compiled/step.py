"""The compiled trainer's loop: forward pass, backward pass and momentum update.

The first layer is computed once for each distinct patch that a block of the second layer's weights
sees in the batch. The second layer's pre-activations are then sums of rows of tables, so its matrix
products have at most v·m rows a table, however many positions and samples there are. With shared
weights there is a table for each slot of the filter, and without there is one for each patch.

Layers are numbered from 0, and the readout is the last. All weights lie in one flat array, as
do all velocities, activations and activation gradients, so one compilation serves every network.
"""

import math
from typing import NamedTuple

import numpy as np

from rhm_simulations.compiled import inner, kernel
from rhm_simulations.learners.compiled.blas import A_B, A_BT, AT_B, gemm
from rhm_simulations.pointers import Pointer, at
from rhm_theory.support.inputs import Array

F = np.float32
_TINY = F(1e-20)  # smaller numbers are zeroed: subnormal arithmetic is many times slower

LAYER = np.dtype(
    [
        *((name, np.int64) for name in ("fan_in", "fan_out", "positions", "filter")),
        ("groups", np.int64),  # sets of weights: 1 where they are shared, else one a position
        ("weights", np.int64),  # where this layer starts in the flat arrays
        ("outputs", np.int64),
        ("scale", np.float32),
    ],
    align=True,
)


class Buffers(NamedTuple):
    """Everything that a step reads and writes, allocated once."""

    layers: Array
    weights: Array
    velocity: Array  # already multiplied by the momentum, so that BLAS can add a gradient to it
    activations: Array  # of layers 1 and up
    gradients: Array
    first: Array  # (row, H): layer 0's activations, one table after another
    first_gradient: Array
    table: Array  # (row, fan-out): what each row adds to layer 1; then that term's gradient
    starts: Array  # the first row of each table, and the end of the last
    row_patch: Array  # the patch in each row
    rows: Array  # (sample, patch position): the row that each input uses
    centre: Array
    centred: Array  # only with empty places: layer 0's centred weights; then their gradient
    integers: Array
    factors: Array


class Inputs(NamedTuple):
    """A data set as numbered patches."""

    patches: Array  # (patch, token): the row of layer 0's weights that the token selects, or -1
    numbers: Array  # (sample, position)
    labels: Array
    patch_row: Array  # the inverse of row_patch within one table, and -1 between tables
    logits: Array  # (sample, output): written by a prediction. A step subtracts them, if any.


@kernel
def run_batches(
    b: Buffers, data: Inputs, order: Array, edges: Array, rate: float, momentum: float, keep: float
) -> tuple[float, int]:
    """Take a step on each batch `order[edges[i]:edges[i + 1]]`, or only predict if rate is 0.

    Each step first multiplies the weights by `keep`. Returns the summed loss, and the number of
    table rows that were multiplied.
    """
    loss, table_rows, last = 0.0, 0, b.layers[len(b.layers) - 1]
    logits, outputs = at(b.activations, last.outputs), last.fan_out
    for i in range(len(edges) - 1):
        batch, size = at(order, edges[i]), edges[i + 1] - edges[i]
        table_rows += _number_rows(b, data, batch, size)
        _forward(b, data.patches, size)
        for k in range(size if len(data.logits) else 0):
            own, kept = at(logits, k * outputs), at(data.logits, batch[k] * outputs)
            if rate == 0:
                _add(kept, own, F(1), outputs)
            else:
                _add(own, kept, F(-1), outputs)
        if rate != 0:
            gradient = at(b.gradients, last.outputs)
            loss += _cross_entropy(logits, gradient, at(data.labels, 0), batch, size, outputs)
            _backward(b, data.patches, size)
            _update(
                at(b.weights, 0), at(b.velocity, 0), len(b.weights), F(rate), F(momentum), F(keep)
            )
    return loss, table_rows


@inner
def _number_rows(b: Buffers, data: Inputs, batch: Pointer, size: int) -> int:
    numbers, patch_row, row_patch = at(data.numbers, 0), at(data.patch_row, 0), at(b.row_patch, 0)
    rows, starts = at(b.rows, 0), at(b.starts, 0)
    tables, positions, count = len(b.starts) - 1, b.layers[0].positions, 0
    for t in range(tables):
        for i in range(size):
            position = t
            while position < positions:
                patch = numbers[batch[i] * positions + position]
                if patch_row[patch] < 0:
                    patch_row[patch], row_patch[count] = count, patch
                    count += 1
                rows[i * positions + position] = patch_row[patch]
                position += tables
        starts[t + 1] = count
        for row in range(starts[t], count):
            patch_row[row_patch[row]] = -1
    return count


@inner
def _forward(b: Buffers, patches: Array, size: int) -> None:
    zero, one, work = b.layers[0], b.layers[1], (at(b.integers, 0), at(b.factors, 0))
    H, width, centre, starts = zero.fan_out, one.fan_out, at(b.centre, 0), at(b.starts, 0)
    for t in range(len(b.starts) - 1):
        embedding = at(b.weights, t % zero.groups * zero.fan_in * H)
        if t < zero.groups and len(b.centred):
            _clear(at(b.centred, 0), len(b.centred))
            _add_centred(
                at(b.centred, 0), embedding, centre, zero.filter, zero.fan_in, zero.scale, H
            )
        elif t < zero.groups:  # centring the one-hot inputs subtracts one vector from every patch
            _clear(centre, H)
            for row in range(zero.fan_in):
                _add(centre, at(embedding, row * H), F(-zero.scale * zero.filter / zero.fan_in), H)
        for row in range(starts[t], starts[t + 1]):
            tokens = at(patches, at(b.row_patch, row)[0] * zero.filter)
            if len(b.centred):
                _embed_sparse(at(b.first, row * H), at(b.centred, 0), tokens, zero.filter, H)
            else:
                _embed(at(b.first, row * H), centre, embedding, tokens, zero.filter, zero.scale, H)
        first, terms = (at(b.first, starts[t] * H), H), (at(b.table, starts[t] * width), width)
        block, count = (
            (at(b.weights, one.weights + t * H * width), width),
            starts[t + 1] - starts[t],
        )
        gemm(work, A_B, (count, width, H), (one.scale, F(0)), first, block, terms)
    sums = at(b.activations, one.outputs)
    _gather(sums, at(b.table, 0), at(b.rows, 0), size * one.positions, one.filter, width)
    for k in range(2, len(b.layers)):
        layer, below = b.layers[k], b.layers[k - 1].outputs
        n, o, groups = layer.fan_in, layer.fan_out, layer.groups
        _relu(at(b.activations, below), size * layer.positions * n)
        for g in range(groups):
            inputs = (at(b.activations, below + g * n), groups * n)
            weights = (at(b.weights, layer.weights + g * n * o), o)
            out = (at(b.activations, layer.outputs + g * o), groups * o)
            sizes = (size * layer.positions // groups, o, n)
            gemm(work, A_B, sizes, (layer.scale, F(0)), inputs, weights, out)


@inner
def _cross_entropy(
    logits: Pointer, gradient: Pointer, labels: Pointer, batch: Pointer, size: int, outputs: int
) -> float:
    """The summed loss. Also writes the mean loss's gradient."""
    loss = 0.0
    for i in range(size):
        row, out, label = at(logits, i * outputs), at(gradient, i * outputs), labels[batch[i]]
        best, total = row[0], F(0)
        for c in range(1, outputs):
            best = row[c] if row[c] > best else best
        for c in range(outputs):
            gap = row[c] - best
            out[c] = F(0) if gap < -30 else math.exp(gap)
            total += out[c]
        loss += math.log(total) + best - row[label]
        for c in range(outputs):
            out[c] = (out[c] / total - F(c == label)) / F(size)
    return loss


@inner
def _backward(b: Buffers, patches: Array, size: int) -> None:
    zero, one, work = b.layers[0], b.layers[1], (at(b.integers, 0), at(b.factors, 0))
    for back in range(len(b.layers) - 2):
        layer, start = b.layers[-1 - back], b.layers[-2 - back].outputs
        n, o, groups = layer.fan_in, layer.fan_out, layer.groups
        count = size * layer.positions // groups
        for g in range(groups):
            inputs = (at(b.activations, start + g * n), groups * n)
            below = (at(b.gradients, start + g * n), groups * n)
            above = (at(b.gradients, layer.outputs + g * o), groups * o)
            weights = (at(b.weights, layer.weights + g * n * o), o)
            velocity = (at(b.velocity, layer.weights + g * n * o), o)
            gemm(work, AT_B, (n, o, count), (layer.scale, F(1)), inputs, above, velocity)
            gemm(work, A_BT, (count, n, o), (layer.scale, F(0)), above, weights, below)
        _mask(at(b.gradients, start), at(b.activations, start), size * layer.positions * n)
    H, width, centre, starts = zero.fan_out, one.fan_out, at(b.centre, 0), at(b.starts, 0)
    tables, sums = len(b.starts) - 1, at(b.gradients, one.outputs)
    _clear(at(b.table, 0), starts[tables] * width)
    _scatter(at(b.table, 0), sums, at(b.rows, 0), size * one.positions, one.filter, width)
    _clear(centre, H)
    for t in range(tables):
        count, below = starts[t + 1] - starts[t], (at(b.first_gradient, 0), H)
        first, terms = (at(b.first, starts[t] * H), H), (at(b.table, starts[t] * width), width)
        weights = (at(b.weights, one.weights + t * H * width), width)
        velocity = (at(b.velocity, one.weights + t * H * width), width)
        gemm(work, AT_B, (H, width, count), (one.scale, F(1)), first, terms, velocity)
        gemm(work, A_BT, (count, H, width), (one.scale, F(0)), terms, weights, below)
        _mask(below[0], first[0], count * H)
        embedding = at(b.velocity, t % zero.groups * zero.fan_in * H)
        if len(b.centred):
            _clear(at(b.centred, 0), len(b.centred) if t < zero.groups else 0)
            for row in range(count):
                tokens = at(patches, at(b.row_patch, starts[t] + row)[0] * zero.filter)
                for k in range(zero.filter):
                    if tokens[k] >= 0:
                        _add(at(b.centred, tokens[k] * H), at(below[0], row * H), F(1), H)
            if t >= tables - zero.groups:
                _add_centred(
                    embedding, at(b.centred, 0), centre, zero.filter, zero.fan_in, zero.scale, H
                )
            continue
        for row in range(count):
            tokens = at(patches, at(b.row_patch, starts[t] + row)[0] * zero.filter)
            _add(centre, at(below[0], row * H), F(1), H)
            for k in range(zero.filter):
                _add(at(embedding, tokens[k] * H), at(below[0], row * H), zero.scale, H)
        if t >= tables - zero.groups:  # the last table that uses this embedding
            for row in range(zero.fan_in):
                _add(at(embedding, row * H), centre, F(-zero.scale * zero.filter / zero.fan_in), H)
            _clear(centre, H)


@inner
def _update(weights: Pointer, velocity: Pointer, size: int, rate: F, momentum: F, keep: F) -> None:
    for i in range(size if keep != 1 else 0):
        weights[i] = F(0) if abs(weights[i]) < _TINY else keep * weights[i]
    for i in range(size):
        speed = velocity[i]
        weights[i] -= rate * speed
        velocity[i] = F(0) if abs(speed) < _TINY else momentum * speed


@inner
def _embed(
    out: Pointer, centre: Pointer, embedding: Pointer, tokens: Pointer, count: int, scale: F, H: int
) -> None:
    """Layer 0's activations for one patch."""
    row = at(embedding, tokens[0] * H)
    for h in range(H):
        out[h] = centre[h] + scale * row[h]
    for k in range(1, count):
        _add(out, at(embedding, tokens[k] * H), scale, H)
    _relu(out, H)


@inner
def _embed_sparse(out: Pointer, centred: Pointer, tokens: Pointer, count: int, H: int) -> None:
    _clear(out, H)
    for k in range(count):
        if tokens[k] >= 0:
            _add(out, at(centred, tokens[k] * H), F(1), H)
    _relu(out, H)


@inner
def _add_centred(
    target: Pointer, source: Pointer, mean: Pointer, slots: int, rows: int, scale: F, H: int
) -> None:
    """Add each row of `source`, less the mean of its slot's rows. An empty place subtracts none."""
    v = rows // slots
    for slot in range(slots):
        _clear(mean, H)
        for row in range(slot * v, (slot + 1) * v):
            _add(mean, at(source, row * H), F(1 / v), H)
        for row in range(slot * v, (slot + 1) * v):
            _add(at(target, row * H), at(source, row * H), scale, H)
            _add(at(target, row * H), mean, F(-scale), H)


@inner
def _gather(sums: Pointer, table: Pointer, rows: Pointer, count: int, slots: int, H: int) -> None:
    for i in range(count):
        out, row = at(sums, i * H), at(table, rows[i * slots] * H)
        if slots == 1:
            _clear(out, H)
            _add(out, row, F(1), H)
            continue
        other = at(table, rows[i * slots + 1] * H)
        for h in range(H):
            out[h] = row[h] + other[h]
        for slot in range(2, slots):
            _add(out, at(table, rows[i * slots + slot] * H), F(1), H)


@inner
def _scatter(table: Pointer, sums: Pointer, rows: Pointer, count: int, slots: int, H: int) -> None:
    for i in range(count):
        for slot in range(slots):
            _add(at(table, rows[i * slots + slot] * H), at(sums, i * H), F(1), H)


@inner
def _add(target: Pointer, source: Pointer, factor: F, size: int) -> None:
    for i in range(size):
        target[i] += factor * source[i]


@inner
def _clear(target: Pointer, size: int) -> None:
    for i in range(size):
        target[i] = F(0)


@inner
def _relu(values: Pointer, size: int) -> None:
    for i in range(size):
        values[i] = F(0) if values[i] < 0 else values[i]


@inner
def _mask(gradient: Pointer, activations: Pointer, size: int) -> None:
    for i in range(size):
        gradient[i] = gradient[i] if activations[i] > 0 else F(0)
