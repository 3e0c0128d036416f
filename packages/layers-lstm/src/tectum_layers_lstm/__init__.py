"""Gated recurrent cells. Each is its equations and nothing else."""

from tectum_layers_lstm._gru import GRU
from tectum_layers_lstm._lstm import LSTM

__all__ = ["GRU", "LSTM"]
