import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from toys import blurred, kill_at, learn, pair, quick

import c3nn
from c3nn.core.filter import ring_basis
from c3nn.errors import InputError
from c3nn.learn import trial_draws, tuning
from c3nn.learn.csv_files import read_table, write_table
from c3nn.learn.journal import finished_trials
from c3nn.learn.paper_trainer import PaperTrainer
from c3nn.learn.sample import Sample
from c3nn.learn.workspace import open_workspace

CLASSES = pair(blurred(0.5), blurred(2, seed=1))
FIXED = {"learning_rate": 0.1, "phi": 0.8}


def trials_of(settings, folder, *share):
    sample = Sample(CLASSES, settings)
    workspace = open_workspace(folder / "state", sample, settings)
    tuning.run_trials(sample, settings, workspace, *share)
    return tuning.trial_table(settings, workspace)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return learn(CLASSES, quick(), tmp_path_factory.mktemp("run"))


def test_correlation_lengths_are_told_apart_by_order_two(run):
    summary = run.summary
    assert summary["accuracy"]["test"] > 0.9
    assert summary["activations"][0]["order"] == 2
    assert [moment["first"] for moment in summary["moments"]] == [0, 1, 0]


@pytest.mark.parametrize("split", ["validation", "test"])
def test_gains_add_up_to_the_total(run, split):
    gains = [activation[f"{split}_gain"] for activation in run.summary["activations"]]
    assert sum(gains) == pytest.approx(run.summary["accuracy"][split] - 0.5)


def test_the_stored_moments_are_those_of_the_stored_filter(run):
    expected = c3nn.moments(
        torch.tensor(CLASSES[1].maps).double() - run.summary["offset"][0],
        torch.tensor(run.weights),
        3,
    )
    stored = run.moments.query("label == 1")[["c1_1", "c1_2", "c1_3"]]
    assert (abs(stored - expected[:, 0].numpy()) < 1e-3 * stored.std()).all(axis=None)


def test_nothing_is_chosen_on_test_maps(run, tmp_path):
    maps = CLASSES[0].maps.copy()
    maps[run.moments.query("label == 0 and split == 'test'")["map"]] = blurred(3, 12, seed=5)
    other = learn(pair(maps, CLASSES[1].maps), quick(), tmp_path)
    np.testing.assert_array_equal(other.weights, run.weights)
    unseen = [name for name in run.path if name != "test_accuracy"]
    pd.testing.assert_frame_equal(other.path[unseen], run.path[unseen], rtol=1e-4, atol=1e-4)
    assert other.summary["accuracy"]["test"] < 0.7


@pytest.mark.parametrize("unit", [1e-6, 1e12])
def test_the_maps_units_change_no_result(run, tmp_path, unit):
    scaled = learn(pair(*(each.maps * np.float32(unit) for each in CLASSES)), quick(), tmp_path)
    assert scaled.summary["accuracy"] == run.summary["accuracy"]
    orders = [[each["order"] for each in r.summary["activations"]] for r in (scaled, run)]
    assert orders[0] == orders[1]


def test_a_common_offset_changes_no_result(run, tmp_path):
    raised = learn(pair(*(each.maps + np.float32(30) for each in CLASSES)), quick(), tmp_path)
    assert raised.summary["accuracy"] == run.summary["accuracy"]
    np.testing.assert_allclose(raised.moments["c1_2"], run.moments["c1_2"], rtol=1e-2, atol=1e-4)


def test_two_draws_of_one_distribution_are_at_chance(tmp_path):
    classes = pair(blurred(1, 600), blurred(1, 200, seed=1))
    settings = quick(hyperparameters=FIXED, batch_size=256, split={"test": 0.5}, resamples=50)
    low, high = learn(classes, settings, tmp_path).summary["test_interval"]
    assert 0.35 < low < 0.5 < high < 0.65


def test_a_larger_gamma_gives_a_lighter_filter(tmp_path):
    light, heavy = (
        learn(CLASSES, quick(hyperparameters=FIXED | {"gamma": g}), tmp_path / str(g)).weights.sum()
        for g in (1, 0)
    )
    assert light < heavy / 2


def test_training_stops_when_the_weights_do(tmp_path):
    settings = quick(hyperparameters=FIXED | {"phi": 0.3}, epochs=100)
    rates = learn(CLASSES, settings, tmp_path).training["learning_rate"]
    assert 2 < len(rates) < 8
    np.testing.assert_allclose(rates, 0.1 * 0.3 ** np.arange(len(rates)))


