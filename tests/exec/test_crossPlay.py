import csv
import errno
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from rlcompose.conditions import RunCondition
from rlcompose.contracts import Bounded, World
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.exec import crossPlay as script
from rlcompose.exec.experiment import loadExperiment
from rlcompose.loop.evaluation import Evaluate
from rlcompose.loop.policy import ActorPolicy
from rlcompose.run.folder import RunFolder
from rlcompose.state import Generators
from rlcompose.storage.files import writeJson
from rlcompose.storage.policies import savePolicies
from rlcompose.study.crossplay import crossPlay
from rlcompose.study.crossTable import CrossTable, formatTable, readTable, writeTable
from rlcompose.study.entrants import Entrant, checkFit
from rlcompose.study.worldKeys import Recipe
from rlcompose.visualize.plots.heatMap import drawHeatMap

SHORT = {"maxTimeStep": 12}


def entrant(name="run", experiment="trainMADDPG", **settings):
    experiment = loadExperiment(experiment)
    condition = experiment.Condition.fromSettings(SHORT | settings)
    buildWorld, rng = Recipe(experiment.buildWorld, condition), np.random.default_rng(condition.seed)
    world = buildWorld(Generators(0))
    policies = [
        ActorPolicy([3 * rng.normal(size=(size, len(space.low))).astype("f"), np.zeros(len(space.low), "f")], space)
        for size, space in zip(world.observationSizes, world.actionSpaces, strict=True)
    ]
    return Entrant(name, buildWorld, policies, condition.settings())


def withPieces(run, **makers):
    def buildWorld(generators):
        world = run.buildWorld(generators)
        return replace(world, **{piece: make(world) for piece, make in makers.items()})

    return replace(run, buildWorld=buildWorld)


def digitPlayer(name, digit, teams):
    """A run whose three agents all play `digit`, in a world whose measure spells out what each agent played."""

    def playing(digit):
        return lambda seen, rng=None: np.full((*seen.shape[:-1], 1), float(digit))

    world = World(
        reset=lambda numWorlds=None: np.zeros(3 if numWorlds is None else (numWorlds, 3)),
        transit=lambda state, actions: np.concatenate(actions, -1),
        reward=lambda state, actions, nextState: [state[..., 0]] * 3,
        observe=lambda state: [state] * 3,
        maxTimeStep=1,
        actionSpaces=[Bounded((0,), (9,))] * 3,
        teams=teams,
        measures={"digits": lambda recording: recording.states[:, -1] @ [100, 10, 1]},
        matchups={"seven": {0: playing(7)}, "eight": {1: playing(8)}, "nines": {0: playing(9), 2: playing(9)}},
    )
    policy = ActorPolicy([np.zeros((3, 1), "f"), np.arctanh([digit / 4.5 - 1], dtype="f")], world.actionSpaces[0])
    return Entrant(name, lambda generators: world, [policy] * 3)


def store(folder, ownScript=None, **settings):
    run = entrant(**settings)
    condition = loadExperiment("trainMADDPG").Condition.fromSettings(run.settings)
    RunFolder(folder, "trainMADDPG", condition, ownScript).record()
    savePolicies(run.policies, folder / "policies.npz")
    return str(folder)


@pytest.fixture(autouse=True)
def inScratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def noPicture(monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda figure, path, **options: path.touch())


