"""Files that are odd, wrong or too large."""

import random
import re

import mujoco
import pytest

import tectum
from tectum._cli.app import main
from tectum_rl_mujoco import load_xode, read_xode

SCENE = """<?xml version="1.0" encoding="UTF-8"?>
<xode version="1.0r23" name="crane"><world><space>
<body name="mast">
<transform><position x="0" y="1" z="0"/>
<rotation><euler x="90" y="0" z="0" aformat="degrees"/></rotation></transform>
<mass><mass_shape density="2"><cappedCylinder radius="0.1" length="2"/></mass_shape></mass>
<geom><cylinder radius="0.1" length="2"/></geom>
</body>
<body name="jib">
<transform><position x="1" y="2" z="0"/></transform>
<mass><mass_shape density="3"><box sizex="2" sizey="0.1" sizez="0.1"/></mass_shape></mass>
<geom><sphere radius="0.1"/></geom>
</body>
<joint name="luff"><link1 body="mast"/><link2 body="jib"/>
<hinge><anchor x="0" y="2" z="0"/><axis x="0" y="0" z="1" LowStop="-1" HiStop="1"/></hinge>
</joint>
<joint><link1 body="jib"/>
<slider><axis x="0" y="1" z="0" FMax="2" LowStop="0" StopERP="0.5" StopCFM="0.01"/></slider>
</joint>
<geom name="floor"><plane a="0" b="1" c="0" d="0"/></geom>
</space></world></xode>
<!--odeenvironment parameters
<passpairs>
('mast', 'jib')
<affixToEnvironment>
mast
<sensors>
SpecificJointSensor(['luff'], 'angle')
DistToPointSensor('jib', point=(1, 2, 3))
<colors>
('jib', (1, 0.5, 0, 1))
<centerOn>
jib
<end>
-->
"""


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (path := tmp_path / "crane.xode").write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        ("\n", "\r\n", "utf-8-sig"),
        ("UTF-8", "UTF-16", "utf-16"),
        ("\n", " \n\n\t", "utf-8"),
        ("<?xml", "\n <?xml", "utf-8"),
        ("<xode ", '<xode xmlns="urn:xode" ', "utf-8"),
        ("<!--ode", "<!-- A crane. -->\n<!-- ode", "utf-8"),
        ("<end>\n", "", "utf-8"),
        ("'mast'", "u'mast'", "utf-8"),
        ("LowStop", "LoStop", "utf-8"),
        ('FMax="2"', 'FMax=" 2e0 " HiStop="inf"', "utf-8"),
    ],
)
def test_other_spellings_of_a_scene_read_the_same(write, old, new, encoding):
    assert read_xode(write(SCENE.replace(old, new), encoding)) == read_xode(write(SCENE))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hinge>", "universal>", "<joint name='luff'> needs .* has .*<universal>"),
        ('<sphere radius="0.1"/>', "<trimesh/>", "<geom> in <body name='jib'> .* has <trimesh>"),
        (
            "</body>",
            '<linearVel x="1"/></body>',
            "Not supported: <linearVel> in <body name='mast'>",
        ),
        ("</body>", '<body name="cab"/></body>', "Not supported: <body name='cab'>"),
        ("</body>", "<geom/></body>", "<body name='mast'> has a second <geom>"),
        ("</space>", "<jointgroup/></space>", "Not supported: <jointgroup>"),
        ("</space>", "oops</space>", "the text 'oops'"),
        ("</world>", "</world><world/>", "a second <world>"),
        ("<geom><sph", "<geom><transform/><sph", "<transform> in <geom> in <body name='jib'>"),
        ('FMax="2"', 'Vel="2"', "the attribute Vel of <axis> in <slider>"),
        ('name="jib"', 'name="jib" gravitymode="0"', "the attribute gravitymode"),
        ('name="jib"', 'name="mast"', "'mast' is taken"),
        ('body="jib"', 'body="jip"', "No body is called 'jip'"),
        ('density="3"', 'density="0,3"', "density='0,3', which is not a number"),
        ('sizex="2"', 'sizeX="2"', "needs the attribute sizex, and has sizeX"),
        ("degrees", "grads", "aformat='grads'"),
        ("<colors>", "<textures>", "The section <textures>"),
        ("<passpairs>\n", "", "is in no section"),
        ("\nmast\n", "\nmist\n", "In <affixToEnvironment>, 'mist': No body or joint"),
        ("('mast', 'jib')", "('mast')", "Expected a list of names"),
        ("DistToPoint", "Laser", "LaserSensor.*Expected a call of"),
        ("point=", "spot=", "takes bodyName, name, point"),
        ("</xode>", "", "cut short"),
        ("<xode ", '<!DOCTYPE xode [<!ENTITY a "b">]><xode ', "DOCTYPE"),
    ],
)
def test_what_a_scene_gets_wrong_or_is_not_supported_is_named(write, old, new, message):
    with pytest.raises(tectum.DataError, match=f"crane.xode.*{message}"):
        load_xode(write(SCENE.replace(old, new)))


