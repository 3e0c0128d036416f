"""Gated recurrent cells. Each is its equations and nothing else."""

from tectum_layers_lstm._coupled import CoupledLSTM
from tectum_layers_lstm._gru import GRU
from tectum_layers_lstm._janet import JANET
from tectum_layers_lstm._layernorm import LayerNormLSTM
from tectum_layers_lstm._lstm import LSTM, lstm_equations, lstm_step
from tectum_layers_lstm._mdlstm import MDLSTM, mdlstm_equations
from tectum_layers_lstm._mgu import MGU
from tectum_layers_lstm._mogrifier import MogrifierLSTM
from tectum_layers_lstm._multicell import MultiCellLSTM
from tectum_layers_lstm._phased import PhasedLSTM
from tectum_layers_lstm._projected import ProjectedLSTM
from tectum_layers_lstm._rnn import RNN
from tectum_layers_lstm._zoneout import ZoneoutLSTM

__all__ = [
    "GRU", "JANET", "LSTM", "MDLSTM", "MGU", "RNN", "CoupledLSTM", "LayerNormLSTM", "MogrifierLSTM",
    "MultiCellLSTM", "PhasedLSTM", "ProjectedLSTM", "ZoneoutLSTM", "lstm_equations", "lstm_step",
    "mdlstm_equations",
]  # fmt: skip
