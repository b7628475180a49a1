"""Whole visits by simulated pages: alone and together, coming and going, and the tables that they leave."""

import asyncio
import http.client
import json
import shutil
import signal
from urllib.parse import urlsplit

import aiohttp
import numpy as np
import pandas as pd
import pytest
from playSupport import NASTY, PRETRAINED, Page, experiment, inLoop, replayed, serving
from support import ROOT, contentsOf

import rlcompose as rl
from rlcompose.exec import cli
from rlcompose.play import register
from rlcompose.play.register import Register

PACK = {"agent": ["wolf0", "wolf1"]}


def tablesIn(folder, *flags):
    words = ["played", str(folder), "--out", str(folder / "tables"), "--run", str(PRETRAINED / "chase"), *flags]
    assert cli.main(words) == 0
    return {file.stem: pd.read_csv(file, dtype={"id": str, "person": str}) for file in folder.glob("tables/*.csv")}


@inLoop
async def test_an_id_goes_on_where_it_stopped_and_nothing_is_written_twice(tmp_path):
    keys = {"practice": 1, "question": "Fun?", "answers": [-1, 2], "instructions": "Run, fast."}
    keys["questions"] = [
        {"name": "why", "text": "Why?", "when": "end"},
        {"name": "age", "text": "Age?", "when": "start", "optional": True},
    ]
    async with experiment(tmp_path, **keys) as enter:
        page = await enter("R02\u3000a")
        assert (await page.passBy("instructions"))["pages"] == ["Run, fast."]
        await page.passBy("question")
        await page.play()
        await page.until("question")
    kept = {name: data for name, data in contentsOf(tmp_path).items() if "trial-" in name or "answer" in name}
    with pytest.raises(rl.BadInput, match="began with another trials"):
        async with experiment(tmp_path, **keys, trials=3):
            pass
    async with experiment(tmp_path, **keys | {"instructions": "Run."}) as enter:
        page = await enter(" r02 A")
        screen = await page.passBy("instructions")
        assert (screen["id"], screen["note"]) == ("R02 a", "Welcome back. You go on where you left off.")
        first = await page.passBy("question", "3")
        await page.until("refused")
        await page.reply("-1"), await page.reply("2")
        await page.play((0, -1))
        await page.until("question")
        await page.reply("-1", first["serial"]), await page.reply("2")
        await page.passBy("question", " ")
        await page.until("refused")
        await page.reply(NASTY)
        rows = (await page.until("end"))["rows"]
    assert [row[0] for row in rows[:3]] == ["You", "The trained agent", "A simple rule: random sheep"]
    assert kept.items() < contentsOf(tmp_path).items()
    assert Register(tmp_path).people["R02 a"].visit["instructions"] == [["Run, fast."], ["Run."]]
    tables = tablesIn(tmp_path)
    assert tables["trials"][["title", "answer", "responseSeconds.answer"]].to_numpy().tolist() == [
        ["Practice 1 of 1", -1, 1.5],
        ["Trial 1 of 1", 2, 1.5],
    ]
    assert tables["answers"].set_index("name").answer["why"] == f"'{NASTY}"
    assert tables["participants"][["status", "reconnections"]].to_numpy().tolist() == [["finished", 1]]
    assert tables["steps"].query("player == 'person' and step == 2").forceY.tolist() == [0, -5]