def test_each_cell_is_the_rows_wolves_on_the_columns_sheep_from_the_common_starts():
    a, b = entrant("a", selfishIndex=0), entrant("b", seed=1, selfishIndex=10000, costActionRatio=0.02, gamma=0.9)
    table = crossPlay([a, replace(b, policies=b.policies + a.policies)], 60)  # with a spare pack
    assert table.rowSides == ["a", "b", "pursuingWolves (scripted)", "randomWolves (scripted)"]
    assert table.columnSides == ["a", "b", "randomSheep (scripted)", "fleeingSheep (scripted)"]
    assert list(table.measures) == ["kills", "length", "touches"]
    cells = {
        (0, 0): (a.policies, "learned"),
        (0, 1): (a.policies[:3] + b.policies[3:], "learned"),
        (1, 0): (b.policies[:3] + a.policies[3:], "learned"),
        (1, 2): (b.policies, "randomSheep"),
        (2, 1): (b.policies, "pursuingWolves"),
        (2, 2): (a.policies, "pursuersOnRandom"),
    }
    for cell, (policies, matchup) in cells.items():
        scores = Evaluate(a.buildWorld, 60).scores(policies, matchup)
        assert [own[cell] for own in table.measures.values()] == [scores[name].mean() for name in table.measures]
    assert table.measures["length"][0, 1] != table.measures["length"][1, 0]


@pytest.mark.parametrize(
    ("teams", "scripted", "digits"),
    [
        (
            {"striker": [0, 2], "keeper": [1]},
            ("nines", "eight"),
            [[111, 121, 181], [212, 222, 282], [919, 929, 989]],
        ),
        (
            {"sheep": [1], "wolves": [0, 2]},
            ("eight", "nines"),
            [[111, 212, 919], [121, 222, 929], [181, 282, 989]],
        ),
        (
            {"keeper": [1], "striker": [0], "referee": [2]},
            ("eight", "seven"),
            [[111, 211, 711], [122, 222, 722], [181, 282, np.nan]],
        ),
    ],
)
def test_the_first_side_is_the_rows_the_second_the_columns_and_others_come_with_the_first(teams, scripted, digits):
    table = crossPlay([digitPlayer("a", 1, teams), digitPlayer("b", 2, teams)], 2)
    down, across, *_ = teams
    np.testing.assert_allclose(table.measures["digits"], digits, atol=0.01)
    assert table.againstPool()["b"]["digits"] == pytest.approx(digits[1][0], abs=0.01)
    writeTable(table, "table.csv")
    header, *_, last = csv.reader(Path("table.csv").read_text().splitlines())
    assert (header[:3], last[:2]) == ([down, across, "digits"], [f"{name} (scripted)" for name in scripted])
    assert formatTable(table, "digits").startswith(f"digits: {down} down, {across} across")
    axes = drawHeatMap(readTable("table.csv"), "digits").axes[0]
    assert (axes.get_ylabel(), axes.get_xlabel()) == (down.title(), across.title())


def test_a_small_measure_keeps_its_figures():
    table = CrossTable(("up", "down"), ["a"], ["b"], {"coin": np.array([[0.00034]])})
    assert formatTable(table, "coin", table.againstPool()).split()[-2:] == ["0.00034"] * 2
    assert drawHeatMap(table, "coin").axes[0].texts[0].get_text() == "0.000340"


def test_a_team_within_another_plays_the_others():
    down, across = checkFit([digitPlayer("a", 1, {"team": [0, 1, 2], "newcomers": [2]})]).sides
    assert (down, across) == (("others", {0, 1}), ("newcomers", {2}))


def test_teams_are_grouped_into_the_sides_that_are_named_or_that_the_matchups_script():
    teams = {"lions": [0], "hyenas": [2], "sheep": [1]}
    runs = [
        withPieces(digitPlayer(name, digit, teams), matchups=lambda world: {}) for name, digit in [("a", 1), ("b", 2)]
    ]
    with pytest.raises(BadInput, match="Say which play which, as in --sides lions,hyenas sheep"):
        checkFit(runs)
    with pytest.raises(BadInput, match="no team or agent 'lion'; choose from lions, hyenas, sheep"):
        checkFit(runs, ["lion", "sheep"])
    table = crossPlay(runs, 1, terms=checkFit(runs, ["lions, hyenas", "sheep"]))
    assert table.teams == ("lions+hyenas", "sheep")
    np.testing.assert_allclose(table.measures["digits"], [[111, 121], [212, 222]], atol=0.01)
    assert [side.name for side in checkFit(runs, ["1", "lions,2"]).sides] == ["agent1", "lions+agent2"]
    table = crossPlay([withPieces(entrant(), teams=lambda world: {"lions": [0], "hyenas": [1, 2], "sheep": [3]})], 1)
    assert (table.teams, table.rowSides[1]) == (("lions+hyenas", "sheep"), "pursuingWolves (scripted)")


