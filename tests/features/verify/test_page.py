"""The fleet page, in Chromium."""

from datetime import timedelta

import pytest

from stackgen.features.verify.health.cluster import overruled, summarise
from stackgen.features.verify.page import fleet_page
from stackgen.model.report import (
    OLDER_AGENT,
    AddonReport,
    ClusterReport,
    LastGood,
    Report,
    RolloutReport,
    Verdict,
    WaveRow,
    now,
)
from tests.bed import waiting
from tests.bed.agent import Agent
from tests.bed.stage import said

NAMES = "tbody th"


def cluster(name, **states):
    addons = [
        AddonReport(
            name=addon, state=state, version="1.0.0", message=f"{addon} is {state}" * (state != "ready")
        )
        for addon, state in states.items()
    ]
    return summarise(name, [], addons)


FLEET = [
    cluster("a-fine", dns="ready", web="ready"),
    cluster("b-busy", dns="progressing", web="paused"),
    cluster("c-10", dns="ready", web="failed"),
    cluster("c-9", web="failed"),
    cluster("d-away", dns="unreachable", web="unreachable"),
]


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page. It must log no error, open no alert, and ask for nothing but itself."""
    file = tmp_path / "fleet.html"

    def open_page(clusters, **options):
        file.write_text(fleet_page(Report(time=now(), clusters=clusters, **options)), encoding="utf-8")
        browser.open(file.as_uri())

    yield open_page
    assert browser.seen("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening") == []
    assert {each["request"]["url"] for each in browser.seen("Network.requestWillBeSent")} == {file.as_uri()}


def test_worst_first_and_no_state_by_colour_alone(browser, show):
    show(FLEET, rollouts=["platform 2.0: wave 1 of 3"])
    assert browser.texts(NAMES) == ["c-9", "c-10", "d-away", "b-busy", "a-fine"]
    assert browser.texts("thead th") == ["Cluster", "State", "web", "dns"]
    assert browser.texts("tbody tr:nth-child(4) td") == [
        "… progressing",
        "‖ paused1.0.0",
        "… progressing1.0.0",
    ]
    assert browser.texts("#rollouts p") == ["platform 2.0: wave 1 of 3"]


def test_dead_and_unchecked_workloads(browser, show):
    good = LastGood(commit="c0ffee", changes=["version: 1 → 2", "<b>tag</b>: 1 → 2"])
    dead = AddonReport(name="web", state="failed", message="Deployment web/web has 0 of 2", last_good=good)
    read = summarise("dead", [], [dead]).model_copy(update={"workloads_unchecked": None})
    show([read, ClusterReport(name="older", state="ready")])
    assert browser.texts("tbody td:nth-child(2)") == ["✗ failed", "✓ readyworkloads unchecked"]
    browser.click("tbody tr:nth-child(2) td button")
    assert browser.texts("dialog dd")[-1] == OLDER_AGENT
    browser.click("dialog button")
    browser.click("tbody td:nth-child(3) button")
    assert browser.texts("dialog dd")[-2:] == ["c0ffee", "\n".join(good.changes)]


def test_filters(browser, show):
    show(FLEET)
    browser.click("#states .failed")
    browser.click("#states .ready")
    assert browser.texts(NAMES) == ["c-9", "c-10", "a-fine"]
    browser.evaluate("addon.value = 'dns'; addon.dispatchEvent(new Event('change'))")
    assert (browser.texts(NAMES), browser.texts("thead th")[2:]) == (["c-10", "a-fine"], ["dns"])
    browser.type("#search", "FINE 1.0")
    assert browser.texts(NAMES) == ["a-fine"]


def test_a_message_is_one_click_away(browser, show):
    show(FLEET)
    assert browser.texts("dialog") == []
    browser.click("tbody td:nth-child(3) .failed")
    assert browser.texts("#subject") == ["c-9 / web"]
    assert "web is failed" in browser.texts("dd")
    browser.click("dialog form button")
    assert browser.texts("dialog") == []


def test_a_blocked_or_unread_addon_leads_to_the_cause(browser, show):
    failed = AddonReport(name="ca", state="failed", message="no quota")
    blocked = AddonReport(name="web", state="progressing", message="blocked by ca", blocked_by=["ca"])
    away = overruled(FLEET[0], Verdict(state="unreachable", message="no route"))
    show([summarise("one", [], [failed, blocked]), away])
    for cell, cause in (
        ("td:nth-child(4) .progressing", "no quota"),
        ("td:nth-child(4) .unreachable", "no route"),
    ):
        browser.click(cell)
        assert cause in browser.texts("dd")
        browser.click("dialog form button")


def test_messages_stay_text(browser, show):
    text = (
        "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><!-- << 7 * 7 >> \u2028"
    )
    fields = dict.fromkeys(("name", "reason", "message", "hint", "version", "revision"), text)
    show([summarise(text, [], [AddonReport(state="failed", **fields)])])
    browser.click("tbody td:nth-child(3) button")
    assert browser.texts(NAMES) == [text]
    assert browser.texts("dd").count(text) == 6
    assert browser.evaluate("[window.ran ?? 0, document.images.length, document.scripts.length]") == [0, 0, 2]


def test_a_thousand_clusters_draw_only_a_page_of_rows(browser, show):
    addons = {f"addon-{number:02}": "ready" for number in range(20)}
    clusters = [cluster(f"c-{number}", **addons) for number in range(999)]
    show([*clusters, cluster("z-last", **addons | {"addon-19": "failed"})])
    assert browser.texts(NAMES)[0] == "z-last" and len(browser.texts(NAMES)) == 100
    assert browser.texts("#states button") == ["✗ 1 failed", "✓ 999 ready"]
    browser.click("#more")
    assert len(browser.texts(NAMES)) > 100
    browser.type("#search", "c-998")
    assert browser.texts(NAMES) == ["c-998"]


def focused(browser):
    return browser.evaluate("document.activeElement.ariaLabel ?? ''")


def a_large_fleet():
    def one(number):
        version = ("1.5.0", "1.4.3", "1.4.30")[number % 3]
        failure = {"state": "failed", "reason": "UpgradeFailed", "message": "no quota"}
        addons = [AddonReport(name=f"addon-{x:02}", state="ready", version="1.5.0") for x in range(20)]
        addons[4] = AddonReport(
            name="addon-04", version=version, **failure if number % 10 == 0 else {"state": "ready"}
        )
        report = summarise(
            f"c-{number}" + "-with-a-name-as-long-as-some-clouds-give" * (number == 0), [], addons
        )
        return (
            overruled(report, Verdict(state="unreachable", reason="Timeout", message="no route"))
            if number % 10 == 1
            else report
        )

    return [*map(one, range(1000))]


def shown(browser):
    return int(browser.texts("#shown")[0].split()[3])


def test_it_opens_with_the_causes(browser, show):
    show(a_large_fleet())
    causes = ["✗ addon-04 fails on 100 clustersUpgradeFailed", "? 100 clusters are unreachableTimeout"]
    assert browser.texts("#causes button") == causes
    browser.click("#causes .unreachable")
    assert browser.texts("#states button") == ["? 100 unreachable"] and shown(browser) == 100


def test_the_search_is_exact_and_the_controls_count_what_is_shown(browser, show):
    show(a_large_fleet())
    browser.type("#search", "addon-04 1.4.3")
    assert shown(browser) == 299 and "100 unreachable clusters may match too" in browser.texts("#shown")[0]
    assert browser.texts("#states button") == ["✗ 33 failed", "✓ 266 ready"]
    browser.click("#clear")
    browser.type("#search", "addon-04")
    offered = browser.evaluate("[...version.options].map((each) => each.text)")
    assert offered == ["All versions", "1.5.0 (301)", "1.4.30 (300)", "1.4.3 (299)"]
    browser.call("Input.insertText", text=" 1.4")
    assert shown(browser) == 599


def test_filters_outlast_a_reload_and_follow_back(browser, show):
    def state():
        return browser.texts(NAMES), browser.evaluate("search.value"), browser.texts("[aria-pressed=true]")

    show(FLEET)
    browser.click("#states .failed")
    first = state()
    browser.type("#search", "c-")
    browser.call("Input.insertText", text="9")
    second = state()
    assert second == (["c-9"], "c-9", ["✗ 1 failed"])
    browser.evaluate("window.old = true")
    browser.call("Page.reload")
    waiting.until(lambda: browser.evaluate("!window.old && document.readyState == 'complete'"), "the reload")
    assert state() == second
    browser.evaluate("history.back()")
    waiting.until(lambda: state() == first, "the filters from before")


def test_by_keyboard_the_next_cluster_is_one_key_away(browser, show):
    show(FLEET)
    browser.evaluate("document.querySelector('main tbody button').focus()")
    seen = []
    for key in ("Tab", "ArrowRight", "ArrowRight", "ArrowDown", "ArrowUp", "ArrowUp"):
        browser.press(key)
        seen.append(focused(browser).partition(":")[0])
    assert seen == ["c-10", "c-10 / web", "c-10 / dns", "d-away / dns", "c-10 / dns", "c-10 / dns"]


def test_on_a_phone_the_table_is_in_sight(browser, show):
    wave = WaveRow(name="prod", clusters="167 moving", content="167 on 2.0.0")
    headline = "platform/stable: 2.0.0, running. Waiting for c-1, c-2, c-3 and 164 more to be ready"
    changed = now() - timedelta(hours=3)
    progress = [RolloutReport(headline=headline, state="progressing", waves=[wave], changed=changed)] * 4
    browser.resize(375, 667)
    try:
        show(a_large_fleet(), progress=progress)
        box = browser.evaluate("document.querySelector('main td').getBoundingClientRect().toJSON()")
        assert box["right"] < 375 and box["bottom"] < 667
        assert browser.evaluate("document.documentElement.scrollWidth") <= 375
        assert browser.texts("summary small")[0] == "its state is 3 hours old"
    finally:
        browser.resize(1280, 720)


def test_report_writes_the_page_of_live_clusters(browser, project, stage, tmp_path):
    stage.status("HelmRelease", "web", said("Ready", False, "UpgradeFailed", "<b>quota</b> exceeded"))
    file = tmp_path / "site/index.html"
    assert "1 failed" in project.run("report", file).stderr
    browser.open(file.as_uri())
    browser.click("tbody .failed")
    assert "HelmRelease web/web: <b>quota</b> exceeded" in browser.texts("dd")


def test_the_agents_page_follows_it_and_says_when_it_is_gone(browser, stage, tmp_path):
    def shows(selector):
        browser.evaluate("void refresh()")
        return browser.texts(selector)

    with Agent(tmp_path / "agent") as agent:
        agent.reaches("ready")
        browser.open(agent.url + "/")
        stage.status("Kustomization", "web", said("Ready", False, "BuildFailed"))
        waiting.until(lambda: shows("tbody .failed"), "the failure")
        assert browser.texts("#lost") == []
        browser.click("#causes button")
        browser.evaluate("document.querySelector('tbody button').focus()")
        drawn = browser.evaluate("report.time")
        waiting.until(lambda: shows("tbody") and browser.evaluate("report.time") != drawn, "a newer report")
        assert focused(browser).startswith("dev: failed") and "cause=" in browser.evaluate("location.hash")
    waiting.until(lambda: shows("#lost"), "the warning")
    browser.open("about:blank")