@inLoop
async def test_a_participant_of_the_release_goes_on_and_is_in_the_tables(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/played-1", tmp_path / "played")
    design, before = Register(folder).people["007"].design, contentsOf(folder)
    assert tablesIn(folder)["participants"].status.tolist() == ["droppedOut"]
    async with experiment(folder, isPublic=True, design=design, **design) as enter:
        assert "another browser" in (await (await enter("007")).until("problem"))["text"]
    async with experiment(folder, design=design, **design) as enter:
        await (page := await enter("007")).passBy("instructions")
        assert (await page.play())["title"] == "Trial 2 of 2"
        await page.passBy("question", "1")
        await page.until("end")
    assert {name for name, data in before.items() if contentsOf(folder)[name] != data} == {"007-629f4cf9/trials.csv"}
    tables = tablesIn(folder)
    assert (tables["trials"].id.tolist(), tables["answers"].answer.dtype.kind) == (["007", "007"], "i")
    assert tables["steps"].query("player == 'person' and trial == 1")["action.up"].tolist() == [0.5] * 3


@inLoop
async def test_online_an_id_alone_opens_nothing_and_withdrawing_leaves_nothing(tmp_path):
    keys = {"consent": "May we?", "idFrom": "PID", "keepFromAddress": ["STUDY"], "maxRoundTrip": 5}
    keys |= {"codes": {"finished": "DONE", "noConsent": "NO"}, "completionAddress": "https://a.example/{code}"}
    address = {"PID": "secret7", "STUDY": "s1", "other": "unwanted"}
    async with experiment(tmp_path, isPublic=True, **keys) as enter:
        assert "lacks your id" in (await (await enter("typed")).until("problem"))["text"]
        await (page := await enter(address={"PID": "refuser"})).passBy("consent", "no")
        assert ((await page.until("end"))["code"], contentsOf(tmp_path)) == ("NO", {})
        await (page := await enter(address=address)).passBy("consent", "yes")
        for _ in range(5):
            await page.passBy("ping")
        await page.play()
        assert "DONE" not in json.dumps(page.heard)
        assert (await page.until("end"))["address"] == "https://a.example/DONE"
        for token, cause in [("0" * 32, "another browser"), (page.hello["token"], "another tab")]:
            other = await enter(address=address | {"PID": "SECRET7"}, token=token)
            assert cause in (await other.until("problem"))["text"]
        assert tablesIn(tmp_path)["participants"]["address.STUDY"].tolist() == ["s1"]
        stored = b"".join(contentsOf(tmp_path).values())
        assert not any(word.encode() in stored for word in ("unwanted", "127.0.0.1", page.hello["token"]))
        assert tablesIn(tmp_path, "--anonymous")["steps"].person.unique().tolist() == ["p1"]
        assert not any(word in b"".join(contentsOf(tmp_path / "tables").values()) for word in (b"secret7", b"s1,"))
        await page.send(withdraw=True)
        assert (await page.until("end"))["ending"] == "withdrawn"
    assert tablesIn(tmp_path)["participants"][["status", "trials"]].to_numpy().tolist() == [["withdrawn", 1]]
    assert "secret7" not in str(contentsOf(tmp_path))


@inLoop
async def test_two_people_play_one_trial_which_replays_and_is_in_the_tables_once(tmp_path):
    async with experiment(tmp_path, **PACK, seconds=0.5) as enter:
        first, second = await enter("ann"), await enter("bob")
        await asyncio.gather(first.play((1, 0)), second.play((0, 1)))
        await asyncio.gather(first.until("end"), second.until("end"))
    assert "bob" not in json.dumps(first.heard)
    ann, bob = map(rl.loadTrajectories, sorted(tmp_path.glob("*/trial-001.npz")))
    assert ({ann.person["agent"], bob.person["agent"]}, ann.person["partners"]) == ({0, 1}, [bob.person["agent"]])
    np.testing.assert_array_equal(replayed("chase", ann), bob.recording.states)
    last = tablesIn(tmp_path)["steps"].query("step == 4")
    assert last.set_index("person").loc[["ann", "bob"], ["forceX", "forceY"]].to_numpy().tolist() == [[5, 0], [0, 5]]
    assert last.player.tolist() == ["person", "person", "learned", "learned"]


@inLoop
async def test_a_trial_waits_for_a_player_who_returns_and_an_agent_replaces_one_who_does_not(tmp_path):
    async with experiment(tmp_path, **PACK, seconds=1, graceSeconds=0.6, waitSeconds=1, trials=2) as enter:
        first, second = await enter("ann"), await enter("bob")
        await asyncio.gather(first.begin(), second.begin())
        await second.until("step"), await second.socket.close()
        while "partner" not in (await first.until("step"))["notice"]:
            pass
        await (second := await enter("bob")).steer((0, 1))
        while (await second.until("step"))["step"] < 5:
            pass
        await second.socket.close()
        await first.passBy("result")
        await first.play()
        await first.until("end")
    trials, people = (tables := tablesIn(tmp_path))["trials"].set_index(["id", "trial"]), tables["participants"]
    assert trials.index.tolist() == [("ann", 1), ("ann", 2), ("bob", 1)]
    assert (trials.lostConnections.tolist(), people.status.tolist()) == ([0, 0, 2], ["finished", "droppedOut"])
    assert (
        10
        == trials.partnerStepsByAgent["ann", 2]
        > trials.stepsByAgent["bob", 1]
        == trials.partnerStepsByAgent["ann", 1]
        > 0
    )
    assert trials.pausedSeconds["ann", 1] > 0.5
    assert "replacedByAgent" in tables["events"].event.tolist()


@inLoop
async def test_without_a_partner_the_visit_ends_with_its_code(tmp_path):
    keys = {"fallback": "end", "waitSeconds": 0.6, "graceSeconds": 0, "seconds": 5}
    async with experiment(
        tmp_path, **PACK, **keys, codes={"finished": "A", "noPartner": "B", "partnerLeft": "C"}
    ) as enter:
        assert (await (await enter("lone")).until("end"))["code"] == "B"
        first, second = await enter("ann"), await enter("bob")
        await asyncio.gather(first.begin(), second.begin())
        await second.socket.close()
        assert (await first.until("end"))["code"] == "C"
    assert tablesIn(tmp_path)["participants"].trialsGivenUp.tolist() == [1, 1, 0]


@inLoop
async def test_a_kill_between_the_copies_of_a_trial_leaves_it_to_both(tmp_path):
    save = register.saveTrajectories

    def failForBob(trial, path):
        assert "bob" not in str(path)
        save(trial, path)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(AssertionError, match="bob"):  # noqa: PT012
        patch.setattr(register, "saveTrajectories", failForBob)
        async with experiment(tmp_path, **PACK) as enter:
            pages = [await enter(name) for name in ("ann", "bob")]
            await asyncio.gather(*(page.begin() for page in pages))
            await enter.lab.desk.failure
    Register(tmp_path).finishInterrupted()
    assert tablesIn(tmp_path)["trials"].id.tolist() == ["ann", "bob"]


@inLoop
async def test_on_one_screen_each_seat_has_its_input_and_a_tap_between_steps_counts(tmp_path):
    async with experiment(tmp_path, **PACK, sameScreen=True, seconds=0.6) as enter:
        await (page := await enter("pair")).passBy("ready")
        await page.until("step")
        await page.send(inputs=[{"push": [1, 0]}, {"push": [0, -1]}]), await page.send(inputs=[{}, {"push": [0, -1]}])
        await page.until("result")
    first, second = (own[0] for own in rl.loadTrajectories(next(tmp_path.glob("*/*1.npz"))).recording.actions[:2])
    assert (first[:, 1].sum(), second[-1, 4]) == (1, 1)


@inLoop
async def test_conditions_fill_evenly_and_newcomers_wait_for_a_place(tmp_path):
    conditions = {"short": {"instructions": "a"}, "long": {"instructions": "b", "trials": 2}}
    async with experiment(tmp_path, capacity=4, conditions=conditions, graceSeconds=0, maxParticipants=5) as enter:
        pages = [await enter(f"p{number}") for number in range(5)]
        told = [(await page.until("instructions"))["pages"][0] for page in pages[:4]]
        assert sorted(told[:2]) == sorted(told[2:]) == ["a", "b"]
        assert "All places are taken" in (await pages[4].until("waiting"))["text"]
        await (leaver := pages[told.index("a")]).reply()
        await leaver.play()
        await pages[4].until("instructions")
        assert "is full" in (await (await enter("late")).until("problem"))["text"]


@inLoop
async def test_a_page_past_a_limit_is_closed_and_the_others_play_on(tmp_path):
    async with experiment(tmp_path, seconds=1) as enter:
        await (good := await enter("good")).begin()
        assert "1 to 100" in (await (await enter("x" * 101)).until("problem"))["text"]
        floods = {
            "big": ["x" * 40_000],
            "many": ['{"hidden":false}'] * 400,
            "cheat": ['{"points":99}'],
            "nan": ['{"inputs":[{"push":[NaN,0]}]}'],
        }
        for name, texts in floods.items():
            await (page := await enter(name)).until("ready")
            for text in texts:
                await page.socket.send_str(text)
            said = [json.loads(own.data)["show"] async for own in page.socket if own.type is aiohttp.WSMsgType.TEXT]
            assert said == ["problem"] * (name != "big")
        await good.passBy("result")
        assert (await good.until("end"))["ending"] == "finished"


def test_only_the_page_that_was_opened_may_read_or_play_and_a_stop_is_said(tmp_path, capsys):
    socket = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    socket["Sec-WebSocket-Key"] = "A" * 22 + "=="
    with serving(tmp_path, seconds=30) as server:
        own = urlsplit(server.address)

        def statusOf(path, **headers):
            connection = http.client.HTTPConnection(own.hostname, own.port)
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status

        assert own.hostname == "127.0.0.1"
        assert [statusOf(path) for path in (own.path, "/guess/", "/", f"{own.path}server.py")] == [200, 403, 403, 403]
        assert [statusOf(own.path, Host=f"{name}:{own.port}") for name in ("localhost", "other.example")] == [200, 403]
        origins = (f"http://{own.netloc}", "http://other.example", "http://127.0.0.1:1")
        assert [statusOf(f"{own.path}socket", Origin=origin, **socket) for origin in origins] == [101, 403, 403]

        async def visit():
            async with aiohttp.ClientSession() as session:
                page = Page(await session.ws_connect(f"{server.address}socket", origin=origins[0]), {})
                await page.send(hello={"id": "ann", "token": "0" * 32, "tab": "0" * 32})
                await page.until("ready")
                assert cli.main(["played", str(tmp_path / "out")]) == 0
                assert cli.main(["played", str(tmp_path / "out"), "--withdraw", "ann"]) == 2
                server.send_signal(signal.SIGTERM)
                await page.until("stopped")

        asyncio.run(visit())
        said = server.communicate(timeout=20)[1]
    assert (server.returncode, "stopped; all" in said, "has 300 steps" in said) == (128 + signal.SIGTERM, True, True)
    assert "In all: 1 playing" in capsys.readouterr().out
    assert cli.main(["played", str(tmp_path / "out"), "--withdraw", "ANN"]) == 0
    assert not list(tmp_path.glob("out/ann*"))


def test_the_server_stops_when_its_folder_is_moved(tmp_path):
    with serving(tmp_path) as server:
        (tmp_path / "out").rename(tmp_path / "moved")

        async def visit():
            async with aiohttp.ClientSession() as session:
                origin = server.address.rsplit("/", 2)[0]
                page = Page(await session.ws_connect(f"{server.address}socket", origin=origin), {})
                await page.send(hello={"id": "ann", "token": "0" * 32, "tab": "0" * 32})
                await page.until("stopped")

        asyncio.run(visit())
        assert "was moved or deleted" in server.communicate(timeout=20)[1]
    assert (server.returncode, (tmp_path / "out").exists()) == (1, False)


@inLoop
async def test_one_who_is_away_while_the_others_play_the_last_trial_has_not_finished(tmp_path):
    async with experiment(tmp_path, **PACK, seconds=1, graceSeconds=0.1, waitSeconds=0.5) as enter:
        first, second = await enter("ann"), await enter("bob")
        await second.until("ready"), await second.socket.close()
        await first.begin()
        enter.lab._letGo(enter.lab.desk.guests["bob"])  # as happens after a few seconds
        await (second := await enter("bob")).until("waiting")
        await second.socket.close()
        await first.passBy("result"), await first.until("end")
        await asyncio.sleep(0.3)
    assert tablesIn(tmp_path)["participants"].status.tolist() == ["finished", "droppedOut"]
