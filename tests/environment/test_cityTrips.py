"""Cities made from trip records."""

from datetime import datetime, timedelta
from functools import partial

import numpy as np
import pandas as pd
import pytest

from rlcompose.environment.city import readCity
from rlcompose.environment.city.records import readRecords
from rlcompose.environment.city.trips import neighboursFromTrips
from rlcompose.errors import BadInput
from rlcompose.exec import trainDispatch
from rlcompose.exec.settings.city import buildCity
from rlcompose.loop.evaluation import Evaluate

NAMES = ["tpep_pickup_datetime", "tpep_dropoff_datetime", "PULocationID", "DOLocationID", "fare_amount"]


def trip(day=1, hour=8, minutes=5, origin=4, destination=79, fare=6.5, year=2019):
    start = datetime(year, 3, day, hour, 55)
    return [start, start + timedelta(minutes=minutes), origin, destination, fare]


GOOD = [trip(), trip(minutes=25, destination=4, fare=20), trip(2, 23, 12, 79, 148, 9), trip(2, 0, 7, 148, 4, 7)]


def write(path, rows, **options):
    pd.DataFrame(rows, columns=NAMES).to_csv(path, index=False, **options)
    return path


def test_each_dropped_row_is_counted_under_its_reason(tmp_path):
    wrong = [trip(fare=None), trip(fare=-5), trip(fare=0), trip(fare=6e5), trip(minutes=0), trip(minutes=1400)]
    wrong += [trip(origin=264), trip(destination=265), trip(origin=4.5), trip(year=2088), trip(9), trip(destination=7)]
    city = readCity(write(tmp_path / "trips.csv", 12 * GOOD + wrong), numZones=3)
    assert city.dropped == {
        "an empty or unreadable cell": 1,
        "a fare of 0 or less": 2,
        "a fare above 1,000": 1,
        "a duration of 0 or less": 1,
        "a duration above 3 hours": 1,
        "an unknown zone": 3,
        "a stray date": 2,
        "an end outside the 3 busiest zones": 1,
    }
    assert "kept 48 of 60 trips" in city.report
    assert "dropped 3 with an unknown zone" in city.report


def test_a_day_resamples_the_trips_of_each_hour_and_zone(tmp_path):
    cityMap, demand, *_ = readCity(path := write(tmp_path / "trips.csv", GOOD))
    assert cityMap.names == ["4", "79", "148"]
    assert demand.rates[[47, 48, 53, 143, 0]] * 6 == pytest.approx(
        np.array([[0, 0, 0], *[[2, 0, 0]] * 2, *np.eye(3)[1:]])
    )
    assert readCity(path, foldDates=False).demand.rates == pytest.approx(demand.rates / 2)
    drawn = demand.drawTrips(np.repeat([50, 140], 30), np.repeat([0, 1], 30), np.random.default_rng(0))
    drawn = np.column_stack(drawn).tolist()
    assert (set(map(tuple, drawn[:30])), set(map(tuple, drawn[30:]))) == ({(1, 1, 6.5), (0, 3, 20)}, {(2, 2, 9)})


def test_dense_records_give_their_mean_day_and_a_fleet_for_its_load(tmp_path):
    city = readCity(write(tmp_path / "trips.csv", 300 * [trip(1, minutes=15), trip(2, minutes=15)]))
    assert (city.demand.rates.sum(), city.driversPerCell) == (pytest.approx(300), 3)  # 300 × 2 steps / (144 × 2 zones)


def test_neighbours_are_the_zones_reached_soonest_and_two_districts_stay_joined():
    places = np.array([0, 1, 2, 3, 20, 21, 22, 23])
    origins, destinations = np.indices((8, 8)).reshape(2, -1)
    neighbours = neighboursFromTrips(origins, destinations, 60.0 + abs(places[origins] - places[destinations]), 9)
    assert (neighbours[0], neighbours[3], neighbours[4], neighbours[8]) == ([1, 2, 3], [0, 1, 2, 4], [3, 5, 6, 7], [])


@pytest.mark.parametrize(
    "options",
    [
        {"date_format": "%m/%d/%Y %I:%M:%S %p", "encoding": "utf-8-sig"},
        {"date_format": "%d.%m.%Y %H:%M", "sep": ";", "decimal": ","},
        {"date_format": "%d/%m/%y %H:%M", "sep": "\t", "encoding": "utf-16"},
        {"date_format": "%Y-%m-%dT%H:%M:%S.000Z", "float_format": "$%.2f"},
        {"date_format": "%Y %b %d %I:%M:%S %p", "header": [name.replace("tpep", "Lpep").upper() for name in NAMES]},
    ],
)
def test_records_read_the_same_as_spreadsheets_and_exports_spell_them(tmp_path, options):
    order = {"%m/": "monthFirst", "%d/": "dayFirst"}.get(options["date_format"][:3])
    usual, spelt = (readRecords(write(tmp_path / "trips.csv", GOOD, **each), None, order) for each in ({}, options))
    assert np.array_equal(spelt, usual)
    assert np.array(usual)[:, 2].tolist() == [1551570900, 1551570900 + 720, 79, 148, 9]