def test_each_pack_of_the_iterated_sheep_is_a_row():
    a, b = entrant("a", "trainIterSheep"), entrant("b", seed=2)
    individual = entrant(seed=1).policies[:3]
    table = crossPlay([replace(a, policies=a.policies + individual), b], 30)
    assert table.rowSides == ["a", "a / individualPack", "b", "pursuingWolves (scripted)", "randomWolves (scripted)"]
    assert (table.columnSides[:2], table.learnedShape) == (["a", "b"], (3, 2))
    against = [Evaluate(a.buildWorld, 30).scores(individual + run.policies[3:])["touches"].mean() for run in (a, b)]
    assert table.measures["touches"][1, :2].tolist() == against != table.measures["touches"][0, :2].tolist()
    assert table.poolByRun()["a"]["individualPack.touches"] == against[1]
    assert formatTable(table, "touches").split("\n")[0].split()[5:7] == ["#1", "#3"]


@pytest.mark.parametrize(
    ("env", "sides"), [("simple_adversary_v3", ("adversary", "agent")), ("simple_spread_v4", ("agent0", "partners"))]
)
def test_a_pettingzoo_world_is_cross_played_on_returns(env, sides):
    pytest.importorskip("mpe2")
    a, b = (entrant(name, "trainPettingZoo", env=f"mpe2.{env}", maxTimeStep=3, seed=i) for i, name in enumerate("ab"))
    table = crossPlay([a, b], 3)
    scores = Evaluate(a.buildWorld, 3).scores(a.policies[:1] + b.policies[1:])
    assert table.teams == sides
    assert table.measures["agentReturn"][0, 1] == scores["agentReturn"].mean() != table.measures["agentReturn"][0, 0]


def test_returns_are_no_yardstick_between_runs_that_pay_differently():
    runs = [withPieces(entrant(individualRewardWolf=own), measures=lambda world: {}) for own in (False, True)]
    assert checkFit(runs[:1] * 2).measures == ["wolvesReturn", "sheepReturn"]
    with pytest.raises(BadInput, match="rewards differ.*individualRewardWolf: false and true"):
        checkFit(runs)


def test_a_master_comes_with_the_wolves():
    a, b = (entrant(name, "trainLeash", seed=seed, maxTimeStep=3) for seed, name in enumerate("ab"))
    subtlety = crossPlay([a, b], 3).measures["subtlety"]
    expected = Evaluate(a.buildWorld, 3).scores([a.policies[0], b.policies[1], a.policies[2]])
    assert subtlety[0, 1] == expected["subtlety"].mean()
    assert subtlety[2, 1] == Evaluate(a.buildWorld, 3).scores(b.policies, "pursuingWolves")["subtlety"].mean()
    assert np.isnan(subtlety[2:, 2:]).all()  # scripts on both sides leave nobody to be the master


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        ({}, {"numWolves": 2}, "teams differ.*numWolves: 3 and 2"),
        ({}, {"numBlocks": 1}, "observation sizes differ.*numBlocks: 2 and 1"),
        ({}, {"maxTimeStep": 13}, "episode lengths differ.*maxTimeStep: 12 and 13"),
        ({}, {"sheepSpeedMultiplier": 1.01}, "physics differ.*sheepSpeedMultiplier: 1.0 and 1.01"),
        ({}, {"selfishIndex": 0}, "shapes differ.*selfishIndex: null and 0"),
        ({"selfishIndex": 0}, {"selfishIndex": 0, "killProbability": 0.3}, "terminals differ.*killProbability"),
    ],
)
def test_runs_of_other_worlds_are_refused_with_the_reason_and_the_keys(ours, theirs, message):
    with pytest.raises(BadInput, match=f"a and b cannot play each other: .*{message}"):
        checkFit([entrant("a", **ours), entrant("b", **theirs)])


