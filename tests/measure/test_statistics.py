"""The decisions of bench and tune, on a simulated machine with heavy-tailed, drifting noise."""

import math
import random

import pytest

from ortcfg.measure.rounds import Rounds
from ortcfg.measure.subjects.subject import Candidate
from ortcfg.measure.tuning.confirming import Confirmation
from ortcfg.measure.tuning.judging import Goal
from ortcfg.measure.tuning.search import Search
from ortcfg.measure.workers.processes import OutOfTime
from ortcfg.results.difference import Difference
from ortcfg.results.metrics import METRICS, Sample
from ortcfg.results.statistics import estimate, log_ratios, t_quantile
from ortcfg.settings.values import Settings

ONE_THREAD = {"session.intra_op_num_threads": 1}
CACHE = {"cache.enabled": True}
CHANGES = [ONE_THREAD, CACHE, *({"session.dynamic_block_base": n} for n in range(1, 9))]
STOCK = Candidate("stock", Settings())
PROMPT = "latency of the prompt"
RUNS = 400


class Machine:
    def __init__(self, seed, effects=lambda settings, metric: 1, noise=0.05, seconds=0.9):
        self.random, self.effects, self.noise = random.Random(seed), effects, noise
        self.seconds, self.samples_cut_short = seconds, 0
        self.now, self.drift, self.differences = 0.0, 0.0, {}

    def sample(self, candidate, round_, seconds_left):
        self.now += min(self.seconds, seconds_left)
        if seconds_left < self.seconds:
            self.samples_cut_short += 1
            raise OutOfTime
        self.drift += self.random.gauss(0.1, 0.6) * self.noise
        stall = (self.random.paretovariate(1.5) - 1) * self.noise
        factor = math.exp(self.drift + self.random.gauss(0, self.noise)) * (1 + stall)
        metrics = {
            name: factor * self.effects(candidate.settings, name) for name in (*METRICS, PROMPT)
        }
        return Sample(round_, metrics, [])

    def can_vouch_for(self, settings):
        return True

    def rounds(self, budget=60):
        return Rounds(self, lambda: self.now, budget, seed=self.random.getrandbits(32))

    def verdict(self):
        rounds, other = self.rounds(), Candidate("other", Settings().changed(CACHE))
        rounds.run_rounds([STOCK, other], 10)
        return estimate(
            log_ratios(rounds.samples["other"], rounds.samples["stock"], "p50"), "p50"
        ).verdict

    def search(self, limits=None, budget=60, changes=CHANGES, starts=(), metric="cpu"):
        search = Search(self.rounds(budget), STOCK, Goal(metric, limits or {}, 1e-4))
        search.run(changes, starts)
        return search


def gains(**by_root):
    """Each setting multiplies every metric by the factor given for its key's last word."""
    return lambda settings, _: math.prod(by_root.get(k.split(".")[-1], 1) for k in settings)


@pytest.mark.parametrize(
    "confidence, freedom, value",
    [(0.95, 1, 12.706), (0.95, 4, 2.776), (0.99, 9, 3.250), (0.9, 30, 1.697)],
)
def test_students_t(confidence, freedom, value):
    assert t_quantile(confidence, freedom) == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize("noise", [0.05, 0.2])
def test_equal_profiles_rarely_get_a_verdict(noise):
    verdicts = [Machine(seed, noise=noise).verdict() for seed in range(RUNS)]
    assert verdicts.count("inconclusive") >= 0.95 * RUNS


@pytest.mark.parametrize("factor, verdict", [(0.5, "better"), (2, "worse")])
def test_a_real_difference_gets_its_verdict(factor, verdict):
    verdicts = [Machine(seed, gains(enabled=factor)).verdict() for seed in range(RUNS)]
    assert verdicts.count(verdict) >= 0.9 * RUNS


def test_more_throughput_is_better_and_two_rounds_prove_nothing():
    assert estimate([0.5, 0.51, 0.52], "throughput").verdict == "better"
    assert estimate([0.5, 0.5], "throughput").verdict == "inconclusive"


