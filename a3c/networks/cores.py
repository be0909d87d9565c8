"""Recurrent cores: the policy's memory."""

import warnings
from typing import ClassVar

import torch
from torch import Tensor, nn

from a3c.devices import to_device
from a3c.networks.memory import Memory, where_rows

type State = tuple[Tensor, ...]

# cuDNN wants the weights in a layout of its own. Ours are views of one flat tensor, and the copy
# that it makes once for each unroll is small.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")
# For torch's fused kernels: biases, one layer, no dropout, training (cuDNN's backward needs it),
# one direction, time-major.
FUSED_FLAGS = True, 1, 0.0, True, False, False


class Core(nn.Module):
    """A recurrent memory, given by a step function and an initial state.

    It is built as `YourCore(width)`, and its inputs and outputs both have that width. Resetting
    the state at an episode's start and unrolling it over a rollout are done here.
    """

    starts_at_zero: ClassVar[bool] = False  # saying so saves a little work on each step

    def initial_state(self, batch: int) -> State:
        """The state at an episode's start, as tensors [batch, ...]. It may be learned."""
        raise NotImplementedError

    def step(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        """From inputs [B, width], the outputs [B, width] and the next state. Not in place."""
        raise NotImplementedError

    def unroll(self, inputs: Tensor, state: State) -> Tensor:
        """The outputs for inputs [T, B, width], with no reset. Override it with a fused kernel."""
        outputs = []
        for row in inputs:
            output, state = self.step(row, state)
            outputs.append(output)
        return torch.stack(outputs)

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        """A step for inputs [B, width], which advances `memory`, or an unroll for [T B, width]."""
        if memory.segments is None:
            outputs, state = self.step(inputs, self._state_from(memory, inputs, inputs.shape[0]))
            started = () if self.starts_at_zero else (inputs.new_ones(inputs.shape[0]),)
            # Memory resets a row to zeros, so a flag of 0 marks the rows that need `initial_state`.
            memory.slots[self] = (*state, *started)
            return outputs

        (length, batch), positions = memory.segments.first.shape, None
        if memory.segments.layout:  # episodes start within it: give each its own padded sequence
            length, batch, positions = memory.segments.layout
            positions = to_device(positions, inputs.device)
            inputs = inputs.new_zeros(length * batch, inputs.shape[1]).index_copy(
                0, positions, inputs
            )
        state = self._state_from(memory, inputs, batch)
        outputs = self.unroll(inputs.view(length, batch, -1), state).flatten(0, 1)
        return outputs if positions is None else outputs.index_select(0, positions)

    def _state_from(self, memory: Memory, inputs: Tensor, batch: int) -> State:
        """The kept state, and the initial one in the rows that begin an episode."""
        if (kept := memory.slots.get(self)) is None:
            return self._initial(inputs, batch)
        if memory.segments is not None:
            kept = tuple(torch.cat([t, t.new_zeros(batch - len(t), *t.shape[1:])]) for t in kept)
        if self.starts_at_zero:
            return kept
        *state, started = kept
        pairs = zip(state, self._initial(inputs, batch), strict=True)
        return tuple(where_rows(started != 0, *pair) for pair in pairs)

    def _initial(self, inputs: Tensor, batch: int) -> State:
        return tuple(to_device(tensor, inputs.device) for tensor in self.initial_state(batch))


class LSTM(Core, nn.LSTMCell):  # type: ignore[misc]
    """Long short-term memory. It begins by keeping most of its cell, so that early cues last."""

    starts_at_zero = True

    def __init__(self, width: int, inputs: int | None = None, forget_bias: bool = True) -> None:
        super().__init__(inputs or width, width)
        if forget_bias:
            nn.init.constant_(self.bias_hh[width : 2 * width], 1.0)

    def initial_state(self, batch: int) -> State:
        return (self.bias_hh.new_zeros(batch, self.hidden_size),) * 2

    def step(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        state = torch.lstm_cell(inputs, state, *_weights(self))
        return state[0], state

    def unroll(self, inputs: Tensor, state: State) -> Tensor:
        return torch.lstm(inputs, [each[None] for each in state], _weights(self), *FUSED_FLAGS)[0]


class GRU(Core, nn.GRUCell):  # type: ignore[misc]
    """A gated recurrent unit. It begins by keeping most of its state, as the LSTM does."""

    starts_at_zero = True

    def __init__(self, width: int) -> None:
        super().__init__(width, width)
        nn.init.constant_(self.bias_hh[width : 2 * width], 1.0)

    def initial_state(self, batch: int) -> State:
        return (self.bias_hh.new_zeros(batch, self.hidden_size),)

    def step(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        hidden = torch.gru_cell(inputs, state[0], *_weights(self))
        return hidden, (hidden,)

    def unroll(self, inputs: Tensor, state: State) -> Tensor:
        return torch.gru(inputs, state[0][None], _weights(self), *FUSED_FLAGS)[0]


def _weights(cell: nn.RNNCellBase) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return cell.weight_ih, cell.weight_hh, cell.bias_ih, cell.bias_hh