@pytest.mark.parametrize(
    ("pieces", "reason"),
    [
        ({"observe": lambda world: lambda state: [-seen for seen in world.observe(state)]}, "observations"),
        ({"reset": lambda world: lambda numWorlds=None: world.reset(numWorlds) / 2}, "starts"),
        ({"isTerminal": lambda world: lambda state: state[..., 0, 0] > 1.2}, "terminals"),
    ],
)
def test_a_swapped_piece_is_found_although_no_key_differs(pieces, reason):
    with pytest.raises(BadInput, match=f"their {reason} differ.*No key differs"):
        checkFit([entrant(), withPieces(entrant(), **pieces)])


@pytest.mark.parametrize(
    ("teams", "message"),
    [
        ({"alone": [0]}, "needs two agents, and this environment has only its alone"),
        ({"backs": [0, 1], "keeper": [1, 2]}, "backs and keeper, must each have agents of their own"),
        ({"striker": [0], "nobody": []}, "striker and nobody, must each have agents of their own"),
        ({"striker": [0], "digits": [1]}, "a team and a measure named digits"),
    ],
)
def test_teams_that_make_no_table_are_refused(teams, message):
    with pytest.raises(BadInput, match=message):
        checkFit([digitPlayer("a", 1, teams)])


class Far(RunCondition):
    cliff: float = 50
    wind: float = 0
    prize: float = 1
    tau: float = 0.01
    hidden: dict[str, float] = {"ice": 0, "wage": 1}  # noqa: RUF012


def buildFarWorld(condition, generators):
    """Three steps never get beyond 3, where the cliff, the wind, the ice and the prize lie."""
    cliff, body = condition.cliff, SimpleNamespace(tau=0.5)
    ice, wage = np.poly1d([condition.hidden["ice"]]), np.poly1d([condition.hidden["wage"]])
    return World(
        reset=lambda numWorlds=None: np.zeros(2 if numWorlds is None else (numWorlds, 2)),
        transit=lambda state, actions: (
            state + body.tau * np.concatenate(actions, -1) + (condition.wind + ice(0) if state.max() > 40 else 0)
        ),
        reward=lambda state, actions, after: (
            [wage(0) + (condition.prize if after.max() > 40 else 0) * after[..., 0]] * 2
        ),
        observe=lambda state: [state] * 2,
        isTerminal=lambda state: state[..., 0] > cliff,
        maxTimeStep=3,
        actionSpaces=[Bounded((-1,), (1,))] * 2,
        teams={"us": [0], "them": [1]},
        measures={"way": lambda recording: recording.states[:, -1, 0]},
    )


def fitOfFar(**keys):
    return checkFit([Entrant(name, Recipe(buildFarWorld, own), ()) for name, own in [("a", Far()), ("b", Far(**keys))]])


@pytest.mark.parametrize(
    ("keys", "named"),
    [({"cliff": 60, "prize": 2}, "cliff"), ({"wind": 1}, "wind"), ({"hidden": {"ice": 1, "wage": 2}}, "hidden.ice")],
)
def test_a_key_of_the_world_is_found_although_no_episode_reaches_it(keys, named):
    with pytest.raises(BadInput, match=f"environments differ in {named}\\."):
        fitOfFar(**keys)


def test_keys_of_the_learner_and_of_the_rewards_may_differ_and_the_latter_rule_out_returns():
    assert fitOfFar(tau=0.5, seed=3).measures == ["way", "usReturn", "themReturn"]
    assert fitOfFar(prize=2).measures == fitOfFar(hidden={"ice": 0, "wage": 2}).measures == ["way"]


