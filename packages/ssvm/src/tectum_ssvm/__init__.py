"""Structured-output support vector machines."""

from typing import TYPE_CHECKING

from tectum import lazy_exports

if TYPE_CHECKING:
    from tectum_ssvm._checker import check_structure as check_structure
    from tectum_ssvm._estimator import StructuredEstimator as StructuredEstimator
    from tectum_ssvm._files.conll import read_conll as read_conll
    from tectum_ssvm._files.crfsuite import read_crfsuite as read_crfsuite
    from tectum_ssvm._files.svmlight import read_svmhmm as read_svmhmm
    from tectum_ssvm._files.svmlight import read_svmlight as read_svmlight
    from tectum_ssvm._machine import StructuredSVM as StructuredSVM
    from tectum_ssvm._oracle import Oracle as Oracle
    from tectum_ssvm._problem import StructuredProblem as StructuredProblem
    from tectum_ssvm._regulariser import Constraints as Constraints
    from tectum_ssvm._solvers.bcfw import BCFW as BCFW
    from tectum_ssvm._solvers.bundle import BMRM as BMRM
    from tectum_ssvm._solvers.bundle import OneSlack as OneSlack
    from tectum_ssvm._solvers.cccp import CCCP as CCCP
    from tectum_ssvm._solvers.crammer_singer import CrammerSinger as CrammerSinger
    from tectum_ssvm._solvers.labelwise import Labelwise as Labelwise
    from tectum_ssvm._solvers.n_slack import NSlack as NSlack
    from tectum_ssvm._solvers.online import Perceptron as Perceptron
    from tectum_ssvm._solvers.online import Subgradient as Subgradient
    from tectum_ssvm._structure import LatentStructure as LatentStructure
    from tectum_ssvm._structure import Structure as Structure
    from tectum_ssvm._structures.chain import ChainSVM as ChainSVM
    from tectum_ssvm._structures.graph import GraphSVM as GraphSVM
    from tectum_ssvm._structures.graphs import Graph as Graph
    from tectum_ssvm._structures.grid import GridSVM as GridSVM
    from tectum_ssvm._structures.latent import LatentMulticlassSVM as LatentMulticlassSVM
    from tectum_ssvm._structures.multiclass import MulticlassSVM as MulticlassSVM
    from tectum_ssvm._structures.multilabel import MultiLabelSVM as MultiLabelSVM
    from tectum_ssvm._surrogates import Surrogate as Surrogate
    from tectum_ssvm._tagging.chain_hinge import ChainHinge as ChainHinge
    from tectum_ssvm._tagging.chunks import chunk_scores as chunk_scores
    from tectum_ssvm._tagging.tagger import Tagger as Tagger
    from tectum_ssvm._tagging.template import Template as Template

# numba and scikit-learn take a second to import, which the command line should not always pay.
_HOMES = {
    "BCFW": "_solvers.bcfw",
    "CrammerSinger": "_solvers.crammer_singer",
    "Labelwise": "_solvers.labelwise",
    "BMRM": "_solvers.bundle",
    "CCCP": "_solvers.cccp",
    "ChainHinge": "_tagging.chain_hinge",
    "ChainSVM": "_structures.chain",
    "Constraints": "_regulariser",
    "Graph": "_structures.graphs",
    "GraphSVM": "_structures.graph",
    "GridSVM": "_structures.grid",
    "LatentMulticlassSVM": "_structures.latent",
    "LatentStructure": "_structure",
    "MultiLabelSVM": "_structures.multilabel",
    "MulticlassSVM": "_structures.multiclass",
    "NSlack": "_solvers.n_slack",
    "OneSlack": "_solvers.bundle",
    "Oracle": "_oracle",
    "Perceptron": "_solvers.online",
    "Structure": "_structure",
    "StructuredEstimator": "_estimator",
    "StructuredProblem": "_problem",
    "StructuredSVM": "_machine",
    "Subgradient": "_solvers.online",
    "Surrogate": "_surrogates",
    "Tagger": "_tagging.tagger",
    "Template": "_tagging.template",
    "check_structure": "_checker",
    "chunk_scores": "_tagging.chunks",
    "read_conll": "_files.conll",
    "read_crfsuite": "_files.crfsuite",
    "read_svmhmm": "_files.svmlight",
    "read_svmlight": "_files.svmlight",
}

__all__ = list(_HOMES)

__getattr__ = lazy_exports(__name__, _HOMES)
