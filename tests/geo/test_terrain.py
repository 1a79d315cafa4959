import numpy as np
import pyproj
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st

from skysweep.core.errors import InputError
from skysweep.geo.earth import Position, metres_per_degree, wrap_deg
from skysweep.geo.ground import TerrainGround
from skysweep.geo.terrain import Terrain

HERE = Position(46.5, 9.5)


def ramp(east_m, north_m):
    return 1000 + 0.5 * east_m - 0.2 * north_m


def write(path, crs="EPSG:4326", step=1e-4, centre=HERE, surface=ramp, cells=300, **options):
    project = pyproj.Transformer.from_crs("EPSG:4326", pyproj.CRS(crs).to_2d(), always_xy=True).transform
    x, y = project(centre.longitude, centre.latitude)
    steps = (np.arange(cells) - cells / 2 + 0.5) * step
    longitudes, latitudes = project(*np.meshgrid(x + steps, y - steps), direction="INVERSE")
    per_east, per_north = metres_per_degree(centre.latitude)
    grid = surface(
        wrap_deg(longitudes - centre.longitude) * per_east, (latitudes - centre.latitude) * per_north
    )
    place = rasterio.Affine(step, 0, x - step * cells / 2, 0, -step, y + step * cells / 2)
    with rasterio.open(path, "w", "GTiff", cells, cells, 1, crs, place, "float32", **options) as file:
        file.write(grid, 1)
    return path


def elevation_m(terrain, place):
    return terrain.elevations_m(np.array([place[0]]), np.array([place[1]]))[0][0]


@pytest.fixture(scope="module")
def slope(tmp_path_factory):
    return Terrain([write(tmp_path_factory.mktemp("terrain") / "slope.tif")])


@pytest.mark.parametrize(
    ("crs", "step", "centre", "unit_m"),
    [
        ("EPSG:4326", 1e-4, HERE, 1),
        ("EPSG:32632", 10, HERE, 1),
        ("EPSG:2056", 2, HERE, 1),
        ("EPSG:4326", 1e-4, Position(-16.8, 179.9995), 1),
        ("EPSG:2227+6360", 30, Position(37.5, -121.5), 0.3048006),
    ],
)
def test_any_projection_and_unit(tmp_path, crs, step, centre, unit_m):
    terrain = Terrain([write(tmp_path / "a.TIF", crs, step, centre, lambda *at: ramp(*at) / unit_m)])
    per_east, per_north = metres_per_degree(centre.latitude)
    place = centre.latitude + 50 / per_north, wrap_deg(centre.longitude + 120 / per_east)
    assert elevation_m(terrain, place) == pytest.approx(ramp(120, 50), abs=0.05)
    assert np.isnan(elevation_m(terrain, (centre.latitude + 1, centre.longitude)))


def test_an_srtm_tile_fills_the_voids_of_a_finer_file(tmp_path):
    np.repeat(np.arange(1201, dtype=">i2")[:, None], 1201, 1).tofile(tmp_path / "N46E009.hgt")
    write(tmp_path / "survey.tif", surface=lambda east_m, _: np.where(east_m > 0, 1000, -9999))
    terrain = Terrain([tmp_path])
    assert elevation_m(terrain, (46.5, 9.501)) == 1000
    assert elevation_m(terrain, (46.5, 9.499)) == pytest.approx(600)


@given(st.floats(-1, 1), st.floats(-1, 1), st.floats(10, 120))
def test_rays_end_on_the_slope(slope, east, north, height_m):
    ray = np.array([east, north, -1]) / np.linalg.norm([east, north, -1])
    hits = TerrainGround(slope, HERE, 1000 + height_m, 1).cast(ray[None])
    end_m = ray * hits.ranges_m[0]
    assert 1000 + height_m + end_m[2] == pytest.approx(ramp(*end_m[:2]), abs=0.2)
    assert hits.normals[0] == pytest.approx([-0.5, 0.2, 1], abs=0.01)


def test_a_ray_stops_at_the_first_ridge_even_above_the_horizon(tmp_path):
    wall = Terrain(
        [write(tmp_path / "a.tif", surface=lambda east_m, _: np.where(abs(east_m - 200) < 30, 100, 0))]
    )
    ranges_m = TerrainGround(wall, HERE, 40, 1).cast(np.array([[0.995, 0, 0.1], [-0.995, 0, 0.1]])).ranges_m
    assert ranges_m[0] == pytest.approx(172, abs=8)
    assert np.isnan(ranges_m[1])


def test_past_the_edge_of_the_files_the_ground_is_level_and_in_doubt(tmp_path):
    patch = Terrain([write(tmp_path / "a.tif", surface=lambda east_m, _: 0 * east_m, cells=6)])
    hits = TerrainGround(patch, HERE, 60, 1).cast(np.array([[0, 0, -1], [0.8, 0, -0.6]]))
    assert hits.ranges_m == pytest.approx([60, 100], abs=0.1)
    assert hits.height_errors_m[1] > 5 * hits.height_errors_m[0]


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_files_that_are_not_terrain_are_named(tmp_path):
    (tmp_path / "text.tif").write_text('<VRTDataset rasterXSize="1" rasterYSize="1"/>')
    rasterio.open(tmp_path / "plain.tif", "w", "GTiff", 2, 2, 1, dtype="float32").close()
    place = rasterio.Affine(1, 0, 9, 0, -1, 47)
    rasterio.open(tmp_path / "photo.tif", "w", "GTiff", 2, 2, 3, "EPSG:4326", place, "uint8").close()
    causes = {"text": "not a GeoTIFF", "plain": "where on Earth", "photo": "a picture", "absent": "no such"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}.tif: .*{cause}"):
            Terrain([tmp_path / f"{name}.tif"])