@pytest.mark.parametrize("old", ["('mast', 'jib')", "['luff']", "(1, 0.5, 0, 1)", "'angle'"])
def test_the_configuration_block_is_never_evaluated(write, tmp_path, old):
    with pytest.raises(tectum.DataError, match="Only plain strings"):
        load_xode(write(SCENE.replace(old, f"[open({str(tmp_path / 'ran')!r}, 'w').name]")))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("old", "piece", "times", "message"),
    [
        ("<body", "<a>", 100_000, "nested more than 16 deep"),
        ("<body", "<a/>", 100_000, "more than 20000 elements"),
        ("<body", " ", 5 * 2**20, "larger than 4 MiB"),
        ("<end>", "jib\n", 3000, "more than 2000 lines"),
        ("('mast'", "(", 30_000, "longer than 20000"),
        ("('mast'", "~", 10_000, "not valid Python"),
    ],
)
def test_a_scene_past_a_limit_is_refused_by_that_limit(write, old, piece, times, message):
    with pytest.raises(tectum.DataError, match=message):
        load_xode(write(SCENE.replace(old, piece * times + old, 1)))


def test_a_mutated_scene_gives_a_model_or_a_tectum_error(write):
    rng = random.Random(0)
    values = "", "0", "-1", "1e-300", "1e300", "1e9", "nan", "inf", "world", "mast", "jib", "é"
    values += "None", "[]", "{}", "1j", "9" * 400, "*a", "floor", "True"
    spots = r'(?<==")[^"]*', r"'\w+'|(?<=[( ])[\d.]+(?=[,)])", r"<[^<>]*/>", r".+\n", r"(?s:.)"
    outcomes = set()
    for _ in range(600):
        text = SCENE
        for _ in range(rng.randint(1, 2)):
            spot, other = rng.choices(list(re.finditer(rng.choice(spots), text)), k=2)
            new = rng.choice([rng.choice(values), other[0], spot[0] * 2, ""])
            text = text[: spot.start()] + new + text[spot.end() :]
        try:
            outcomes.add(type(load_xode(write(text))))
        except tectum.TectumError as error:
            outcomes.add(type(error))
    assert outcomes == {mujoco.MjModel, tectum.DataError}


def convert(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["convert", *map(str, arguments)])
    return stop.value.code


def test_convert_writes_mjcf_and_a_failure_leaves_the_old_file(write, tmp_path, capsys):
    out = tmp_path / "crane.xml"
    assert convert(write(SCENE), out) == 0
    converted, before = mujoco.MjModel.from_xml_path(str(out)), out.read_bytes()
    assert converted.body_mass == pytest.approx(load_xode(write(SCENE)).body_mass, abs=1e-15)
    assert convert(write(SCENE[:300]), out, "--force") == 2
    assert "cut short" in capsys.readouterr().err
    assert out.read_bytes() == before
