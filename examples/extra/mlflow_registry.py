"""Register a certified model with MLflow, and serve decisions where it would serve predictions.

Needs `pip install mlflow`. It writes a registry into the folder `mlruns`.
"""

import os
import pickle
from importlib.metadata import version
from pathlib import Path

import mlflow
import pandas as pd
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

import surefloor as sf


class Decisions(mlflow.pyfunc.PythonModel):
    """A model with its certificate. One registered version holds both, so they always match."""

    def load_context(self, context):
        self.model = pickle.loads(Path(context.artifacts["model"]).read_bytes())

    def predict(self, context, model_input: pd.DataFrame, params=None) -> pd.DataFrame:
        return pd.DataFrame(self.model.decide(model_input).to_dict(as_series=False))


X, y = make_blobs(5000, centers=[[0, 0], [4, 0]], random_state=0)
model = sf.CertifiedClassifier(LogisticRegression()).fit(pd.DataFrame(X, columns=["a", "b"]), y)
Path("model.pkl").write_bytes(pickle.dumps(model))
model.certificate_.save("model.sfc")  # for `surefloor show` and `surefloor report`

os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"
mlflow.set_tracking_uri(Path("mlruns").absolute().as_uri())  # or your own tracking server
logged = mlflow.pyfunc.log_model(
    name="decisions",
    python_model=Decisions(),
    artifacts={"model": "model.pkl", "certificate": "model.sfc"},
    metadata={"guarantee": str(model.certificate_.guarantee)},
    # surefloor travels with the model, so the server installs only these.
    code_paths=sf.__path__,
    pip_requirements=[
        f"{name}=={version(name)}"
        for name in ("lazy-loader", "numba", "pandas", "polars", "scikit-learn")
    ],
    registered_model_name="claims",
)

# `mlflow models serve -m models:/claims/1` gives the same answers over HTTP.
served = mlflow.pyfunc.load_model(f"models:/claims/{logged.registered_model_version}")
print(served.predict(pd.DataFrame({"a": [5.0, 2.0, 40.0], "b": 0.0})))
print(served.metadata.metadata["guarantee"])
