"""Drive tests as tools and spreadsheets save them."""

import numpy as np
import pytest

from rlcompose.environment.radio import buildRadio, readDrive
from rlcompose.environment.radio.link import GAP, snrDbOf
from rlcompose.errors import BadInput

SNR = [[10.5, 3], [np.nan, 4], [7, -2]]


@pytest.fixture
def read(tmp_path):
    def readText(text, **options):
        path = tmp_path / f"{len([*tmp_path.iterdir()])}.csv"
        path.write_text(text, encoding="utf-8")
        return readDrive(path, **options)

    return readText


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("time,c2,c10\n0,10.5,3\n0.5,-,4\n1,7,-2\n", {}),
        ("Drive 7, north\n\nTime (ms);c10;c2;Speed\n0;3;10,5;1\n500;4;;1\n700;-;-;1\n1000;-2;7;1\n", {}),
        ("time,c2,c10\n1,7,-2\n0,10,\n0,11,3\n0.5,,4\n", {}),
        ("time,RSRP 1,RSRP 2,RSRQ 1,Event\n0,-114.5,-122,-9,x\n0.5,,-121,-9,\n1,-118,-127,-9,\n", {}),
        ("time,a,b\n[ms],dB,dB\n0,10.5,3\n500,,4\n1000,7,-2\n", {}),
        ("time,a,b\n0,-89.5,-97\n0.5,,-96\n1,-93,-102\n", {"noiseDbm": -100}),
        ("time,z,y,w\n0,10.5,3,1\n0.5,,4,1\n1,7,-2,1\n", {"cells": ["z", "y"]}),
        ("time,cell,value\n0,10,3\n0,9,10.5\n0.5,10,4\n0.5,9,-\n1,9.0,7\n1,10,-2\n", {}),
        ("t,PCI,RSRP,SINR\n0,1,-80,10.5\n0,2,-80,3\n0.5,2,-80,4\n1,1,-80,7\n1,2,-80,-2\n", {"signal": "snr"}),
        (
            "t,cell,snr\n0,a,10.5\n0.1,b,3\n0.5,b,4\n1,a,7\n1.2,b,-2\n1.3,c,0\n",
            {"stepSeconds": 0.5, "cells": ["a", "b"]},
        ),
    ],
)
def test_every_form_gives_the_same_drive(read, text, options):
    drive = read(text, **options)
    np.testing.assert_allclose(np.where(drive.rates == GAP, np.nan, snrDbOf(drive.rates)), SNR)
    assert (drive.seconds.tolist(), drive.positions) == ([0, 0.5, 1], None)


@pytest.mark.parametrize(
    "times",
    [
        "1714572187000|1714572188500|1714572190000",
        "45413.58333333|45413.58335069|45413.58336805",
        "23:59:58|23:59:59,5|00:00:01",
        "11:59:58 AM|11:59:59.5 AM|12:00:01 PM",
        "59:58.0|59:59.5|00:01.0",
        "2024-05-01T23:59:58Z|2024-05-02T01:59:59.5+02:00|2024-05-02 00:00:01Z",
        "01/05/2024 23:59:58|01/05/2024 23:59:59.5|02/05/2024 00:00:01",
        "05/01/2024 23:59:58|05/01/2024 23:59:59.5|05/02/2024 00:00:01",
    ],
)
def test_times_are_read_as_they_are_spelt(read, times):
    drive = read("time;a;b\n" + "".join(f"{time};1;2\n" for time in times.split("|")))
    assert drive.seconds.tolist() == [0, 1.5, 3]


def test_a_date_column_joins_the_time_and_degrees_become_metres(read):
    rows = [
        "1.5.2024,10:00:00,60,10",
        "1.5.2024,10:00:01,0,0",
        "1.5.2024,10:00:02,60.001,10.001",
        "2.5.2024,10:00:00,,",
    ]
    drive = read("Date,Time,Latitude,Longitude,a,b\n" + "".join(f"{row},1,2\n" for row in rows))
    assert drive.seconds.tolist() == [0, 1, 2, 86_400]
    np.testing.assert_allclose(drive.positions[:3], [[0, 0], [27.8, 55.6], [55.6, 111.2]], atol=0.05)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b,c\n1,2,3\n", {}, "no header"),
        ("time,a,b\n0,1,2\n1,x,2\n", {}, "line 3: a is 'x'"),
        ("time,a,b\n0,-90,-80\n1,-90,-999\n", {}, "line 3: b is -999"),
        ("time,a,b\n0,1,2\n,1,2\n", {}, "line 3: time"),
        ("time,a,b\n10:00:00,1,2\nnoon,1,2\n", {}, "line 3: time is 'noon'"),
        ("time,a,b\n0,-,-\n1,,\n", {}, "no measurement"),
        ("time,a,b\n0,1,2\n0,1,2\n", {}, "fewer than two times"),
        ("time,a,speed\n0,1,2\n1,1,2\n", {}, "gives 1 cells"),
        ("time,a,b\n0,1,2\n1,1,2\n", {"cells": ["a", "c"]}, "no cell 'c'"),
        ("time,a,b\n0,1,2\n1,1,2\n", {"noiseDbm": -100}, "would do nothing"),
        ("time,cell,rsrp,snr\n0,1,-80,2\n", {}, "signal=rsrp"),
        ("time,snr1,snr2\n0,1,2\n", {"signal": "rsrp"}, "named for SNR"),
        ("time,cell,snr\n0,a,1\n0,,2\n", {}, "line 3: a measurement has no cell"),
        ("time,cell,snr\n0,a,1\n0,b,1\n1,A,2\n", {}, "line 4: the cell 'A'"),
        ("time,cell,snr\n0,a,1\n0.01,b,2\n1,a,1\n", {}, "set stepSeconds"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused_with_its_cause(read, text, options, message):
    with pytest.raises(BadInput, match=message):
        read(text, **options)


def test_training_validation_and_test_share_no_moment(read):
    drive, rng = read("time,a,b\n" + "".join(f"{time},1,2\n" for time in range(100))), np.random.default_rng(0)
    world = buildRadio(drive, rng, maxTimeStep=5)
    starts = [reset(500)[:, -1] for reset in (world.reset, *world.heldOut.values())]
    assert [(own.min(), own.max() + 5) for own in starts] == [(0, 59), (60, 74), (75, 99)]
    with pytest.raises(BadInput, match="maxTimeStep to 14 or less"):
        buildRadio(drive, rng, maxTimeStep=15)
