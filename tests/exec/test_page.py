"""The page in Chromium: at this machine, and behind the manual's nginx."""

import getpass
import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from playSupport import NASTY, replayed, serving
from support import ROOT, waitFor

import rlcompose as rl
from rlcompose.exec import cli

SET_HIDDEN = """hidden => {
    Object.defineProperty(document, 'hidden', {value: hidden, configurable: true});
    document.dispatchEvent(new Event('visibilitychange'));
}"""


@pytest.fixture
def newPage(browser):
    """Each page is in a browser of its own, as far as its storage goes. An error in its script fails the test."""
    contexts, errors = [], []

    def make(**options):
        contexts.append(browser.new_context(has_touch=True, ignore_https_errors=True, **options))
        (page := contexts[-1].new_page()).on("pageerror", lambda error: errors.append(error))
        return page

    yield make
    for context in contexts:
        context.close()
    assert errors == []


def press(page, selector):
    page.click(f".actions:not([inert]) {selector}:visible")


def test_a_person_plays_by_keys_and_taps_pauses_and_answers_only_on_purpose(tmp_path, newPage):
    keys = {"instructions": [NASTY, "Line\n" * 80], "trials": 2, "seconds": 1.5, "countdown": 0.2}
    page = newPage(viewport={"width": 740, "height": 340})
    with serving(tmp_path, **keys, question=NASTY, answers=[1, 2], hide=["text"]) as server:
        page.goto(server.address.replace("127.0.0.1", "localhost"))
        page.fill("#id", NASTY)
        page.keyboard.press("Enter")
        assert page.wait_for_selector("#instructions .text").inner_text() == NASTY
        page.dblclick(".actions:not([inert]) #next")
        assert (page.inner_text("#instructions h1"), page.evaluate("scrollY")) == ("Instructions, page 2 of 2", 0)
        press(page, "#next"), press(page, "#start")
        assert min(page.locator("canvas").bounding_box()[side] for side in ("width", "height")) > 290
        page.keyboard.down("Numpad6")
        page.wait_for_selector("#notice", state="hidden"), page.wait_for_timeout(400)
        page.keyboard.press("Escape"), page.wait_for_selector("#notice:text('Paused')"), page.keyboard.press("Escape")
        page.wait_for_selector("#question"), page.keyboard.up("Numpad6")
        places = [page.locator(own).bounding_box() for own in ("#answers label >> nth=0", "#question button")]
        for place in places * 2:  # as if still steering
            page.touchscreen.tap(place["x"] + 5, place["y"] + 5)
        press(page, "label:has-text('2')")
        assert not list(tmp_path.glob("out/*/answer*"))
        press(page, "button"), press(page, "#start")
        page.wait_for_selector("#notice")
        page.evaluate(SET_HIDDEN, True), page.wait_for_timeout(300), page.evaluate(SET_HIDDEN, False)
        press(page, "#start:text('Go on')")
        field = page.locator("canvas").bounding_box()
        page.touchscreen.tap(field["x"] + field["width"] / 2, field["y"] + 3)
        page.wait_for_selector("#question")
        server.terminate()
        assert "has stopped" in page.wait_for_selector("#problem").inner_text()
        assert page.evaluate("document.querySelector('main').inert")
    assert page.title() == "Play"
    keys, taps = map(rl.loadTrajectories, sorted(tmp_path.glob("out/*/trial-*.npz")))
    assert (keys.recording.actions[3][0, -1].tolist(), keys.person["devices"]) == ([0, 1, 0, 0, 0], "keys")
    assert (taps.recording.actions[3][0, :, 3].max() > 0.3, taps.person["devices"]) == (True, "touch")
    assert (keys.person["id"], keys.person["paused"].sum() > 0.2, taps.person["hiddenSeconds"] > 0.2) == (
        NASTY,
        True,
        True,
    )
    assert keys.person["framesPerSecond"] > 0 < keys.person["roundTrip"]
    assert pd.read_csv(next(tmp_path.glob("out/*/trials.csv"))).answer.fillna(0).tolist() == [2, 0]


def test_two_people_share_a_keyboard_and_a_gamepad(tmp_path, newPage):
    (page := newPage()).add_init_script("navigator.getGamepads = () => [null, {axes: [0, 1], buttons: []}]")
    with serving(tmp_path, agent="wolf0,wolf1", sameScreen=True, seconds=0.8) as server:
        page.goto(server.address)
        page.fill("#id", "pair"), page.keyboard.press("Enter")
        assert "Touch a sheep" in page.wait_for_selector("#aim").inner_text()
        press(page, "#start"), page.keyboard.down("ArrowLeft")
        page.wait_for_selector("#aim:has-text('You got')"), page.keyboard.up("ArrowLeft")
        press(page, "#start")
        assert "The trained agent" in page.wait_for_selector("#scores table").inner_text()
        press(page, "#again")
        page.wait_for_selector("#who:text('pair (2)')")
    actions = rl.loadTrajectories(next(tmp_path.glob("out/*/*1.npz"))).recording.actions
    assert (actions[0][0, -1, 4], actions[1][0, -1, 2]) == (1, 1)