@pytest.mark.parametrize("noise", [0.05, 0.2])
def test_tune_rarely_improves_on_equals(noise):
    assert sum(Machine(seed, noise=noise).search().improved for seed in range(RUNS)) <= 0.05 * RUNS


def test_tune_finds_the_gain_and_drops_what_adds_nothing():
    searches = [Machine(seed, gains(intra_op_num_threads=0.3)).search() for seed in range(100)]
    assert sum(search.improved and search.change == ONE_THREAD for search in searches) >= 90


def test_tune_combines_gains():
    effects = gains(intra_op_num_threads=0.3, enabled=0.5)
    searches = [Machine(seed, effects).search() for seed in range(100)]
    assert sum(search.improved and search.change == ONE_THREAD | CACHE for search in searches) >= 75


def test_slow_samples_still_confirm_a_gain():
    effects = gains(intra_op_num_threads=0.5, enabled=0.9)
    searches = [Machine(seed, effects, noise=0.08, seconds=2.3).search() for seed in range(200)]
    assert sum(search.improved and search.change == ONE_THREAD for search in searches) >= 160


@pytest.mark.parametrize("spinning_gain", [0.2, 0.5])
def test_one_thread_is_never_combined_with_a_setting_of_its_workers(spinning_gain):
    effects = gains(intra_op_num_threads=0.3, allow_spinning=spinning_gain)
    changes = [ONE_THREAD, {"session.intra_op.allow_spinning": False}]
    search = Machine(0, effects, 0.01).search(changes=changes)
    assert search.improved
    assert search.change in changes


def test_a_limit_rules_out_the_best():
    def effects(settings, metric):
        slower = 100 if metric == "p95" else 0.2
        return gains(intra_op_num_threads=slower, enabled=0.5)(settings, metric)

    assert Machine(0, effects, 0.01).search({"p95": 20}).change == CACHE


def test_outputs_outside_the_tolerance_rule_out_the_best():
    machine = Machine(0, gains(intra_op_num_threads=0.2, enabled=0.5), 0.01)
    machine.differences["session.intra_op_num_threads=1"] = Difference(0.01)
    assert machine.search().change == CACHE


@pytest.mark.parametrize("budget", [1, 5, 12, 20, 35, 60])
def test_the_budget_is_kept(budget):
    """By planning: no sample is begun that the deadline would have to cut short."""
    for seed in range(20):
        machine = Machine(seed, gains(enabled=0.5))
        machine.search(budget=budget)
        machine.rounds(machine.now + budget).run_rounds([STOCK], 1000)
        assert machine.samples_cut_short == 0


@pytest.mark.parametrize("budget", [10, 15, 20, 30])
def test_a_short_budget_keeps_time_to_confirm_a_large_gain(budget):
    effects = gains(intra_op_num_threads=1 / 24)
    searches = [Machine(seed, effects).search(budget=budget) for seed in range(100)]
    assert sum(search.improved and search.decided for search in searches) >= 95


@pytest.mark.parametrize("budget", [1, 2, 4, 6])
def test_running_out_of_time_is_undecided_and_the_suggested_time_decides(budget):
    effects = gains(intra_op_num_threads=1 / 24)
    short = Machine(0, effects).search(budget=budget)
    assert (short.improved, short.decided) == (False, False)
    assert Machine(0, effects).search(budget=short.seconds_needed()).improved


def test_the_baseline_is_kept_only_after_every_change_was_tried():
    for seed in range(200):
        search = Machine(seed).search(budget=1 + seed % 40)
        assert search.improved or not (search.decided and search.untried)


def test_a_search_with_nothing_to_gain_is_decided_in_the_suggested_time():
    budget = Machine(0).search(budget=3).seconds_needed()
    assert sum(Machine(seed).search(budget=budget).decided for seed in range(100)) >= 95


def test_time_left_by_a_lucky_change_goes_to_those_not_yet_tried():
    changes = [{"session.dynamic_block_base": n} for n in range(1, 36)] + [CACHE]
    searches = [Machine(seed, gains(enabled=0.2)).search(changes=changes) for seed in range(100)]
    assert sum(search.improved and search.change == CACHE for search in searches) >= 40