def test_shipped_worlds_are_told_apart_by_their_keys():
    with pytest.raises(BadInput, match="environments differ in sightRadius"):
        checkFit([entrant(sightRadius=70), entrant(sightRadius=80)])
    walls = [entrant("run", "trainWalls", maxTimeStep=1, individualRewardWolf=own) for own in (False, True)]
    assert checkFit(walls).measures == ["touches", "subtlety"]


def test_a_folder_that_cannot_be_written_is_refused_before_any_play(monkeypatch, capsys):
    def touch(path):  # as on a read-only disk, which holds for root too
        raise OSError(errno.EROFS, "Read-only file system")

    run = store(Path("a"))
    monkeypatch.setattr(Path, "touch", touch)
    assert script.main([run, "--out", "locked/new"]) == 2
    assert (
        capsys.readouterr().err
        == f"error: cannot write in {Path('locked/new')}: Read-only file system; choose another folder\n"
    )


def test_runs_of_unequal_length_are_marked(capsys, noPicture):
    for name, episodes in [("a", 100), ("b", 2500)]:
        writeJson(
            Path(store(Path(name)), "summary.json"), "summary", {"episodes": episodes, "steps": 1, "evaluation": {}}
        )
    assert script.main(["a", "b", "--episodes", "1"]) == 0
    assert capsys.readouterr().out.endswith("unequal numbers of episodes:\na    100\nb  2,500\n")


def test_policies_that_do_not_fit_are_refused():
    with pytest.raises(BadInput, match="do not fit"):
        checkFit([replace(entrant(), policies=entrant().policies[:3])])


def test_the_script_prints_a_table_and_writes_a_tidy_csv_and_a_picture(capsys):
    runs = [store(Path("=1+1 $x^$")), store(Path("007"), seed=1, individualRewardWolf=True)]
    assert script.main([*runs, runs[0], "--episodes", "5", "--out", "out"]) == 0
    assert capsys.readouterr().out.split("\n")[0].split()[-5:] == ["#1", "#2", "randomSheep", "fleeingSheep", "pool"]
    header, *rows = csv.reader(Path("out/crossPlay.csv").read_text().splitlines())
    assert (header, len(rows), rows[1][:2]) == (["wolves", "sheep", "touches"], 16, ["'=1+1 $x^$", "007"])
    assert readTable("out/crossPlay.csv").rowSides[:2] == runs
    assert Path("out/crossPlay.png").read_bytes().startswith(b"\x89PNG")


def test_a_study_stands_for_its_finished_runs(capsys, noPicture):
    runs = [{"name": f"runs/{name}", "seed": seed, "factors": {}} for seed, name in enumerate("abc")]
    writeJson("study/study.json", "study", {"script": "trainMADDPG", "factors": [], "seeds": [0, 1, 2], "runs": runs})
    for run in runs[:2]:
        totals = dict.fromkeys(["episodes", "steps", "seconds", "stepsPerSecond"], 1)
        writeJson(Path(store(Path("study", run["name"])), "summary.json"), "summary", totals | {"evaluation": {}})
    assert script.main(["study", "--episodes", "2", "--json"]) == 0
    out, err = capsys.readouterr()
    assert list(json.loads(out)["pool"]) == ["a", "b"]
    assert "leaving out runs/c" in err
    assert json.loads(out)["conditions"][0]["wolves"] == "all runs (2 of 3 seeds)"
    assert Path("study/crossPlay.csv").exists()


def test_the_pool_is_the_other_runs_sheep_and_no_scripted_one():
    sides = ["a", "b", "c (scripted)"]
    table = CrossTable(("wolves", "sheep"), sides, sides, {"touches": np.array([[1, 2, 9], [3, 6, 9], [9, 9, 9]])})
    assert table.poolByRun() == {"a": {"touches": 2}, "b": {"touches": 3}}


