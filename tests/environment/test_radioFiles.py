"""Drive tests as tools and spreadsheets save them."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from scipy.signal import lfilter

from rlcompose.environment.radio import buildRadio, readDrive
from rlcompose.environment.radio.drive import Drive
from rlcompose.environment.radio.link import GAP, snrDbOf
from rlcompose.errors import BadInput
from rlcompose.loop.evaluation import Evaluate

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
        ("time,PCI,SNR 1,SNR 2\n0,1,10.5,3\n0.5,2,,4\n1,1,7,-2\n", {}),
        ("time,PCI,a,b\n0,1,10.5,3\n0.5,2,,4\n1,1,7,-2\n", {"cells": ["a", "b"]}),
        ("time,cell,value,range\n0,1,10.5,9\n0,2,3,9\n0.5,2,4,9\n1,1,7,9\n1,2,-2,9\n", {}),
        ("t,PCI,RSRP (dBm),Noise (dBm)\n0,1,-114.5,-99\n0,2,-122,-99\n0.5,2,-121,\n1,1,-118,\n1,2,-127,\n", {}),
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
        "13/05/2024 23:59:58|13/05/2024 23:59:59.5|14/05/2024 00:00:01",
        "05/12/2024 23:59:58|05/12/2024 23:59:59.5|05/13/2024 00:00:01",
        "01/05/2024 9:59:58|01/05/2024 9:59:59.5|01/05/2024 10:00:01",
        "1.5.2024 23.59.58|1.5.2024 23.59.59,5|2.5.2024 00.00.01",
        "2021.12.31_23.59.58|2021.12.31_23.59.59.500|2022.01.01_00.00.01",
        "9.59.58|9.59.59.5|10.00.01",
        "1714572187000000|1714572188500000|1714572190000000",
        "1714572187000000000|1714572188500000000|1714572190000000000",
        "140355|140356.5|140358",
    ],
)
def test_times_are_read_as_they_are_spelt(read, times):
    drive = read("time;a;b\n" + "".join(f"{time};1;2\n" for time in times.split("|")))
    assert drive.seconds.tolist() == [0, 1.5, 3]


@pytest.mark.parametrize(
    ("times", "readings", "guess"),
    [
        ("01/05/2024 23:59:58|02/05/2024 00:00:01", {"dayFirst": 3, "monthFirst": 30 * 86_400 + 3}, 3),
        ("140359|140401", {"hhmmss": 2, "s": 42}, 42),
        ("7000000000000|7000000004000", {"ms": 4, "us": 0.004}, 4),
    ],
)
def test_unclear_times_are_refused_with_the_key_that_settles_them(read, times, readings, guess):
    text, heard = "time,a,b\n" + "".join(f"{time},1,2\n" for time in times.split("|")), []
    with pytest.raises(BadInput, match=f"line 2: .*timeFormat={next(iter(readings))}"):
        read(text)
    assert {name: read(text, timeFormat=name).seconds[1] for name in readings} == readings
    assert (read(text, warn=lambda line: heard.append(line)).seconds[1], len(heard)) == (guess, 1)


def test_a_date_and_time_in_one_number_are_not_taken_for_milliseconds(read):
    assert read("time,a,b\n20240501135958,1,2\n20240501140001,1,2\n").seconds[1] == 3


@pytest.mark.parametrize(("name", "second"), [("time_us", 10**6), ("Time (µs)", 10**6), ("t [ns]", 10**9), ("t_s", 1)])
def test_a_name_gives_the_unit(read, name, second):
    assert read(f"{name},a,b\n{140_359 * second},1,2\n{140_401 * second},1,2\n").seconds[1] == 42


@pytest.mark.parametrize(
    "text",
    [
        "time,eNB ID,Cell ID,SNR\n0,70,1,9\n0,70,2,5\n0,81,1,2\n1,81,1,3\n1,70,2,4\n",
        "time,Site,Sector,SNR\n0,70,1,9\n0,70,2,5\n0,81,1,2\n1,81,1,3\n1,70,2,4\n",
        "time,eNB,Cell,SNR,N1 eNB,N1 Cell,N1 SNR\n0,70,1,9,70,2,5\n0,81,1,2,,,\n1,81,1,3,70,2,4\n",
    ],
)
def test_sectors_of_different_masts_are_different_cells(read, text):
    drive = read(text)
    assert drive.names == ("1@70", "1@81", "2")
    np.testing.assert_allclose(snrDbOf(drive.rates[drive.rates != GAP]), [9, 2, 5, 3, 4])


@pytest.mark.parametrize("stepSeconds", [None, 4])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("CellID,RSRP", lambda t: f"{t // 3 % 2},-80"),
        ("CellID,RSRP,SNR,NRxRSRP", lambda t: f"{t % 2},-80,3,-90"),
        ("Serving PCI,RSRP", lambda t: f"{t % 2},-80"),
        ("RSRP,SINR", lambda t: "-80,3"),
    ],
)
def test_a_log_of_the_serving_cell_is_refused_as_that_however_its_times_are_gathered(read, header, row, stepSeconds):
    with pytest.raises(BadInput, match="serving cell alone"):
        read(f"time,{header}\n" + "".join(f"{time},{row(time)}\n" for time in range(20)), stepSeconds=stepSeconds)


@pytest.mark.parametrize(
    "header",
    [
        "Serving PCI,Serving RSRP,Serving SINR,N1 PCI,N1 RSRP,N2 PCI,N2 RSRP",
        "PCI,RSRP (dBm),RSSI (dBm),PCI_1,RSRP_1 (dBm),PCI_2,RSRP_2 (dBm)",
        "Serving Cell ID,RSRP,RSRQ,Neighbor Cell 1 PCI,Neighbor Cell 1 RSRP,PCI (N2),RSRP (N2)",
    ],
)
def test_levels_of_the_serving_cell_and_its_neighbours_go_to_the_cells_named_beside_them(read, header):
    drive = read(f"Time,{header}\n0,301,-115,9,302,-120,303,-124\n1,302,-116,9,301,-122,,\n")
    assert drive.names == ("301", "302", "303")
    np.testing.assert_allclose(snrDbOf(drive.rates[drive.rates != GAP]), [10, 5, 1, 3, 9])


@pytest.mark.parametrize(
    "text",
    [
        "time,EARFCN,PCI,SNR\n0,1300,7,10\n0,6 300,7,2\n0,1300,8,5\n1,1300.0,7,9\n1,,8,4\n",
        "time,EARFCN,PCI,SNR,N1 EARFCN,N1 PCI,N1 SNR,N2 PCI,N2 SNR\n0,1300,7,10,6300,7,2,8,5\n1,1300,8,4,,,,7,9\n",
    ],
)
def test_one_pci_on_two_carriers_is_two_cells(read, text):
    drive = read(text)
    assert drive.names == ("7@1300", "7@6300", "8")
    np.testing.assert_allclose(snrDbOf(drive.rates[drive.rates != GAP]), [10, 2, 5, 9, 4])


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
        ("time,a,b\n0,-90,-80\n1,-90,-999\n", {}, "line 3: b is '-999'"),
        ("time,a,b\n0,1,2\n,1,2\n", {}, "line 3: time"),
        ("time,a,b\n10:00:00,1,2\nnoon,1,2\n", {}, "line 3: time is 'noon'"),
        ("time,a,b\n0,-,-\n1,,\n", {}, "no measurement"),
        ("time,a,b\n0,1,2\n0,1,2\n", {}, "fewer than two times"),
        ("time,a,speed\n0,1,2\n1,1,2\n", {}, "gives 1 cells"),
        ("time,a,b\n0,1,2\n1,1,2\n", {"cells": ["a", "c"]}, "no cell 'c'"),
        ("time,a,b\n0,1,2\n1,1,2\n", {"noiseDbm": -100}, "would do nothing"),
        ("time,a,b\n0,1,2\n1,1,2\n", {"signal": "sinr"}, "rsrp or snr"),
        ("time,a,b\n0,1,2\n1,1,2\n", {"testShare": 25}, "testShare"),
        ("time,a,b\n0,1,2\n1,1,2\n", {"stepSeconds": -1}, "stepSeconds"),
        ("time,cell,rsrp,snr\n0,1,-80,2\n", {}, "signal=rsrp"),
        ("time,snr1,snr2\n0,1,2\n", {"signal": "rsrp"}, "named for SNR"),
        ("time,cell,snr\n0,a,1\n0,,2\n", {}, "line 3: a measurement has no cell"),
        ("time,cell,snr\n0,a,1\n0,b,1\n1,A,2\n", {}, "line 4: cell is 'A'"),
        ("time,PCI,RSRP Rx0,RSRP Rx1\n0,0,-70,-71\n0,1,-90,-91\n", {}, "level: RSRP Rx0, RSRP Rx1"),
        ("time,PCI,RSRP Rx0,RSRP Rx1\n0,301,-70,-71\n1,302,-90,-91\n", {}, "level: RSRP Rx0, RSRP Rx1"),
        ("time,Serving RSRP,N1 RSRP,N2 RSRP\n0,-70,-80,-90\n", {}, "'N1 RSRP' may be another cell"),
        ("time,RSRP,N1 PCI,N1 RSRP,N2 PCI,N2 RSRP\n0,-70,1,-80,2,-90\n", {}, "no column of cells for 'RSRP'"),
        ("time,PCI,RSRP,N1 PCI,N1 RSRP\n0,1,-70,,-80\n", {}, "line 2: a measurement has no N1 PCI"),
        ("time,EARFCN,PCI,snr\n0,1,7,1\n0,2,7,1\n1,,7,1\n", {}, "line 4: the cell '7' is on several carriers"),
        ("Time (ms);a;b\n500;1,5;2\n1.000;1,5;2\n", {}, "line 3: .*thousands"),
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


def test_intervals_on_a_drive_come_from_separate_stretches_or_are_left_out():
    def resultsOn(rates, maxTimeStep):
        drive = Drive(("a", "b"), np.arange(len(rates), dtype=float), np.column_stack([rates, 0 * rates]))
        build = lambda generators: buildRadio(drive, generators("radio"), maxTimeStep=maxTimeStep)
        return Evaluate(build, 200)([], ["neverSwitch"])

    rng, numCovered = np.random.default_rng(0), 0
    for _ in range(300):  # drives around a rate of 20, which forget their past in about 10 steps
        results = resultsOn(20 + lfilter([0.3], [1, -0.9], rng.normal(size=2000)), 3)
        low, high = results["intervals"]["neverSwitch"]["throughput"]
        numCovered += low < 20 < high
    assert (numCovered >= 0.93 * 300, results["stretches"]) == (True, 5)
    assert resultsOn(1 + rng.random(100), 14)["intervals"]["neverSwitch"]["throughput"] is None


def logAt(times, name="time"):
    return f"{name},a,b\n" + "".join(f"{time},1,2\n" for time in times)


@pytest.mark.parametrize(
    ("text", "options", "seconds"),
    [
        (logAt([0, 0.5, 2], "Time (min)"), {}, [0, 30, 120]),
        (logAt([0, 0.5], "t [hours]"), {}, [0, 1800]),
        (logAt([202403142359, 202403150001]), {}, [0, 120]),
        (logAt(["24-03-14 23:59", "24-03-15 00:01"]), {"timeFormat": "yearFirst"}, [0, 120]),
        (logAt(["14-03-24 23:59", "15-03-24 00:01"]), {}, [0, 120]),
        (logAt([*range(30, 60), *range(30)]), {}, list(range(60))),
        ("t,cell,snr\n" + "".join(f"{time},{cell},1\n" for cell in "ab" for time in range(30)), {}, list(range(30))),
    ],
)
def test_more_spellings_and_orders_of_time(read, text, options, seconds):
    assert read(text, **options).seconds.tolist() == seconds


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d_%H-%M-%S", "%Y_%m_%d_%H_%M_%S", "%Y-%m-%d-%H-%M-%S", "%Y-%m-%dT%H-%M-%S.%fZ", "%Y%m%d_%H%M%S"),
        *("%Y%m%dT%H%M%SZ", "%d.%m.%Y %Hh%Mm%Ss", "%d-%b-%Y_%H-%M-%S", "%Y-%m-%d-%H:%M:%S", "%Y-%m-%d_%H-%M-%S-%f"),
    ],
)
def test_clocks_as_file_names_spell_them(read, spelling):
    moments = [datetime(2023, 12, 31, 23, 58, 50) + timedelta(seconds=seconds) for seconds in (0, 7, 75, 3700)]
    assert read(logAt(f"{moment:{spelling}}" for moment in moments)).seconds.tolist() == [0, 7, 75, 3700]


def test_a_spelling_that_cannot_be_read_is_refused_as_a_time(read):
    with pytest.raises(BadInput, match="line 2.*a date and time such as.*timeFormat"):
        read(logAt(["week 3 noon", "week 3 dusk"]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (logAt([*range(30), *range(30)]), "line 32: the time falls back"),
        ("t,cell,snr\n" + "".join(f"{time % 30},a,1\n{time % 30},b,1\n" for time in range(60)), "line 62: the time"),
        (logAt(["12:59:59", "01:00:00"]), "line 3.*AM or PM"),
        (logAt(["24-03-14 23:59", "24-03-15 00:01"]), "timeFormat=yearFirst"),
    ],
)
def test_a_clock_that_would_be_misread_is_refused_or_warned_of(read, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text)
    read(text, warn=(warnings := []).append)
    assert len(warnings) == 1