def only_in(**factors_by_key):
    """Each setting, by its key's last word, multiplies some metrics. All are 100 without it."""

    def effects(settings, metric):
        own = (factors_by_key.get(key.split(".")[-1], {}) for key in settings)
        return 100 * math.prod(factors.get(metric, 1) for factors in own)

    return effects


@pytest.mark.parametrize("gain_in_cpu", [0.3, 1])
def test_a_gain_in_another_metric_stays_in(gain_in_cpu):
    effects = only_in(intra_op_num_threads={"cpu": gain_in_cpu}, enabled={"pss": 0.5})
    wanted = CACHE | (ONE_THREAD if gain_in_cpu < 1 else {})
    searches = [Machine(seed, effects, 0.01).search(budget=120) for seed in range(20)]
    assert sum(each.improved and wanted.items() <= each.change.items() for each in searches) >= 17


def test_a_gain_in_another_metric_is_not_bought_with_the_objective():
    effects = only_in(enabled={"pss": 0.5, "cpu": 1.15})
    assert not any(Machine(seed, effects, 0.01).search().improved for seed in range(20))


@pytest.mark.parametrize("metric, winner", [("mean", CACHE), ("p95", CACHE), ("cpu", ONE_THREAD)])
def test_lower_latency_makes_no_kind_of_call_slower(metric, winner):
    effects = only_in(intra_op_num_threads={metric: 0.5, PROMPT: 1.2}, enabled={metric: 0.9})
    machines = [Machine(seed, effects, 0.01) for seed in range(20)]
    searches = [each.search(changes=[ONE_THREAD, CACHE], metric=metric) for each in machines]
    winners = [search.change for search in searches if search.improved]
    assert len(winners) >= 16 and all(winner.items() <= each.items() for each in winners)
    assert metric == "cpu" or all(each == winner for each in winners)


def test_there_is_no_answer_until_every_start_was_tried():
    starts = [CACHE, *CHANGES[2:], ONE_THREAD]
    effects = gains(enabled=0.5, intra_op_num_threads=0.1)
    for budget in range(2, 40):
        search = Machine(budget, effects, 0.01).search(budget=budget, changes=[], starts=starts)
        assert not search.decided or ONE_THREAD.items() <= search.change.items()
    assert search.improved


@pytest.mark.parametrize("run_seconds, winner", [(1.5, CHANGES[2]), (2.5, ONE_THREAD)])
def test_a_command_that_is_as_quick_as_its_replay_ranks_the_finalists(run_seconds, winner):
    replay = Machine(0, gains(intra_op_num_threads=0.5, dynamic_block_base=0.8), 0.01)
    effects = gains(intra_op_num_threads=0.8, dynamic_block_base=0.5)
    command = Machine(1, effects, 0.01, run_seconds)

    def clock():
        return replay.now + command.now

    goal, runs = Goal("cpu", {}, 1e-4), Rounds(command, clock, 120, seed=0)
    runs.expect_samples_of(run_seconds)
    confirmation = Confirmation(runs, STOCK, goal)
    search = Search(Rounds(replay, clock, 120, seed=0), STOCK, goal, confirmation=confirmation)
    search.run([ONE_THREAD, CHANGES[2]])
    assert search.improved and search.change == winner


def test_a_gain_that_three_noisy_rounds_hide_is_not_given_up():
    times = iter([1.3, 0.85, 1.0, *[0.7] * 12])
    machine = Machine(0, noise=0)
    sample = machine.sample

    def noisy_sample(candidate, *rest):
        factor = next(times) if candidate.settings else 1
        machine.effects = lambda *_: factor
        return sample(candidate, *rest)

    machine.sample = noisy_sample
    confirmation = Confirmation(machine.rounds(), STOCK, Goal("cpu", {}, 1e-4))
    winner = Candidate("winner", Settings().changed(ONE_THREAD))
    assert confirmation.rule_on(winner, may_give_up=True) == "confirmed"