def freePort():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def nginx(folder, port):
    """Run the manual's `location` on 127.0.0.1, under a certificate of its own, and give the public address."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "install nginx for these tests"
    (location,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/online.md").read_text(), re.DOTALL)
    key, certificate, public = folder / "key.pem", folder / "certificate.pem", freePort()
    words = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout {key} -out {certificate}"
    subprocess.run(words.split(), check=True, capture_output=True)
    scratch = " ".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (settings := folder / "nginx.conf").write_text(
        f"user {getpass.getuser()}; daemon off; master_process off; pid {folder}/nginx.pid; events {{}} "
        f"http {{ access_log off; {scratch} server {{"
        f"listen 127.0.0.1:{public} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};"
        f"{location.replace('8700', str(port))} }} }}"
    )
    with subprocess.Popen([program, "-e", folder / "nginx.log", "-c", settings]) as proxy:
        try:
            waitFor((folder / "nginx.pid").exists, proxy)
            yield f"https://127.0.0.1:{public}/chase/"
        finally:
            proxy.terminate()


@pytest.mark.proxy
def test_two_people_online_outlast_a_second_tab_a_lost_connection_and_a_killed_server(tmp_path, newPage):
    keys = {"agent": ["wolf0", "wolf1"], "consent": "May we?", "instructions": ["One", "Two"], "idFrom": "PID"}
    keys |= {"trials": 2, "seconds": 3, "countdown": 0.3, "graceSeconds": 20, "question": "Why?", "maxRoundTrip": 5}
    keys |= {"codes": {"finished": "C0DE"}, "completionAddress": "https://recruiter.example/done?cc={code}"}
    pages, port = {"ann": newPage(), "bob": newPage()}, freePort()
    ann, bob = pages.values()

    def everyone(*selectors):
        for selector in selectors:
            for page in pages.values():
                press(page, selector)

    def answer(name, text):
        pages[name].wait_for_selector("#question .actions:not([inert])")
        pages[name].keyboard.type(text)
        press(pages[name], "button")

    with nginx(tmp_path, port) as address:
        with serving(tmp_path, "--public", address, "--port", port, **keys):
            for name, page in pages.items():
                page.goto(f"{address}?PID={name}")
            everyone("#agree", "#next", "#next")
            for page, cause in [(ann.context.new_page(), "another tab"), (newPage(), "another browser")]:
                page.goto(f"{address}?PID=ann")
                assert cause in page.wait_for_selector("#problem").inner_text()
                page.close()
            everyone("#start")
            ann.wait_for_selector("#status:has-text('2 s')")
            bob.goto("about:blank")
            ann.wait_for_selector("#notice:has-text('partner')")
            bob.goto(f"{address}?PID=bob")
            everyone("#start:text('Continue')")
            answer("ann", "a1")
            ann.wait_for_selector("#title:text('Trial 2 of 2')"), bob.wait_for_selector("#question")
        bob.wait_for_selector("#problem:has-text('connection is lost')")
        with serving(tmp_path, "--public", address, "--port", port, **keys):
            everyone("#next", "#next")
            answer("bob", "b1")
            everyone("#start")
            ann.wait_for_selector("#status:has-text('2 s')")
        with serving(tmp_path, "--public", address, "--port", port, **keys):
            everyone("#next", "#next", "#start", "#start:text('Continue')")
            answer("ann", "a2"), answer("bob", "b2")
            links = [page.wait_for_selector("#finish").get_attribute("href") for page in pages.values()]
    assert links == ["https://recruiter.example/done?cc=C0DE"] * 2
    assert cli.main(["played", str(tmp_path / "out"), "--out", str(tmp_path / "tables")]) == 0
    trials = pd.read_csv(tmp_path / "tables/trials.csv")
    assert trials[["id", "trial", "attempt", "answer", "lostConnections", "stepsByAgent"]].to_numpy().tolist() == [
        ["ann", 1, 1, "a1", 0, 0],
        ["ann", 2, 2, "a2", 0, 0],
        ["bob", 1, 1, "b1", 1, 0],
        ["bob", 2, 2, "b2", 0, 0],
    ]
    assert len(pd.read_csv(tmp_path / "tables/steps.csv")) == 2 * 30 * 4
    for trial in map(rl.loadTrajectories, tmp_path.glob("out/*/trial-*.npz")):
        np.testing.assert_array_equal(replayed("chase", trial), trial.recording.states)