@pytest.mark.parametrize("optimizer", ["Adam", "RMSprop", "SGD"])
def test_training_resumes_at_the_epoch(tmp_path, monkeypatch, optimizer):
    settings = quick(hyperparameters=FIXED | {"optimizer": optimizer})
    unbroken = learn(CLASSES, settings, tmp_path / "unbroken")
    kill_at(monkeypatch, PaperTrainer, "_descend", 8)  # 3 steps an epoch
    with pytest.raises(KeyboardInterrupt):
        learn(CLASSES, settings, tmp_path)
    kill_at(monkeypatch, PaperTrainer, "_descend", 4)  # so no earlier epoch may run again
    resumed = learn(CLASSES, settings, tmp_path)
    assert resumed.summary == unbroken.summary
    pd.testing.assert_frame_equal(resumed.training, unbroken.training, check_exact=True)


@pytest.fixture
def rehearsed(monkeypatch):
    monkeypatch.setattr(tuning, "REHEARSED_MAPS", 20)


def test_the_winner_is_not_trained_again_and_ends_as_if_trained_alone(tmp_path, monkeypatch):
    settings = quick(epochs=4, search={"order": (2, 4), "size": (3, 7), "filters": (1, 2)})
    trials_of(settings, tmp_path)
    kill_at(monkeypatch, PaperTrainer, "_descend", 1)
    tuned = learn(CLASSES, settings, tmp_path)
    monkeypatch.undo()
    choice = json.loads((tmp_path / "choice.json").read_text())
    fixed = quick(epochs=4, model=choice["model"], hyperparameters=choice["hyperparameters"])
    anew = learn(CLASSES, fixed, tmp_path / "anew")
    pd.testing.assert_frame_equal(tuned.training, anew.training, rtol=1e-3)
    np.testing.assert_allclose(tuned.weights, anew.weights, rtol=1e-2, atol=1e-5)


def test_a_slow_trial_that_ends_better_wins(tmp_path, monkeypatch):
    def slow(*_):
        return {"learning_rate": 0.01, "phi": 1.0, "gamma": 1e-3, "optimizer": "Adam"}

    monkeypatch.setattr(trial_draws, "_promising", slow)
    monkeypatch.setattr(
        trial_draws, "_first_guess", lambda _: slow() | {"learning_rate": 0.06, "phi": 0.05}
    )
    classes = pair(blurred(1), blurred(1.2, seed=1))
    for epochs, best in ((1, 0), (30, 1)):
        run = learn(classes, quick(trials=2, epochs=epochs), tmp_path / str(epochs))
        assert run.trials["validation_loss"].argmin() == best
        assert run.summary["hyperparameters"]["phi"] == (0.05, 1)[best]


def test_the_best_rehearsal_meets_the_first_guess_in_a_final_that_resumes(rehearsed, tmp_path):
    settings = quick(trials=5)
    rehearsals, unbroken = (
        trials_of(settings, tmp_path / "a"),
        learn(CLASSES, settings, tmp_path / "a"),
    )
    final = unbroken.trials.query("state == 'complete'")
    assert list(final["trial"]) == [0, rehearsals["validation_loss"][1:].idxmin()]
    assert list(unbroken.trials["state"]).count("pruned") == 3
    best = final.loc[final["validation_loss"].idxmin()]
    assert unbroken.summary["hyperparameters"]["gamma"] == pytest.approx(best["gamma"])

    trials_of(settings, tmp_path / "b")
    with pytest.MonkeyPatch.context() as patch:
        kill_at(patch, PaperTrainer, "_descend", 14)  # in the last epoch
        with pytest.raises(KeyboardInterrupt):
            learn(CLASSES, settings, tmp_path / "b")
        kill_at(patch, PaperTrainer, "_descend", 7)
        assert learn(CLASSES, settings, tmp_path / "b").summary == unbroken.summary


def test_a_cohort_of_rehearsals_resumes_at_the_epoch(rehearsed, tmp_path, monkeypatch):
    settings = quick(trials=2)
    unbroken = trials_of(settings, tmp_path / "unbroken")
    kill_at(monkeypatch, PaperTrainer, "_descend", 14)  # in the last epoch
    with pytest.raises(KeyboardInterrupt):
        trials_of(settings, tmp_path)
    kill_at(monkeypatch, PaperTrainer, "_descend", 7)
    resumed = trials_of(settings, tmp_path)
    pd.testing.assert_frame_equal(resumed, unbroken, check_exact=True)


