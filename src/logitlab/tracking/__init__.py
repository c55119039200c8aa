"""The MLflow store. Only this package imports mlflow, and only when it is called."""
