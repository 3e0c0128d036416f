"""What ``tectum check`` cannot guess about this package's components."""

import numpy as np

import tectum
from tectum.testing import Example
from tectum_nn._forecast.frames import Frames, Roles


def _series() -> tectum.Dataset:
    values = np.sin(np.arange(150) / 2) ** 3 + np.random.default_rng(0).normal(0, 0.1, 150)
    return Frames(values, Roles.choose(values, None, None, None)).timeline({"horizon": 3})


@tectum.hookimpl
def tectum_examples() -> dict[str, Example | str]:
    return {
        "layers.bidirectional": "bidirectional(feedback(dense(2, tanh), 2))",
        "layers.dropout": "dropout(0.3)",
        "layers.embedding": "embedding(3, 2)",
        "layers.feedback": "feedback(dense(2, tanh), 2)",
        "layers.parallel": "parallel(feedback(dense(2), 2), dense(1))",
        "layers.residual": "residual(dense(4, tanh))",
        "layers.shared": "shared(feedback(dense(4, tanh), 4), times=2)",
        "layers.slice": "slice(1, 3)",
        "layers.stack": "stack(feedback(dense(2), 2), dense(1))",
        "losses.mixture_density": Example("mixture_density(2)", inputs=10),
        "models.classifier": "classifier(epochs=10)",
        "models.forecaster": Example(
            "forecaster(epochs=10)",
            data=_series(),
            excused={"scikit-learn": "Its rows are steps in time, and it predicts other rows."},
        ),
        "models.regressor": "regressor(epochs=10)",
    }