def test_the_first_trials_try_every_order_and_later_ones_learn_from_them(tmp_path):
    settings = quick(trials=14, epochs=1, search={"order": (2, 5)})
    trials = trials_of(settings, tmp_path)
    assert trials["order"][1:9].value_counts().to_dict() == dict.fromkeys(range(2, 6), 2)
    assert trials["learning_rate"][:10].between(0.03, 0.3).all()
    assert trials["learning_rate"].is_unique
    earlier = [*finished_trials(next(tmp_path.glob("state/*.journal"))).values()][:10]
    assert (
        trial_draws.draw(settings, 10, earlier).params
        != trial_draws.draw(settings, 10, earlier[:3]).params
    )


def test_tuning_survives_a_kill_and_a_torn_line(run, tmp_path, monkeypatch):
    kill_at(monkeypatch, tuning, "record_trial", 3)
    with pytest.raises(KeyboardInterrupt):
        trials_of(quick(), tmp_path)
    (journal,) = tmp_path.glob("state/*.journal")
    journal.write_bytes(journal.read_bytes()[:-40])
    pd.testing.assert_frame_equal(
        learn(CLASSES, quick(), tmp_path).trials, run.trials, check_exact=True
    )
    assert all(json.loads(line) for line in journal.read_text().splitlines())


def test_more_trials_continue_the_study_and_another_space_does_not(run, tmp_path, monkeypatch):
    trials_of(quick(trials=2), tmp_path)
    kill_at(monkeypatch, tuning, "record_trial", 2)
    pd.testing.assert_frame_equal(learn(CLASSES, quick(), tmp_path).trials, run.trials, rtol=1e-3)
    monkeypatch.undo()
    assert trials_of(quick(search={"gamma": (20, 30)}), tmp_path)["gamma"].between(20, 30).all()


def test_another_basis_in_the_same_folder_starts_another_study(tmp_path):
    on_the_centre = np.zeros((3, 5, 5))
    on_the_centre[:, 2, 2] = 1
    for rings, weights in ((ring_basis(5), 25), (on_the_centre, 1)):
        np.save(tmp_path / "basis_5.npy", rings)
        assert np.count_nonzero(learn(CLASSES, quick(), tmp_path, tmp_path).weights) == weights


def test_workers_share_one_study(tmp_path):
    search = {"order": (2, 4), "size": (3, 7), "filters": (1, 2)}
    settings = quick(trials=5, search=search)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda worker: trials_of(settings, tmp_path, worker, 2), (0, 1)))
    trials = trials_of(settings, tmp_path, 5, 1)  # a share of none
    assert trials["trial"].tolist() == [0, 1, 2, 3, 4]
    assert trials["gamma"].nunique() == 5
    assert set(trials["size"]) == {3, 7}


def test_a_diverging_trial_fails_and_the_study_goes_on(tmp_path):
    trials = trials_of(quick(trials=6, search={"learning_rate": (1, 1e30)}), tmp_path)
    assert {"failed", "complete"} <= set(trials["state"])
    assert trials.query("state == 'failed'")["reason"].str.contains("diverged").all()


def test_if_every_trial_fails_the_message_says_why(tmp_path):
    with pytest.raises(InputError, match=r"none of the 3 .* learning rate, 1e\+30, is too high"):
        learn(CLASSES, quick(search={"learning_rate": (1e30, 1e30)}), tmp_path)


def test_batches_are_read_in_pieces(monkeypatch):
    monkeypatch.setattr("c3nn.learn.streaming.PIECE", 16**3)
    sample, sizes = Sample(CLASSES, quick(trainer=None)), []
    maps = sample.measure(lambda piece: sizes.append(len(piece)) or piece, np.arange(120))
    np.testing.assert_array_equal(maps, np.concatenate([each.maps for each in CLASSES]))
    assert max(sizes) == 16


def test_text_in_tables_stays_text(tmp_path):
    table = pd.DataFrame({"group": ["=1+1", "007", "NA", "'a", "-1", 'a,"b"'], "value": -0.1})
    write_table(tmp_path / "table.csv", table)
    assert "\n'=1+1,-0.1\n" in (tmp_path / "table.csv").read_text()
    pd.testing.assert_frame_equal(read_table(tmp_path / "table.csv"), table)
