import numpy as np
import pytest

from tectum import DataError

SERIES = "shop,t,kind,a,y\np,{},hot,1.5,2\np,{},,3,\np,{},cold,4,5\nq,{},hot,6,7\nq,{},hot,8,\n"
DAYS = SERIES.format(*(f"{day}/01/2024" for day in (13, 14, 16, 13, 14)))
HOURS = SERIES.format(*(f"5 Jan 2024 {hour}:30 PM +01:00" for hour in (1, 2, 4, 1, 2)))
EPOCH = SERIES.format(*(1_700_000_000 + 60 * minute for minute in (1, 2, 4, 1, 2)))
FORECAST = {"time": "t", "sequence": "shop", "horizon": 1, "missing": "previous"}
RECORDED = {"time": "t", "sequence": "shop", "group": "shop", "target": "a"}
SOUND = {
    "days.csv": (DAYS, FORECAST),
    "hours.csv": (HOURS, FORECAST),
    "epoch.csv": (EPOCH, FORECAST | {"time_zone": "Europe/Paris", "missing": 0}),
    "linear.csv": (DAYS, RECORDED | {"missing": "linear"}),
    "mean.csv": (EPOCH, RECORDED | {"missing": "mean"}),
    "drop.csv": (HOURS, RECORDED | {"missing": "drop"}),
    "plain.ts": ("@classLabel true a b\n@data\n1,?,3:4,5,6:a\n7,8:9,1:b\n", {"missing": "linear"}),
    "stamped.ts": (
        "@timeStamps true\n@targetLabel true\n@data\n(1,2),(3,4):(1,5):0.5\n(2,6):(2,7):1\n",
        {"missing": "previous"},
    ),
    "Toy_TRAIN.tsv": ("1\t0.5\t2\t3\n2\t4\tNaN\tNaN\n", {}),
}
PIECES = [*'\0\n\t ,;:."()-/?@0159eé', "", "NaN", "9" * 30, "1e999", "1e300"]


@pytest.mark.parametrize("name", SOUND)
def test_mangled_text_gives_sound_examples_or_a_data_error(read, read_table, name):
    read = read_table if name.endswith(".csv") else read
    (text, options), rng, refusals = SOUND[name], np.random.default_rng(0), 0
    assert len(read(text, name, **options)) == 2
    for _ in range(60):
        mangled = text
        for place in rng.integers(len(text), size=rng.integers(1, 4)):
            mangled = mangled[:place] + rng.choice(PIECES) + mangled[place + rng.integers(4) :]
        try:
            data = read(mangled, name, **options)
        except DataError:
            refusals += 1
            continue
        for index, x in enumerate(data.x):
            is_past = ~np.isnan(data.y[index]) if "horizon" in options else slice(None)
            assert np.isfinite(x[is_past]).all(), mangled
            if data.times is not None:
                np.testing.assert_array_equal(data.times[index], np.sort(data.times[index]))
                assert len(data.times[index]) == len(x), mangled
    assert 0 < refusals < 60
