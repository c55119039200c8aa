"""The usual stack: Hydra, a Lightning Trainer on DataLoaders, and the stock MLFlowLogger.

    python lightning_stack.py [-m] path=pima.csv optimizer=sgd epochs=1000

The last column is the target. A run stores its curves, test AUC, two figures and a checkpoint.
"""

import argparse
import tempfile
from dataclasses import asdict, dataclass

import hydra
import lightning
import matplotlib.pyplot as plt
import pandas as pd
import torch
from hydra.core.config_store import ConfigStore
from lightning.pytorch.loggers import MLFlowLogger
from omegaconf import DictConfig, OmegaConf
from sklearn import metrics
from sklearn.model_selection import train_test_split
from torch.utils.data import DataLoader, TensorDataset


@dataclass
class Settings:
    path: str = "iris.csv"
    optimizer: str = "adam"
    lr: float = 0.01
    l2: float = 0.0
    epochs: int = 100
    batch_size: int = 32
    seed: int = 0


class Softmax(lightning.LightningModule):
    def __init__(self, columns: int, classes: int, settings: Settings) -> None:
        super().__init__()
        self.layer, self.settings = torch.nn.Linear(columns, classes), settings

    def measure(self, name: str, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        logits = self.layer(x)
        loss = torch.nn.functional.cross_entropy(logits, y)
        right = logits.argmax(1).eq(y).float().mean()
        self.log_dict(
            {f"{name}/loss": loss, f"{name}/accuracy": right}, on_step=False, on_epoch=True
        )
        return loss

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return self.measure("train", *batch)

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        self.measure("val", *batch)

    def test_step(self, batch: list[torch.Tensor]) -> None:
        self.measure("test", *batch)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rule = torch.optim.SGD if self.settings.optimizer == "sgd" else torch.optim.Adam
        return rule(self.parameters(), self.settings.lr, weight_decay=self.settings.l2)


def split(path: str) -> list[TensorDataset]:
    table = pd.read_csv(path)
    x = torch.tensor(table.iloc[:, :-1].to_numpy(), dtype=torch.float32)
    y = torch.tensor(pd.factorize(table.iloc[:, -1], sort=True)[0])
    rest, test = train_test_split(range(len(y)), test_size=0.2, stratify=y, random_state=0)
    train, val = train_test_split(rest, test_size=0.25, stratify=y[rest], random_state=0)
    x = (x - x[train].mean(0)) / x[train].std(0)
    return [TensorDataset(x[rows], y[rows]) for rows in (train, val, test)]


# Hydra 1.3 cannot build its flags under Python 3.14 without this.
argparse.ArgumentParser._check_help = lambda *_: None


@hydra.main(None, "settings", "1.3")
def main(config: DictConfig) -> None:
    settings = OmegaConf.to_object(config)
    torch.manual_seed(settings.seed)
    train, val, test = split(settings.path)
    x, y = test.tensors
    model = Softmax(x.shape[1], int(y.max()) + 1, settings)
    logger = MLFlowLogger("baseline", tracking_uri="sqlite:///mlflow.db")
    logger.log_hyperparams(asdict(settings))
    off = dict.fromkeys(
        ("enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
    )
    trainer = lightning.Trainer(max_epochs=settings.epochs, logger=logger, **off)
    trainer.fit(model, DataLoader(train, settings.batch_size, True), DataLoader(val, len(val)))
    trainer.test(model, DataLoader(test, len(test)), verbose=False)

    chances = model.layer(x).softmax(1).detach()
    auc = metrics.roc_auc_score(y, chances if y.max() > 1 else chances[:, 1], multi_class="ovr")
    logger.log_metrics({"test/roc_auc": auc})
    for name, display in (
        ("confusion.png", metrics.ConfusionMatrixDisplay.from_predictions(y, chances.argmax(1))),
        ("roc.png", metrics.RocCurveDisplay.from_predictions(y == 1, chances[:, 1])),
    ):
        logger.experiment.log_figure(logger.run_id, display.figure_, name)
        plt.close(display.figure_)
    with tempfile.TemporaryDirectory() as folder:
        trainer.save_checkpoint(f"{folder}/model.ckpt")
        logger.experiment.log_artifacts(logger.run_id, folder)


if __name__ == "__main__":
    ConfigStore.instance().store("settings", Settings)
    main()
