"""Policy search and value learning on Gymnasium environments."""

from typing import TYPE_CHECKING

from tectum import lazy_exports

if TYPE_CHECKING:
    from tectum_rl._batch import Batch as Batch
    from tectum_rl._batch import Rollout as Rollout
    from tectum_rl._episodes import Episodes as Episodes
    from tectum_rl._make import make as make
    from tectum_rl._moments import Moments as Moments
    from tectum_rl._players import Players as Players
    from tectum_rl._policy import Policy as Policy
    from tectum_rl._problem import ControlProblem as ControlProblem
    from tectum_rl._rollout import rollout as rollout
    from tectum_rl._spaces import Actions as Actions

# Every command imports this package for its hooks, so Gymnasium waits until a name is used.
_MODULES = {
    "Actions": "_spaces",
    "Batch": "_batch",
    "ControlProblem": "_problem",
    "Episodes": "_episodes",
    "Moments": "_moments",
    "Players": "_players",
    "Policy": "_policy",
    "Rollout": "_batch",
    "make": "_make",
    "rollout": "_rollout",
}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
