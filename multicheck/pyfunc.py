"""A bundle as an MLflow model. One small file beside it names this module, so nothing is pickled or stored twice."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from multicheck.data.vocabulary import Mapping as Names
from multicheck.registry import Resolved
from multicheck.schema import Pair
from multicheck.verifier import Verifier


class VerifierModel:
    def __init__(self, verifier: Verifier) -> None:
        self.verifier = verifier

    def predict(
        self, model_input: pd.DataFrame | Sequence[Mapping[str, object]] | Mapping[str, object]
    ) -> pd.DataFrame:
        """A row of verdicts for each row of pairs. Other columns, such as the label, are ignored."""
        single = isinstance(model_input, Mapping) and not pd.api.types.is_list_like(next(iter(model_input.values())))
        frame = pd.DataFrame([model_input] if single else model_input)
        frame = frame.set_axis(Names().meanings([str(name) for name in frame.columns]), axis="columns")
        rows = frame.loc[:, frame.columns.isin(list(Pair.model_fields))].to_dict("records")
        pairs = [Pair.model_validate({name: cell for name, cell in row.items() if pd.notna(cell)}) for row in rows]
        return pd.DataFrame([verdict.model_dump(mode="json") for verdict in self.verifier.verify(pairs)], frame.index)


def _load_pyfunc(path: str) -> VerifierModel:
    """MLflow calls this by name."""
    from mlflow.models import Model

    return VerifierModel(Verifier(Resolved(Path(path), f"run/{Model.load(path).run_id[:8]}")))
