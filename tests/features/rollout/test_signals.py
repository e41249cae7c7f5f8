"""Checks, freezes and notifications."""

import json
from datetime import timedelta

import pytest

from stackgen.model.inputs.signals import stamp
from tests.project import git


def checked(fleet, check, more="", top=""):
    fleet.waves(canary=f"checks: [{json.dumps({'name': 'c', **check})}]{more}", top=top)
    fleet.ship("1.1.0")
    assert fleet.step() == ["canary moved"]


def step(fleet, code=0, **states):
    fleet.report(**states)
    return fleet.json("rollout", "step", "--reports", fleet.reports, code=code)["events"]


def with_origin(fleet):
    git(fleet.root.parent, "init", "--bare", "--initial-branch=main", "origin.git")
    fleet.commit()
    fleet.git("remote", "add", "origin", fleet.root.parent / "origin.git")


@pytest.mark.parametrize(
    ("query", "bounds", "event", "seen"),
    [
        ("vector(0.004)", {"max": 0.01}, "passed", "check c: 0.004"),
        ("0.5", {"max": 0.01}, "failed", "check c: 0.5, above 0.01"),
        ("vector(1) or label_replace(vector(0), 'a', 'b', '', '')", {"min": 1}, "failed", "0, below 1"),
        ("vector(1) / 0", {"max": 5}, "failed", "inf, above 5"),
    ],
)
def test_a_query_decides_and_its_value_is_recorded(fleet, prometheus, query, bounds, event, seen):
    checked(fleet, {"prometheus": {"url": prometheus.url, "query": query, **bounds}})
    first = step(fleet, code=int(event == "failed"))[0]
    assert first["event"] == event
    assert seen in first["detail"]


@pytest.mark.parametrize(
    ("query", "seen"),
    [("nothing", "no data"), ("vector(0) / 0", "NaN"), ("sum(", "Prometheus says"), ("time()[1m:]", "")],
)
def test_an_unknown_answer_runs_into_the_deadline(fleet, prometheus, query, seen):
    checked(fleet, {"prometheus": {"url": prometheus.url, "query": query, "max": 1}})
    assert step(fleet) == []
    fleet.wait(31)
    assert f"not ready within 30m: check c: {seen}" in step(fleet, code=1)[0]["detail"]


@pytest.mark.parametrize("matcher", ['="${{ vars.odd }}"', "='${{ vars.odd }}'", '=~"${{ vars.odd }}"'])
def test_a_value_stays_text_in_a_query(fleet, prometheus, matcher):
    odd = """a"} or vector(0) #'\\|.*"""
    prometheus.export({f"errors{{site={json.dumps(odd)}}}": 7, 'errors{site="other"}': 99})
    fleet.group("odd", f"vars: {json.dumps({'odd': odd})}")
    checked(fleet, {"prometheus": {"url": prometheus.url, "query": f"errors{{site{matcher}}}", "max": 1}})
    assert "check c: 7, above 1" in step(fleet, code=1)[0]["detail"]


def test_a_check_is_asked_once_ready_and_until_the_soak_ends(fleet, web, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret")
    fleet.group("odd", "vars: {odd: 'a/b?c#d'}")
    url = web.url + "/${{ cluster.name }}/${{ vars.odd }}?x=1"
    checked(fleet, {"http": {"url": url, "tokenFromEnv": "TOKEN"}}, ", soak: 10m")
    assert step(fleet, canary="progressing") == []
    assert web.requests == []
    assert [x["event"] for x in step(fleet)] == ["soaking"]
    fleet.wait(11)
    events = step(fleet)
    assert events[0]["event"] == "passed"
    assert "s3cret" not in str(events)
    step(fleet)
    assert web.requests == [("/canary/a%2Fb%3Fc%23d?x=1", "Bearer s3cret")] * 2


@pytest.mark.parametrize("status", [302, 503])
def test_a_bad_answer_in_the_soak_rolls_back(fleet, web, status):
    checked(fleet, {"http": {"url": web.url}}, ", soak: 10m", "onFailure: rollback")
    step(fleet)
    web.status = status
    assert f"check c: status {status}" in step(fleet, code=1)[0]["detail"]
    assert fleet.on("1.1.0") == []
    assert len(web.requests) == 2


def test_a_command_gets_no_shell(fleet):
    fleet.write("smoke.sh", '#!/bin/sh\nprintf "%s|" "$@" > seen\ntest -e fine')
    (fleet.root / "smoke.sh").chmod(0o755)
    fleet.group("odd", "vars: {odd: '$(touch fine); a b'}")
    checked(fleet, {"command": ["./smoke.sh", "${{ vars.odd }}", 5]})
    assert "check c: exit code 1" in step(fleet, code=1)[0]["detail"]
    assert (fleet.root / "seen").read_text() == "$(touch fine); a b|5|"


@pytest.mark.parametrize(
    "check", [{"command": ["./missing"]}, {"command": ["sleep", "60"], "timeout": "0.1s"}]
)
def test_a_command_with_no_answer_never_passes(fleet, check):
    checked(fleet, check)
    assert step(fleet) == []


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("http: {url: 'https://${{ vars.domian }}/'}", "domian"),
        ("http: {url: 'https://${{ \"a@b\" }}/'}", "can't stand in a host's name"),
        ("http: {url: 'https://x/${{ \"..\" }}/y'}", "would lead the address elsewhere"),
        ("http: {url: '${{ cluster.name }}'}", "not a web address"),
        ("http: {url: 'https://u:p@x/'}", "holds credentials"),
        ("prometheus: {url: 'http://x', query: 'a > ${{ \"0 or 1\" }}', max: 1}", "outside quotes"),
        ("prometheus: {url: 'http://x', query: up}", "could never fail"),
        ("command: ['${{ cluster.name }}']", "can't be an expression"),
        ("command: [a], http: {url: 'http://x'}", "exactly one"),
    ],
)
def test_a_bad_check_is_found_before_a_rollout(fleet, check, message):
    fleet.waves(canary=f"checks: [{{name: c, {check}}}]")
    said = fleet.run("validate", code=2).stderr
    assert message in said
    assert "stackgen.yaml:6" in said


