"""Making a store ready to be browsed, and the links into it."""

from contextlib import suppress

from ..base.errors import LogitlabError
from . import reading, views
from .metrics import RANK
from .ownership import mark_dead_runs
from .reading import StoredRun
from .store import Store
from .tags import PARENT
from .views import SweepOrder, View

_MOST_EXPERIMENTS = 30


def mark_all_dead_runs(store: Store) -> None:
    mark_dead_runs(store, list(reading.experiments(store).values()))


def views_to_open(store: Store, run: StoredRun | None) -> dict[str, View]:
    """By what to call them: the run's own view, and then those of each experiment, latest first."""
    store.open(create=False)
    with store.client() as client:
        found = [e for e in client.search_experiments(max_results=1000) if views.has_views(e)]
    latest = reading.last_started(store, [experiment.experiment_id for experiment in found])
    first = [stored.experiment_id for stored in (run, latest) if stored]
    ids = list(dict.fromkeys([*first, *(experiment.experiment_id for experiment in found)]))
    titled = _sweep_views(store, run) if run else {}
    for experiment_id in ids[: 1 if run else _MOST_EXPERIMENTS]:
        titled |= _experiment_views(store, experiment_id, run or latest)
    return titled


def _experiment_views(
    store: Store, experiment_id: str, wanted: StoredRun | None
) -> dict[str, View]:
    with suppress(LogitlabError):  # the store may be read-only
        views.save_experiment_views(store, experiment_id, ())
    with store.client() as client:
        experiment = client.get_experiment(experiment_id)
    target = wanted.params.get("dataset.target") if wanted else None
    own = sorted(views.experiment_views(experiment), key=lambda view: view.title != target)
    return {f"{experiment.name}, {v.title}" if own[1:] else experiment.name: v for v in own}


def _sweep_views(store: Store, run: StoredRun) -> dict[str, View]:
    """Of a sweep, or of a trial's sweep. One that was stopped at once gets its view now."""
    if run.kind not in ("sweep", "trial"):
        return {}
    sweep_id = run.tags[PARENT] if run.kind == "trial" else run.id
    view = views.sweep_view(run.experiment_id, sweep_id)
    with suppress(LogitlabError):
        if not views.is_saved(store, view):
            trials = reading.trials_in(store, run.experiment_id, sweep_id)
            keys = list(dict.fromkeys(key for trial in trials for key in trial.swept))
            folded = any("cv/log_loss" in trial.metrics for trial in trials)
            order = SweepOrder(f"{'cv' if folded else 'val'}/log_loss", True, keys)
            has_ranks = any(RANK in trial.metrics for trial in trials)
            views.save_sweep_view(store, run.experiment_id, sweep_id, order, has_ranks)
    return {view.title.lower(): view}
