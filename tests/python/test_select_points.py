"""Points: the nearest cells on every kind of grid, and the table as people save it."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hyperslab as hs
from command import run
from selecting import saved, selected


def vectors(lat, lon):
    lat, lon = np.radians(np.asarray(lat, "f8")), np.radians(np.asarray(lon, "f8"))
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1)


def regular(lat, lon):
    cell = np.arange(len(lat) * len(lon)).reshape(len(lat), len(lon))
    return xr.Dataset({"cell": (("lat", "lon"), cell)}, {"lat": lat, "lon": lon})


def irregular(lat, lon):
    dims = ("y", "x")[: lat.ndim]
    coords = {"lat": (dims, lat), "lon": (dims, lon)}
    return xr.Dataset({"cell": (dims, np.arange(lat.size).reshape(lat.shape))}, coords)


def mesh(lat, lon):
    return np.meshgrid(lat, lon, indexing="ij")


def scattered(rng, count):
    return np.degrees(np.arcsin(rng.uniform(-1, 1, count))), rng.uniform(-180, 180, count)


def rotated(rng, lat, lon):
    x, y, z = np.moveaxis(vectors(lat, lon) @ np.linalg.qr(rng.normal(size=(3, 3)))[0], -1, 0)
    return np.degrees(np.arcsin(z)), np.degrees(np.arctan2(y, x))


GAUSSIAN = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(24)[0]))
GLOBES = {
    "regular": lambda _: regular(np.linspace(90, -90, 19), np.arange(0, 360, 7.5)),
    "coarse": lambda _: regular(np.arange(-89, 90, 2.0), np.arange(-180, 180, 60.0)),
    "gaussian": lambda rng: regular(GAUSSIAN, rng.permutation(np.arange(0, 360, 5)).astype("f4")),
    "two-dimensional": lambda _: irregular(*mesh(GAUSSIAN, np.arange(0, 360, 2.5))),
    "rotated": lambda rng: irregular(*rotated(rng, *mesh(GAUSSIAN, np.arange(0, 360, 9.0)))),
    "flattened": lambda _: irregular(*map(np.ravel, mesh(GAUSSIAN, np.arange(0, 360, 2.5)))),
    "scattered": lambda rng: irregular(*(a.astype("f4") for a in scattered(rng, 2000))),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", GLOBES)
def test_nearest_cells_are_those_of_a_search_through_all(tmp_path, kind, seed):
    rng = np.random.default_rng(seed)
    grid, (lat, lon) = GLOBES[kind](rng), scattered(rng, 600)
    lat[:100] = rng.choice([-1, 1], 100) * (90 - rng.exponential(1, 100))
    lat[:10] = np.sign(lat[:10]) * 90
    lon[50:200] = rng.choice([-180, 0, 180, 359], 150) + rng.uniform(-1, 1, 150)
    lon[50:60] = np.round(lon[50:60])
    got = selected(saved(tmp_path, grid), points={"lat": lat, "lon": lon})
    cells = vectors(*(a.values.ravel() for a in xr.broadcast(grid.lat, grid.lon)))
    distances = np.linalg.norm(vectors(lat, lon)[:, None] - cells, axis=-1)
    taken = distances[np.arange(600), got.cell.values]
    np.testing.assert_allclose(taken, distances.min(1), rtol=0, atol=1e-14)
    np.testing.assert_array_equal(vectors(got.lat, got.lon), cells[got.cell.values])


LAT, LON = np.arange(40, 61.0), np.arange(-10, 21.0)
REGIONS = {
    "regular": regular(LAT, LON % 360),
    "curvilinear": irregular(*mesh(LAT, LON)),
    "unstructured": irregular(*map(np.ravel, mesh(LAT, LON))),
}
TOWNS = {"name": ["London", "Zürich, CH"], "lat": [51.4, 47.37], "lon": [-0.12, 8.54]}
CELLS = [11 * 31 + 10, 7 * 31 + 19]


@pytest.mark.parametrize("kind", REGIONS)
def test_a_region_has_edges(tmp_path, kind):
    path = saved(tmp_path, REGIONS[kind])
    got = selected(path, points=TOWNS)
    assert got.cell.dims == got.lat.dims == got.lon.dims == ("point",)
    assert set(got.coords) == {"point", "lat", "lon"}
    assert got.point.values.tolist() == TOWNS["name"]
    assert got.cell.values.tolist() == CELLS
    assert selected(path, points={"lat": 60.4, "lon": 20.4}).cell == 21 * 31 - 1
    assert selected(path, sel={"lat": 51.4, "lon": -0.12}, method="nearest").cell == CELLS[0]
    for lat, lon in (62, 5), (50, 23), (50, -13), (-50, 185):
        with pytest.raises(hs.SelectionError, match=r"'Far' in row 2.*outside the grid"):
            selected(path, points={"id": ["Near", "Far"], "lat": [50, lat], "lon": [0, lon]})
    assert selected(path, points={"lat": 62, "lon": -10}, tolerance=2).cell == 20 * 31
    with pytest.raises(hs.SelectionError, match=r"'London'.*beyond the tolerance"):
        selected(path, points=TOWNS, tolerance=0.1)


def test_other_dimensions_and_bounds_come_along(tmp_path):
    rng = np.random.default_rng(0)
    data = REGIONS["regular"].assign(
        t=(("lon", "time", "lat"), rng.random((31, 4, 21))),
        lat_bounds=(("lat", "two"), np.stack([LAT - 0.5, LAT + 0.5], 1)),
    )
    frame = pd.DataFrame(TOWNS).rename(columns={"lat": "Latitude"}).set_index("name")
    got = selected(saved(tmp_path, data), points=frame, isel={"time": [3, 1]}, chunks={"point": 1})
    along = {"lat": xr.Variable("point", [11, 7]), "lon": xr.Variable("point", [10, 19])}
    wanted = data.isel(along).isel(time=[3, 1]).assign_coords(point=TOWNS["name"])
    xr.testing.assert_equal(got, wanted)


def test_each_variable_uses_its_own_grid(tmp_path):
    lat, lon = mesh(LAT, LON)
    data, dims = xr.Dataset(), ("y", "x")
    for name, offset in ("t", 0), ("u", 1):
        data[f"{name}lat"] = (dims, np.radians(lat), {"standard_name": "latitude", "units": "rad"})
        data[f"{name}lon"] = (dims, lon + offset, {"units": "degrees_east"})
        data[name] = (dims, lon, {"coordinates": f"{name}lon {name}lat"})
    got = selected(saved(tmp_path, data), points=TOWNS)
    assert (got.t.values.tolist(), got.u.values.tolist()) == ([0, 9], [-1, 8])
    assert got.tlon.values.tolist() == got.ulon.values.tolist() == [0, 9]


def test_points_that_share_a_chunk_decode_it_once(tmp_path):
    rng = np.random.default_rng(0)
    data = REGIONS["regular"].assign(t=(("time", "lat", "lon"), rng.random((40, 21, 31))))
    data.t.encoding = {"zlib": True, "chunksizes": (1, 21, 31)}
    points = {"lat": rng.uniform(40, 60, 300), "lon": rng.uniform(-10, 20, 300)}
    context = hs.Context(cache=0)
    options = {"variables": "t", "chunks": {"time": -1, "point": 1}, "context": context}
    hs.rechunk(saved(tmp_path, data), tmp_path / "out.zarr", points=points, **options)
    assert data.t.nbytes <= context.stats()["bytes_decoded"] < 1.1 * data.t.nbytes


@pytest.fixture(scope="module")
def region(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("points"), REGIONS["regular"])


CLEAN = 'name,lat,lon\nLondon,51.4,-0.12\n"Zürich, CH",47.37,8.54\n'


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN + "Total,98.77,8.42\n",
        CLEAN.replace("\n", "\r").strip(),
        "Stations, with lat, and lon\r\n\r\n" + CLEAN.replace("\n", "\r\n,,\r\n"),
        "sep=;\nLongitude (°E);Station;LAT\n-0,12;London;51,4\n8,54;Zürich, CH;47,37\n",
        "id\tStationName\tlatitude\tlng\t\n"
        "1\tLondon\t51°24'N\t0°7'12\"W\n2\tZürich, CH\t47.37\t8.54",
        '# towns\ntown   lat  lon\nLondon  51.4  \u22120.12\n# more\n"Zürich, CH" 47.37 8.54 \n',
        'Ort, Lat, Long\n"London", "51,4", "-1,2e-1"\nOrt, Lat, Long\n"Zürich, CH",+47.37,8.54,,\n',
    ],
)
def test_a_table_as_people_save_it(tmp_path, region, table):
    (tmp_path / "t.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
    got = selected(region, points=tmp_path / "t.csv")
    assert got.point.values.tolist() == TOWNS["name"]
    assert got.cell.values.tolist() == CELLS


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "headed lat and lon"),
        ("London,51.4,-0.12\n", "headed lat and lon"),
        ("name,lat,lon\n", "no rows"),
        ("name,lat,lon\r\n\r\nLondon,51,4,-0,12\r\n", "row 3 has 5 cells"),
        (CLEAN + "Oslo,,10\n", "row 4 has no latitude"),
        (CLEAN + "Oslo,100,60\n", "row 4: '100' is not a latitude"),
        (CLEAN + "Oslo,60,-10 W\n", "row 4: '-10 W' is not a longitude"),
        ('lat,lon,name\n50,0,"a\n51,1,b\n', "row 2 opens a quote"),
        ("lat_deg,lat_min,lon\n50,30,0\n", "both 'lat_deg' and 'lat_min'"),
        ("lat,lon (W)\n50,3\n", "degrees north or east"),
        (CLEAN.encode("cp1252"), "line 3 is not UTF-8"),
    ],
)
def test_a_table_that_is_ambiguous_is_refused(tmp_path, region, table, message):
    (tmp_path / "t.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
    with pytest.raises(hs.ArgumentError, match=message):
        selected(region, points=tmp_path / "t.csv")


def test_the_commands_take_points(tmp_path, region):
    table = tmp_path / "t.csv"
    table.write_text(CLEAN)
    assert run("read", region, "--var", "cell", "--points", table).stdout.split() == [
        *map(str, CELLS)
    ]
    assert "shape: [2]" in run("explain", region, "--var", "cell", "--points", table).stdout
    run("rechunk", region, "-o", tmp_path / "out.zarr", "--points", "-", input=CLEAN)
    assert hs.open(tmp_path / "out.zarr")["cell"][:].tolist() == CELLS
    table.write_text(CLEAN.replace("London", "Soho"))
    run("rechunk", region, "-o", tmp_path / "out.zarr", "--points", table, code=1)
