"""A stack of layers and a loss as a function of ``ops``, apart from any weights or backend."""

from collections.abc import Mapping, Sequence

import numpy as np

from tectum._errors import SpecError, TraceError
from tectum._graph import build
from tectum._graph.program import argument, tracing
from tectum._graph.traverse import toposort
from tectum._graph.value import SEQUENCE, SHARED, Op, Shape, Value, zeros
from tectum._layer import HostLoss, Layer, Loss
from tectum._memory import require_memory
from tectum._plugins import registries
from tectum._plugins.registry import Registry
from tectum._plugins.spec import Spec
from tectum._scope import MOST_PARAMETERS, Declarations, Scope, Tracer


class Trace:
    """A network applied to traced values."""

    def __init__(self, tracer: Tracer, output: Value, loss: Loss | HostLoss | None) -> None:
        self.output = output
        self._tracer, self._loss = tracer, loss
        self._loss_scope = Scope(tracer, output.axis, "loss.")

    @property
    def state(self) -> Value:
        """All states after each example's last step, side by side."""
        finals, slots = self._tracer.finals, self._tracer.declared.states
        if not slots:
            raise TraceError("This network has no state.")
        if missing := slots.keys() - finals.keys():
            raise TraceError(
                f"The state {min(missing)!r} must exist in training and prediction alike."
            )
        return build.concat([finals[name] for name in slots])

    def loss(self, target: Value) -> Value:
        """The loss of each example or step."""
        if not isinstance(self._loss, Loss):
            raise TraceError("This network has no loss that is written in ops.")
        value = self._loss.value(self._loss_scope, self.output, target)
        if value.shape.size != 1:
            raise TraceError(f"A loss must have width 1, and {self._loss} gave {value.shape}.")
        return value

    def decoded(self) -> Value:
        """The output as the loss reads it: probabilities in place of logits, for instance."""
        if isinstance(self._loss, Loss):
            return self._loss.decode(self._loss_scope, self.output)
        return self.output


class Architecture:
    """What can be known of a network without drawing its weights.

    It has ``outputs``, ``pools``, ``state_size``, ``can_stream`` and ``grid_dimensions``, as a
    ``Network`` of the same layers would.
    """

    def __init__(
        self,
        inputs: int,
        layers: Sequence[Layer | Spec | str],
        loss: Loss | HostLoss | Spec | str | None = None,
    ) -> None:
        if not isinstance(inputs, int | np.integer) or inputs < 1:
            raise SpecError(f"A network's first argument is its number of inputs, not {inputs!r}.")
        if not isinstance(layers, list | tuple) or not layers:
            raise SpecError(f"A network takes a list of one or more layers, not {layers!r}.")
        self.inputs: int = int(inputs)
        self.layers: tuple[Layer, ...] = tuple(map(registries.layers.build, layers))
        self.loss: Loss | HostLoss | None = registries.losses.build(loss)
        if not isinstance(self.loss, Loss | HostLoss | None):
            raise SpecError(f"{loss!r} is not a loss that a network can be trained on.")
        self._layer_recipes = [
            _recipe(registries.layers, *pair) for pair in zip(layers, self.layers, strict=True)
        ]
        self._loss_recipe = _recipe(registries.losses, loss, self.loss)
        self.declared: Declarations = Declarations()
        self._declare(training=True)
        output = self._declare(training=False)
        self.declared.parameters.is_closed = self.declared.states.is_closed = True
        self.outputs, self.pools = output.width, not output.axis.has_steps
        self.state_size, self.can_stream = self.declared.states.size, not self.declared.unstreamable
        nodes = toposort([output])
        self.looks_up = any(node.op is Op.LOOKUP for node in nodes)
        alongs = [node.attr.along for node in nodes if node.op is Op.DELAY]
        self.grid_dimensions = max([along + 1 for along in alongs if along is not None], default=0)

    def _declare(self, *, training: bool) -> Value:
        parameters, x = (
            argument(Shape(SHARED, MOST_PARAMETERS)),
            argument(Shape(SEQUENCE, self.inputs)),
        )
        with tracing():
            trace = self.trace(parameters, x, training=training)
            output = trace.output
            if isinstance(self.loss, Loss):
                job = f"A loss over {output.width:,} outputs"
                require_memory(16 * output.width, job, "Use fewer.")  # it may number them
                trace.loss(zeros(output.shape._replace(width=self.loss.target_width(output.width))))
                trace.decoded()
        if isinstance(self.loss, HostLoss):
            for name, shape in self.loss.parameter_shapes(output.width).items():
                self.declared.parameters.claim(f"loss.{name}", shape)
                self.declared.initializers[f"loss.{name}"] = 0.0
        return output

    def trace(
        self,
        parameters: Value,
        x: Value,
        *,
        training: bool = False,
        state: Value | None = None,
        side: Mapping[str, Value] | None = None,
        stepping: bool = False,
    ) -> Trace:
        if x.shape.size != self.inputs:
            raise TraceError(f"The network takes {self.inputs} inputs, not shape {x.shape}.")
        if stepping:
            self.require_streamable()
        tracer = Tracer(self.declared, parameters, dict(side or {}), state, training, stepping)
        scope = Scope(tracer, x.axis)
        for index, layer in enumerate(self.layers):
            x = scope.apply(str(index), layer, x)
        for forgotten in tracer.open.values():
            raise TraceError(f"The state {forgotten.name!r} is never set with scope.update.")
        return Trace(tracer, x, self.loss)

    def layer_specs(self) -> list[str]:
        return [str(registries.layers.spec_of(recipe)) for recipe in self._layer_recipes]

    def loss_spec(self) -> str | None:
        return None if self.loss is None else str(registries.losses.spec_of(self._loss_recipe))

    def require_streamable(self) -> None:
        if self.declared.unstreamable:
            raise TraceError(
                f"{', '.join(self.declared.unstreamable)} needs whole sequences, "
                "so this network cannot run one step at a time."
            )


def _recipe(registry: Registry, given: object, built: object) -> object:
    """What to save: the object, unless only a registered function can make it again."""
    if isinstance(given, str | Spec) and Spec.parse(given).name in registry:
        return built if registry.name_of(type(built)) in registry else given
    return built
