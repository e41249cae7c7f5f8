"""Random fleets, with failures, delays, lost reports and steps whose result is never saved."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from stackgen.features.rollout.actions import promote
from stackgen.features.rollout.decide import step
from stackgen.features.rollout.trial import Evidence
from stackgen.features.rollout.waves import Cohort
from stackgen.model.inputs.rollout import Channel, Member, RolloutState, Wave
from stackgen.yamlio.documents import dump_rollouts, read_state


def random_cohorts(chance):
    def wave(number):
        settings = {
            "name": f"w{number}",
            "maxConcurrency": chance.choice(["1", "2", "7%", "34%", "100%"]),
            "maxFailures": chance.choice(["0", "0", "1", "25%"]),
            "soak": chance.choice(["0", "10m", "1h"]),
            "deadline": "3h",
        }
        return Cohort(Wave.model_validate(settings), [f"w{number}-{n}" for n in range(chance.randrange(7))])

    return [wave(number) for number in range(chance.randint(1, 4))]


def limit(text, size):
    return next(n for n in range(size + 1) if n * 100 >= int(text[:-1]) * size) if "%" in text else int(text)


def simulate(seed, healthy):
    """Checks each step against the simulation's own record, and returns the last state."""
    chance, now = random.Random(seed), datetime(2030, 1, 1, tzinfo=UTC)
    cohorts = random_cohorts(chance)
    names = [name for cohort in cohorts for name in cohort.clusters]
    channel = Channel(
        target="1", phase="finished", finished=["1"], clusters={n: Member(release="1") for n in names}
    )
    channel, _ = promote(channel, "2", again=False)
    fates = {
        name: "good" if healthy else chance.choice(["good"] * 8 + ["flaky", "broken", "silent"])
        for name in names
    }
    undo, moved, good_since, proven = chance.random() < 0.5, {}, {}, set()
    for _ in range(1500):
        now += timedelta(minutes=chance.randint(1, 9))
        evidence = {}
        for name, time in moved.items():
            state = "pending" if now - time < timedelta(minutes=12) or chance.random() < 0.2 else "ready"
            if fates[name] == "broken" or (fates[name] == "flaky" and chance.random() < 0.1):
                state = "failed"
            if fates[name] != "silent" and chance.random() < 0.9:
                evidence[name] = Evidence(state, now, now - timedelta(minutes=chance.randrange(10)))
        after, events = step(channel, cohorts, evidence, now, undo=undo)
        if chance.random() < 0.1:
            continue  # it crashed before saving
        if channel.phase != "running":
            assert (after, events) == (channel, [])
            return channel
        assert step(after, cohorts, evidence, now, undo=undo) == (after, []), "a second step changes nothing"
        for name, found in evidence.items():
            soak = next(cohort.soak for cohort in cohorts if name in cohort.clusters)
            if found.state == "failed":
                good_since.pop(name, None)
                proven.discard(name)
            elif found.state == "ready" and now - good_since.setdefault(name, now) >= soak:
                proven.add(name)
        for name in (event.cluster for event in events if event.kind == "moved"):
            assert name not in moved, "no cluster moves twice"
            moved[name] = now
            index = next(i for i, cohort in enumerate(cohorts) if name in cohort.clusters)
            failed = {other for other in moved if after.clusters[other].failure}
            for earlier in cohorts[:index]:
                unproven = set(earlier.clusters) - proven
                assert unproven <= failed, "no wave opens early"
                assert len(unproven) <= limit(earlier.wave.max_failures, len(earlier.clusters))
            own = cohorts[index]
            busy = (set(own.clusters) & moved.keys()) - proven - failed
            assert len(busy) <= limit(own.wave.max_concurrency, len(own.clusters))
        if events:
            after = read_state(
                RolloutState, dump_rollouts(RolloutState(channels={"c": after})), "", ""
            ).channels["c"]
        channel = after
    return channel


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_a_healthy_fleet_always_finishes(first):
    for seed in range(first, first + 50):
        channel = simulate(seed, healthy=True)
        assert channel.phase == "finished", seed
        assert {member.release for member in channel.clusters.values()} <= {"2"}


def test_a_troubled_fleet_keeps_the_rules():
    ends = [simulate(seed, healthy=False) for seed in range(200)]
    assert {channel.phase for channel in ends} >= {"finished", "halted", "rolled-back"}
    for channel in (channel for channel in ends if channel.phase == "rolled-back"):
        assert {member.release for member in channel.clusters.values()} == {"1"}


def test_percentages_round_up_in_whole_numbers():
    wave = Wave.model_validate({"name": "w", "maxConcurrency": "7%", "maxFailures": 5})
    assert [Cohort(wave, ["c"] * size).concurrency for size in (1, 100, 101)] == [1, 7, 8]
    assert Cohort(wave, ["c"] * 3).tolerance == 5