def test_equal_wolves_score_alike_against_the_pool_although_one_conditions_sheep_are_stronger():
    runs = [{"name": f"runs/{arm}{seed}", "factors": {"arm": arm}} for arm in "ab" for seed in range(3)]
    sides, touches = [run["name"][5:] for run in runs], np.tile([1.0, 1, 1, 9, 9, 9], (6, 1)) + 100 * np.eye(6)
    pool = CrossTable(("wolves", "sheep"), sides, sides, {"touches": touches}).againstPool({"runs": runs})
    assert [own["touches"] for own in pool.values()] == pytest.approx([5] * 6)


def test_a_script_of_ones_own_must_be_named_and_serves_only_its_runs(capsys, noPicture):
    own, text = Path("mine.py"), Path(loadExperiment("trainMADDPG").file).read_text()
    own.write_text(text.replace("condition.sheepSpeedMultiplier", "0.5"))
    runs = [store(Path("shipped")), store(Path("own"), own)]
    assert script.main(runs) == 2
    assert "--script" in capsys.readouterr().err
    assert script.main([*runs, "--script", "mine.py"]) == 2
    assert "physics differ" in capsys.readouterr().err
    own.write_text(text)
    assert script.main([*runs, "--script", "mine.py", "--episodes", "1"]) == 0
    assert "own was not made by" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--episodes", "0"], "--episodes"),
        (["--measure", "kills"], "choose from touches"),
        (["--out", "a/policies.npz"], "must name a folder"),
        (["missing"], "not a run folder"),
    ],
)
def test_bad_input_is_refused_before_any_work(flags, message, capsys):
    assert script.main([store(Path("a")), *flags]) == 2
    assert message in capsys.readouterr().err
    assert not Path("crossPlay.csv").exists()


def test_a_table_comes_back_as_it_was_written():
    names = ["'quoted", "a,\nb", "NA", "-1"]
    table = CrossTable(
        ("=us", "them, all"), names, names[:2], {"@x": np.array([[1, np.nan], [-0.1, 2], [3, 4], [5, 6]])}
    )
    writeTable(table, "table.csv")
    assert readTable("table.csv").rows() == table.rows()
    for damaged in ("wolves,sheep,touches\na,b,many\n", "wolves,sheep\na,b\n", "us,us,touches\na,b,1\n"):
        Path("table.csv").write_text(damaged)
        with pytest.raises(DamagedFile):
            readTable("table.csv")


@pytest.mark.parametrize(
    ("values", "limits", "pointed", "cells"),
    [
        ([[1, 2, 0.25], [3, 2, 2], [17.8, 16, np.nan]], (1, 3), "both", {"2.00", "17.80"}),
        ([[1, 2, 1], [3, np.nan, 2], [17.8, 16, 2]], (1, 3), "max", {"2.0", "17.8"}),
        ([[2, 2, 1], [2, 2, 2], [17.8, 16, np.nan]], (1, 17.8), "neither", {"2.0", "17.8"}),
        ([[np.nan, np.nan, 1], [np.nan, np.nan, 2], [17.8, 16, 2]], (1, 17.8), "neither", {"2.0", "17.8"}),
    ],
)
def test_runs_against_runs_set_the_colour_scale_where_they_differ(values, limits, pointed, cells):
    sides = ["a", "b", "c (scripted)"]
    axes = drawHeatMap(CrossTable(("us", "them"), sides, sides, {"m": np.array(values)}), "m").axes[0]
    assert (axes.images[0].get_clim(), axes.images[0].colorbar.extend) == (limits, pointed)
    assert cells <= {text.get_text() for text in axes.texts}


def test_a_large_heat_map_keeps_its_size():
    names = [f"run{number}" for number in range(300)]
    figure = drawHeatMap(CrossTable(("us", "them"), names, names, {"kills": np.eye(300)}), "kills")
    assert max(figure.get_size_inches()) < 20
    assert not figure.axes[0].texts


def test_help_loads_nothing_heavy():
    heavy = "{'tensorflow', 'matplotlib', 'pandas', 'scipy'}"
    code = f"import sys, rlcompose.exec.crossPlay, rlcompose.visualize.report; print({heavy} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
