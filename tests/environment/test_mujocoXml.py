import mujoco
import numpy as np
import pytest
import xmltodict
from PIL import Image

from rlcompose.environment.mujoco import (
    MakePropertyList,
    MjSim,
    buildLeashReset,
    buildLeashSimulation,
    buildLeashTransit,
    buildLeashXml,
    buildWallsSimulation,
    buildWallsXml,
    changeJointProperty,
    load_model_from_xml,
    transferNumberListToStr,
)
from rlcompose.environment.mujoco.simulation import loadModelFromFile
from rlcompose.environment.mujoco.xmlFiles import listXmlNeeds
from rlcompose.environment.particle import Cast
from rlcompose.errors import BadInput

WALLS, LEASH = buildWallsXml(1, 1, 1, 1.0, 0.02), buildLeashXml()
makePropertyList = MakePropertyList(transferNumberListToStr)


@pytest.fixture
def save(tmp_path):
    def write(text, encoding="utf-8", name="my world.xml"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def test_the_arena_lists_floor_wolves_sheep_blocks_and_walls():
    model = load_model_from_xml(buildWallsXml(3, 2, 1, 1.5, 0.05))
    assert (model.opt.timestep, model.nq, model.nu, model.nsite) == (0.05, 10, 10, 5)
    assert not model.opt.gravity.any()
    np.testing.assert_allclose(model.geom_size[1:7, 0], [0.075] * 3 + [0.05] * 2 + [0.2])
    np.testing.assert_allclose(model.body_mass[2:7], 1)
    np.testing.assert_allclose(np.abs(model.body_pos[8:]).max(axis=1), [1.75] * 4)
    np.testing.assert_allclose(model.geom_size[7:].min(axis=1), 0.25)


def test_the_leash_has_its_length_and_its_master_mass():
    model = load_model_from_xml(buildLeashXml(leashLength=0.9, masterMass=4))
    assert (model.njnt, model.nu) == (24, 6)
    np.testing.assert_allclose(model.tendon_range, [[0, 0.09]] * 10)
    np.testing.assert_allclose(model.body_mass[2:14], [1, 1, 4] + [0.1] * 9)
    assert not model.tendon_lengthspring.any()


def test_property_lists_hold_text():
    assert makePropertyList([1, 3], [0, "@size"], [[0.5, [1, 2]], [2, np.array([0.5, 4])]]) == {
        1: {0: "0.5", "@size": "1 2"},
        3: {0: "2", "@size": "0.5 4.0"},
    }


def test_edits_reach_the_joints_that_they_name_and_no_others():
    tree = changeJointProperty(xmltodict.parse(LEASH), makePropertyList([1, 3], [0, 1], [[1, 2], [3, 4]]), "@damping")
    tree = changeJointProperty(tree, makePropertyList([2], [1], [[0.7]]), "@frictionloss")
    model = load_model_from_xml(xmltodict.unparse(tree))
    np.testing.assert_array_equal(model.dof_damping, [1, 2, 2.5, 2.5, 3, 4] + [0] * 18)
    np.testing.assert_array_equal(model.dof_frictionloss, [0, 0, 0, 0.7] + [0] * 20)


def test_the_leash_settings_move_bodies_as_the_same_edits_to_the_xml_do():
    tree = xmltodict.parse(LEASH)
    for name, value in [("@damping", 0.5), ("@frictionloss", 0.3)]:
        tree = changeJointProperty(tree, makePropertyList([1, 2, 3], [0, 1], [[value, value]] * 3), name)
    edited = MjSim(load_model_from_xml(xmltodict.unparse(tree)))
    states, actions = buildLeashReset(edited, rng=np.random.default_rng(0))(4), np.eye(5)[1:4]
    expected = buildLeashTransit(edited)(states, actions)
    np.testing.assert_array_equal(buildLeashTransit(buildLeashSimulation(0.5, 0.3))(states, actions), expected)


def test_an_only_child_is_edited_and_a_missing_one_is_named():
    tree = xmltodict.parse("<mujoco><worldbody><body><joint name='a'/></body></worldbody></mujoco>")
    assert (
        changeJointProperty(tree, {0: {0: "1"}}, "@damping")["mujoco"]["worldbody"]["body"]["joint"]["@damping"] == "1"
    )
    with pytest.raises(BadInput, match="body 0 has no joint 1"):
        changeJointProperty(tree, {0: {1: "1"}}, "@damping")
    with pytest.raises(BadInput, match="'@damping'"):
        changeJointProperty(tree, {0: {0: "1"}}, "damping")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_file_loads_as_windows_saves_it(save, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>\n<!-- géométrie -->\n' + WALLS.replace('"2.5"', '"1.5"')
    simulation = buildWallsSimulation(Cast(1, 1, 1), xmlFile=save(text.replace("\n", "\r\n"), encoding, "a.XML.txt"))
    np.testing.assert_array_equal(simulation.model.dof_damping, [1.5] * 4)


def test_included_files_are_found_beside_the_file(save):
    save('<mujoco><option impratio="3"/></mujoco>', name="options.xml")
    path = save(LEASH.replace("<worldbody>", '<include file="options.xml"/><worldbody>'))
    model = buildLeashSimulation(0.1, 0.2, xmlFile=path).model
    assert (model.opt.impratio, model.dof_damping[5], model.dof_frictionloss[5]) == (3, 0.1, 0.2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_files_that_a_model_needs_are_those_without_which_it_does_not_load(save, tmp_path, encoding):
    for folder in ("parts", "shapes", "skins"):
        (tmp_path / folder).mkdir()
    for name in ("shapes/rock.obj", "parts/stone.obj", "shapes/spare.obj"):
        save("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n", name=name)
    for name in ("skins/a&b.png", "shapes/hill.png"):
        Image.new("RGB", (4, 4)).save(tmp_path / name)
    save('<mujoco><include file="step.xml"/><asset><mesh file="stone.obj"/></asset></mujoco>', name="parts/more.xml")
    save('<mujoco><option impratio="3"/></mujoco>', name="parts/step.xml")
    save("<mujoco/>", name="parts/inner.xml")
    top = save(
        """<mujoco><compiler meshdir="shapes" texturedir="skins/"/><include file="parts/more.xml"/><asset>
        <!-- unused -- <mesh file="spare.obj"/> --><mesh file='rock.obj'/><model name="m" file="parts\\inner.xml"/>
        <hfield file="hill.png" size="1 1 1 1"/><texture name="t" type="cube" fileup="a&amp;b.png"/>
        </asset></mujoco>""",
        encoding,
    )

    def isNeeded(file):
        file.rename(tmp_path / "away")
        mujoco.mj_clearCache(mujoco.mj_getCache())
        try:
            loadModelFromFile(top)
        except BadInput:
            return True
        finally:
            (tmp_path / "away").rename(file)
        return False

    needed = [file for file in sorted(tmp_path.glob("*/*")) if isNeeded(file)]
    assert listXmlNeeds(top) == needed
    assert len(needed) == 7


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('timestep="0.02"', 'timestep="0.01"', "timestep is 0.01, but dt is 0.02"),
        ('size="0.05 0.075"', 'size="0.06 0.075"', r"body 2 \('sheep0'\).* sheep, has radius 0.06"),
        ('<body name="wolf0">', '<body name="wolf0" pos="0.5 0 0">', "must be at x = y = 0"),
        ('<body name="wolf0">', '<body name="wolf0" euler="0 0 90">', "two slide joints, x then y"),
        ('<body name="wolf0">', '<body/><body name="wolf0">', "body 1, .* two slide joints"),
        ('type="slide"', 'type="hinge"', "two slide joints"),
        ('type="cylinder"', 'type="cylinder" pos="0.1 0 0"', "off its centre"),
        ('type="cylinder"', 'type="cylinder" euler="90 0 0"', "upright"),
        ('type="cylinder" size="0.075', 'type="box" size="0.075 0.075', "needs a cylinder"),
        ('type="cylinder" size="0.2', 'type="box" size="0.2 0.2', "there are 0 blocks"),
        ('contype="0" conaffinity="0"', 'pos="0 0 0.3"', "touches the floor"),
        ('<motor joint="sheep0Y" gear="1"/>', "", "y joint of agent 1 needs one motor, and has 0"),
        ('gear="1"', 'gear="2"', "has gear 2"),
        ("<motor", '<velocity kv="1"', "plain motor"),
        ('pos="1.25 0.0 0"', 'pos="1.75 0 0"', "x = -1 and 1.5, y = -1 and 1, but hasWalls is 1"),
        ('data="1.0"', 'data="2"', "keepInside is 2"),
        ("</mujoco>", "", "cannot load"),
        ("damping=", "dampning=", "dampning"),
        ("<worldbody>", f"<!--{' ' * 1_000_000}--><worldbody>", "larger than"),
        (WALLS, "", "is empty"),
    ],
    ids=lambda text: text[:24],
)
def test_an_arena_that_breaks_an_assumption_is_refused_by_cause(save, old, new, cause):
    assert old in WALLS
    with pytest.raises(BadInput, match=f"my world.xml.*{cause}|{cause}.*my world.xml"):
        buildWallsSimulation(Cast(1, 1, 1), xmlFile=save(WALLS.replace(old, new, 1)))


def test_a_file_must_agree_with_the_settings(save, tmp_path):
    with pytest.raises(BadInput, match="2 bodies have joints, but numWolves=2 and numSheeps=1 need 3"):
        buildWallsSimulation(Cast(2, 1, 1), xmlFile=save(WALLS))
    with pytest.raises(BadInput, match="but hasWalls is 0"):
        buildWallsSimulation(Cast(1, 1, 1), 0, xmlFile=save(WALLS))
    with pytest.raises(BadInput, match="limited to 0.06, but leashLength=0.8 means 0.08"):
        buildLeashSimulation(leashLength=0.8, xmlFile=save(LEASH))
    with pytest.raises(BadInput, match="mass is 1, but masterMass is 2"):
        buildLeashSimulation(masterMass=2, xmlFile=save(LEASH))
    with pytest.raises(BadInput, match="no spatial tendon joins body 12 .* and body 3"):
        buildLeashSimulation(xmlFile=save(LEASH.replace('<site site="master"/>', '<site site="sheep"/>')))
    with pytest.raises(BadInput, match="cannot read .*absent.xml"):
        buildLeashSimulation(xmlFile=tmp_path / "absent.xml")