def test_parquet_serial_dates_and_yellow_and_green_columns_together_read_as_plain_csv_does(tmp_path):
    table, usual = pd.DataFrame(GOOD, columns=NAMES), readRecords(write(tmp_path / "trips.csv", GOOD))
    table.assign(**{name: table[name].dt.tz_localize("US/Eastern") for name in NAMES[:2]}).to_parquet(tmp_path / "a")
    serials = {name: (table[name] - datetime(1899, 12, 30)) / timedelta(days=1) for name in NAMES[:2]}
    table.assign(**serials).to_csv(tmp_path / "b")
    pd.concat([table[:2], table[2:].rename(columns=lambda name: name.replace("tpep", "lpep"))]).to_csv(tmp_path / "c")
    assert all(np.array_equal(readRecords(tmp_path / name), usual) for name in "abc")


def test_unclear_dates_are_refused_with_the_key_that_settles_them(tmp_path):
    path, heard = write(tmp_path / "a.csv", GOOD, date_format="%d/%m/%Y %H:%M"), []
    with pytest.raises(BadInput, match="line 2.*timeFormat=dayFirst"):
        readCity(path)
    assert np.array_equal(readRecords(path, warn=heard.append), readRecords(path, timeFormat="dayFirst"))
    assert len(heard) == 1
    for rows in ([trip(1), trip(13)], [trip(1), trip(1, 9)]):  # one order is impossible; either gives the same city
        assert not readCity(write(path, rows, date_format="%d/%m/%Y %H:%M")).dropped


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_times_since_1970_are_read_in_their_unit(tmp_path, unit):
    rows = [[*(np.datetime64(time, unit).astype(int) for time in row[:2]), *row[2:]] for row in GOOD]
    assert np.array_equal(readRecords(write(tmp_path / "a", rows)), readRecords(write(tmp_path / "b", GOOD)))


def test_packed_ride_hailing_records_and_named_columns_are_read(tmp_path):
    header = ["pickup_datetime", "dropoff_datetime", *NAMES[2:4], "base_passenger_fare"]
    assert readCity(write(tmp_path / "hired.csv.gz", GOOD, header=header)).demand.typicalFare == 42.5 / 4
    columns = {"pickup": "Von", "dropoff": "Bis", "origin": "Zone 1", "destination": "Zone 2", "fare": "Preis (¥)"}
    rows = [trip(origin=0, destination=17031081500, fare="¥1,200"), trip(origin=0, destination=300, fare="¥1,500.00")]
    path = write(tmp_path / "own.csv", rows, header=list(columns.values()))
    with pytest.raises(BadInput, match="pickupColumn"):
        readCity(path)
    city = readCity(path, columns=columns)
    assert (city.cityMap.names, city.demand.typicalFare) == (["0", "300", "17031081500"], 1350)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "cannot read"),
        (lambda path: path.write_text("a,b\n1,2\n"), "no header.*PULocationID"),
        (lambda path: path.write_bytes(b"PAR1 cut short"), "damaged Parquet"),
        (lambda path: write(path, GOOD, columns=NAMES[:4]), "no column fare_amount"),
        (
            lambda path: write(path, GOOD, date_format="%Y-%m-%d"),
            "a date with a time of day; the first is '2019-03-01'",
        ),
        (lambda path: write(path, [trip(fare=-1)]), "no trip that can be used:\n  dropped 1 with a fare"),
        (lambda path: pd.DataFrame(columns=NAMES).to_parquet(path), "no rows"),
    ],
)
def test_records_that_cannot_be_used_are_refused_with_the_cause(tmp_path, make, cause):
    make(tmp_path / "trips")
    with pytest.raises(BadInput, match=cause):
        readCity(tmp_path / "trips")


@pytest.mark.parametrize("isOneDate", [False, True])
def test_training_validation_and_test_days_draw_on_separate_trips(tmp_path, isOneDate):
    days = np.repeat(np.arange(1, 21), 30)
    rows = [trip(1 if isOneDate else day, hour=0, fare=day + index / 1000) for index, day in enumerate(days)]
    settings = {"trips": str(write(tmp_path / "trips.csv", rows)), "maxTimeStep": 6, "tabularRounds": 1}

    def faresOf(settings, split):
        condition = trainDispatch.experiment.Condition.fromSettings(settings)
        evaluate = Evaluate(partial(trainDispatch.buildWorld, condition), 4, split=split)
        orders = buildCity(condition)[0].split(evaluate.record([], "fare").recording.states).orders[:, :, 0]
        return orders[..., 3][orders[..., 3] > 0]

    training, validation, test = fares = [faresOf(settings, split) for split in ("training", "validation", "test")]
    assert len(np.unique(np.concatenate(fares))) == sum(len(np.unique(own)) for own in fares)
    assert [len(own) / 4 for own in fares] == pytest.approx([600] * 3, rel=0.1)  # each day has all dates' orders
    if not isOneDate:
        assert [(int(own.min()), int(own.max())) for own in (training, validation, test)] == [
            (1, 14),
            (15, 17),
            (18, 20),
        ]
    stored = trainDispatch.experiment.Condition.completeStored(settings)
    assert set(faresOf(stored, "test").astype(int)) == set(days)