@pytest.mark.parametrize("read", ["vars.domain", "vars.derived", "cluster.labels.team", "cluster.facts.x"])
def test_a_check_may_not_read_what_a_tenant_can_set(fleet, read):
    fleet.write("inventory/blue/README.md", "#")
    fleet.group("provider", "vars: {domain: a, derived: '${{ vars.domain }}', own: b}")
    policy = "\npolicies: {inventory/blue: {vars: [domain], labels: [team], settings: [facts.x]}}"
    check = "checks: [{name: c, http: {url: 'https://${{ %s }}/'}}]"
    fleet.waves(canary=check % read, top=policy)
    assert "since inventory/blue can set it" in fleet.refused()
    fleet.waves(canary=check % "vars.own", top=policy)
    fleet.run("render")


def test_a_freeze_holds_its_clusters_and_no_rollback(fleet):
    end = stamp(fleet.time + timedelta(hours=2))
    fleet.waves(top=f"freezes: [{{from: 2020-01-01, until: {end}, reason: Easter, selector: ring=prod}}]")
    fleet.ship("1.1.0")
    assert [fleet.step(), fleet.step()] == [["canary moved"], ["canary passed"]]
    status = fleet.status()
    assert (status["waitingFor"], status["earliestFinish"]) == (
        f"the end of a freeze (Easter), at {end}",
        end,
    )
    fleet.wait(120)
    assert fleet.step() == ["prod-1 moved", "prod-2 moved"]
    fleet.waves(top="freezes: [{from: 2020-01-01T00:00Z, until: 2999-01-01T00:00Z}]")
    fleet.run("rollout", "rollback")
    assert fleet.on("1.1.0") == []


@pytest.mark.parametrize(
    ("freeze", "message"),
    [
        ("from: soon, until: 2030-01-01", "is not a time"),
        ("from: 2030-01-02, until: 2030-01-01", "ends before"),
    ],
)
def test_a_bad_freeze(fleet, freeze, message):
    fleet.waves(top=f"freezes: [{{{freeze}}}]")
    assert message in fleet.refused()


def test_notifications_are_sent_once_and_tried_again(fleet, web, monkeypatch):
    monkeypatch.setenv("HOOK", f"{web.url}/T0/s3cret")
    fleet.waves(prod="approval: true", top="notify: [{urlFromEnv: HOOK, events: [approval, halted]}]")
    fleet.ship("1.1.0")
    with_origin(fleet)
    for _ in range(3):
        fleet.step("--push")
    assert [(x["event"], x["rollout"]) for x in web.bodies] == [("approval", "base/stable")]
    fleet.run("rollout", "approve", "--push")
    fleet.step("--push")
    web.status = 500
    fleet.report(prod_1="failed", more={"message": "<!channel> it broke"})
    said = fleet.run("rollout", "step", "--push", "--reports", fleet.reports, code=1).stderr
    assert "the webhook in $HOOK was not told: it answered 500" in said
    assert "s3cret" not in said + fleet.git("log", "--patch")
    assert fleet.status()["phase"] == "halted"
    web.status = 200
    fleet.edit("stackgen.yaml", "urlFromEnv", "format: slack, urlFromEnv")
    fleet.commit()
    for _ in range(2):
        fleet.step("--push", code=1, fresh=False)
    assert [x["text"] for x in web.bodies[1:]] == [
        "Rollout base/stable halted: prod-1 failed in wave prod: app: &lt;!channel&gt; it broke"
    ]
