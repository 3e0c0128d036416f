"""What ``tectum check`` cannot guess about this package's components."""

import tectum
from tectum.testing import Example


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
        "models.regressor": "regressor(epochs=10)",
    }
