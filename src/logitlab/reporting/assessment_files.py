"""The tables and the picture that show an assessment, for training and evaluation runs alike."""

from collections.abc import Sequence

from ..evaluation.results import Assessment, Columns
from ..tables.writer import csv_bytes
from .charts import Chart
from .png import png_of
from .run_charts import confusion_chart, roc_chart


def assessment_files(assessment: Assessment, other_charts: Sequence[Chart]) -> dict[str, bytes]:
    classes = assessment.by_class["class"]
    confusion: Columns = {"actual": classes}
    confusion |= {
        f"predicted {name}": list(n) for name, n in zip(classes, zip(*assessment.confusion))
    }
    files = {
        "summary.png": png_of([*other_charts, confusion_chart(assessment), roc_chart(assessment)]),
        "confusion_matrix.csv": csv_bytes(confusion),
        "classification_report.csv": csv_bytes(assessment.by_class),
    }
    return files | ({"lift.csv": csv_bytes(assessment.lift)} if assessment.lift else {})
