import multiprocessing
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from perception_datasets.camera import Camera
from perception_datasets.classes import IGNORE, class_set
from perception_datasets.errors import InputError
from perception_datasets.spec import RandomCamera, World
from perception_datasets.world import LOOKS, open_world
from perception_datasets.world.assets import people, vehicles
from perception_datasets.world.assets.mesh import POSITION, Label, Material
from perception_datasets.world.assets.shapes import SQUARE, assemble, box, panel, quads
from perception_datasets.world.assets.textures import texture
from perception_datasets.world.plan import plan_world
from perception_datasets.world.rendering.artefacts import EGO_VEHICLE, Artefacts, Bonnet
from perception_datasets.world.rendering.looks import Weather
from perception_datasets.world.rendering.raycast import Rays, cast
from perception_datasets.world.rendering.renderer import Renderer, Rendering
from perception_datasets.world.rendering.solid import close_gaps
from perception_datasets.world.scene.cameras import draw_camera
from perception_datasets.world.scene.relief import Relief
from perception_datasets.world.scene.street import LEVEL, Street, build_street

SEVEN, SIZE = class_set("7"), (96, 32)
ROAD = Material((120, 120, 120), texture(np.random.default_rng(0), "glossy"), Label.ROAD)
GROUND = quads(np.pad((SQUARE - 0.5) * 3000, ((0, 0), (0, 1))), ROAD)
CAMERA = Camera(100, 90, 40.3, 20.2, 96, 64)


def level_pose(height=1.5):
    pose = np.eye(4)
    pose[:3, :3] = LEVEL
    pose[2, 3] = height
    return pose


def look_at(parts, camera=CAMERA, height=1.5, **changes):
    """The view of a level camera above the origin."""
    pose = level_pose(height)
    weather = replace(Weather.draw(np.random.default_rng(0), ["clear"]), **changes)
    return Renderer(Street(assemble(parts), [], pose[None]), weather).view(camera, pose)


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    return open_world(World(frames=26, looks=["clear"]), (256, 80), True, SEVEN, tmp_path_factory.mktemp("w"))


@given(st.floats(30, 300), st.floats(30, 300), st.floats(10, 80), st.floats(5, 40), st.floats(0.5, 4))
def test_the_road_lies_at_fy_h_over_v_minus_cy(fx, fy, cx, cy, height):
    view = look_at([GROUND], Camera(fx, fy, cx, cy, 96, 64), height)
    below = np.arange(64) - cy
    road, sky = below > 1, below <= 0
    np.testing.assert_allclose(view.depth[road], np.tile(fy * height / below[road], (96, 1)).T, rtol=1e-4)
    assert (view.labels[road] == Label.ROAD).all() and (view.labels[sky] == Label.SKY).all()
    assert np.isposinf(view.depth[sky]).all()


def test_a_wall_covers_exactly_the_pixel_centres_that_it_should():
    view = look_at([GROUND, panel(1, 10, 0, 2, 3, ROAD._replace(label=Label.WALL))])
    wall = np.zeros((64, 96), bool)
    wall[7:34, 41:61] = True  # u from 40.3 to 60.3; v from 20.2 - 13.5 to 20.2 + 13.5.
    np.testing.assert_array_equal(view.labels == Label.WALL, wall)
    np.testing.assert_allclose(view.depth[wall], 10, rtol=1e-5)


def test_the_picture_is_centred_on_the_same_pixels_as_the_labels():
    black = ROAD._replace(colour=(0, 0, 0), texture=texture(np.random.default_rng(0), "plain"))
    camera, backdrop = Camera(100, 100, 40, 20, 96, 64), panel(0, 11, -50, 100, 100, black)
    square = panel(0, 10, 0.96, 1.08, 1.08, black._replace(colour=(255, 255, 255)))
    bright = look_at([backdrop, square], camera, visibility=1e9, towards_sun=np.float32([0, 0, 1])).radiance
    rows, columns = np.nonzero(bright[..., 0] > 1e-3)
    assert (columns.mean(), rows.mean()) == (40, 20)


@given(st.integers(0, 1000))
def test_casting_by_rows_agrees_with_casting_ray_by_ray(seed):
    corners = np.random.default_rng(seed).uniform((-9, -9, -3), (9, 9, 9), (12, 3, 3)).astype(np.float32)
    lens = np.array([[12, 0, 9.3], [0, 11, 7.1], [0, 0, 1]])
    faces, inverse = cast(quads(corners[:, [0, 1, 2, 2]], ROAD), Rays(np.pad(lens, ((0, 0), (0, 1))), 15, 20))

    v, u = np.indices((15, 20))
    rays = np.stack([u, v, np.ones_like(u)], -1) @ np.linalg.inv(lens).T
    weights = rays[:, :, None, None] @ np.linalg.inv(corners.astype(float))
    expected = np.where((weights >= 0).all((-1, -2)), weights.sum((-1, -2)), 0)
    np.testing.assert_allclose(inverse, expected.max(-1), rtol=1e-3)
    np.testing.assert_array_equal(faces, np.where(expected.any(-1), expected.argmax(-1), -1))


def test_what_shows_through_a_fence_keeps_its_own_label_and_depth():
    bars = ROAD._replace(label=Label.FENCE, texture=texture(np.random.default_rng(0), "fence"))
    view = look_at([panel(0, 2, 0, 3, 3, bars), panel(0, 9, -9, 30, 30, ROAD._replace(label=Label.WALL))])
    assert set(np.unique(view.labels)) == {Label.WALL, Label.FENCE}
    np.testing.assert_allclose(view.depth, np.where(view.labels == Label.FENCE, 2, 9), rtol=1e-5)


def test_a_fence_is_labelled_solid_but_not_over_what_stands_in_front():
    bars = ROAD._replace(label=Label.FENCE, texture=texture(np.random.default_rng(0), "fence"))
    parts = [panel(0, 2, 0, 3, 3, bars), panel(0, 1, 0, 0.02, 3, ROAD._replace(label=Label.POLE))]
    view = close_gaps(look_at(parts), assemble(parts), CAMERA, level_pose())
    pole = np.isin(np.indices((64, 96))[1], (40, 41))
    np.testing.assert_array_equal(view.labels, np.where(pole, Label.POLE, Label.FENCE))
    np.testing.assert_allclose(view.depth, np.where(pole, 1, 2), rtol=1e-5)


def test_small_gaps_in_foliage_are_closed_at_its_depth():
    labels = np.full((256, 448), Label.VEGETATION, np.uint8)
    depth = np.full((256, 448), 20, np.float32)
    for columns, label, metres in ((np.s_[50:55], Label.SKY, np.inf), (np.s_[99:101], Label.CAR, 8)):
        labels[:, columns] = label
        depth[:, columns] = metres
    labels[:, 200:220] = Label.SKY
    depth[:, 200:220] = np.inf
    view = close_gaps(Rendering(None, labels, depth), GROUND, CAMERA, level_pose())
    assert (view.labels[:, 50:55] == Label.VEGETATION).all()
    np.testing.assert_allclose(view.depth[:, 50:55], 20)
    np.testing.assert_array_equal(view.labels[:, 55:], labels[:, 55:])
    np.testing.assert_array_equal(view.depth[:, 55:], depth[:, 55:])


def test_ground_on_a_hill_lies_at_the_height_of_the_relief_and_keeps_its_paint():
    relief = Relief(np.array([8.0, 15, 40]), np.array([0, 0.3, 2]))
    paint = quads([(-1, 2, 0), (2, 3, 0), (2, 60, 0), (-1, 50, 0)], ROAD._replace(label=Label.SIDEWALK, layer=5))
    view = look_at([relief.bend(assemble([GROUND, paint]))])
    ground = view.depth < 100
    x, down, y = (CAMERA.rays()[ground] * view.depth[ground, None]).T
    assert y.max() > 30
    np.testing.assert_allclose(1.5 - down, relief.height(y), atol=2e-3)
    np.testing.assert_array_equal(view.labels[ground] == Label.SIDEWALK, (x > -1) & (x < 2))


def test_a_mirrored_street_gives_the_mirrored_view():
    camera = Camera.from_fov(80, (96, 64))
    street = build_street(np.random.default_rng(1), 1, 1.5, tilt=0, queues=0)
    weather = Weather.draw(np.random.default_rng(0), ["fog"])
    plain, mirrored = (Renderer(each, weather).view(camera, each.poses[0]) for each in (street, street.mirrored()))
    assert (plain.labels == mirrored.labels[:, ::-1]).mean() > 0.99


def test_headlights_light_the_near_road_more_than_the_far():
    radiance = look_at([GROUND], night=True, sun=np.zeros((3, 1), np.float32), headlights=30).radiance
    assert radiance[45, 35:45].mean() > 3 * radiance[23, 35:45].mean()


def test_a_bonnet_is_ignored_and_has_no_depth():
    view = look_at([GROUND])
    covered = Artefacts(CAMERA, Bonnet(0.24, 0, 0, (0, 0, 0), 0)).before_sensor(view, gain=1)
    assert (covered.labels[49:] == EGO_VEHICLE).all() and not covered.depth[49:].any()
    assert covered.radiance[50:].max() == 0
    np.testing.assert_array_equal(covered.depth[:49], view.depth[:49])
    assert class_set("19").table("cityscapes")[EGO_VEHICLE] == IGNORE


def test_artefacts_change_the_picture_and_no_label_above_the_bonnet():
    plain, flawed = (plan_world(World(frames=6, artefacts=share), SIZE, False) for share in (0, 1))
    for number in range(6):
        before, after = (plan.render(number)[0][0] for plan in (plain, flawed))
        assert (before.image != after.image).any()
        np.testing.assert_array_equal(before.labels[:22], after.labels[:22])
        np.testing.assert_array_equal(after.depth == 0, after.labels == EGO_VEHICLE)


def test_a_shadow_falls_away_from_the_sun():
    block = box((0, 10, 0), (2, 2, 2), ROAD._replace(label=Label.BUILDING))
    view = look_at([GROUND, block], towards_sun=np.float32([1, 0, 1]) / np.float32(2**0.5))
    left, right = view.radiance[34, [20, 61]].sum(1)  # The road 10 m ahead, 2 m to either side.
    assert left < 0.5 * right


@pytest.mark.parametrize(
    ("maker", "size"),
    [(vehicles.car, (2.05, 4.3, 1.5)), (people.pedestrian, (0.62, 0.6, 1.72))],
)
def test_things_have_their_real_sizes(maker, size):
    points = [maker(np.random.default_rng(i))[..., POSITION].reshape(-1, 3) for i in range(30)]
    np.testing.assert_allclose(np.mean([np.ptp(p, axis=0) for p in points], 0), size, rtol=0.12)


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_a_drive_keeps_its_height_and_pace(seed):
    street = build_street(np.random.default_rng(seed), 14, 1.3, tilt=0, queues=0)
    steps = np.linalg.norm(np.diff(street.poses[:, :3, 3], axis=0), axis=1)
    assert np.isfinite(street.mesh).all() and (street.poses[:, 2, 3] == 1.3).all()
    assert steps.min() > 0.29 and steps.max() < 1.32


def warp_error(reader, index, side, scale=1.0):
    """Grey levels between a frame and a neighbour warped onto it, less the worst fifth: occlusions."""
    matrix, pose = reader.camera(index).matrix(), reader.poses(index)[side]
    depth = reader.depth(index)
    v, u = np.nonzero(depth < 30)
    points = np.linalg.inv(matrix) @ np.array([u, v, np.ones_like(u)]) * depth[v, u] * scale
    x, y, z = matrix @ (pose[:3, :3] @ points + pose[:3, 3:])
    warped = map_coordinates(reader.neighbours(index)[side].mean(2), [y / z, x / z], order=1, cval=np.nan)
    errors = np.abs(warped - reader.image(index).mean(2)[v, u])
    return errors[errors < np.nanquantile(errors, 0.8)].mean()


@pytest.mark.parametrize("index", [0, 11, 12, 25])
@pytest.mark.parametrize("side", [0, 1])
def test_true_depth_and_pose_warp_a_neighbour_onto_the_frame(drives, index, side):
    true = warp_error(drives, index, side)
    assert true < 5
    assert true < min(warp_error(drives, index, side, scale) for scale in (0.9, 1.1))
    assert true < 0.6 * warp_error(drives, index, side, 1e6)


def test_neighbours_are_the_previous_and_the_next_frame(drives):
    assert len(drives) == 26 and drives.offers == {"camera", "labels", "depth", "neighbours"}
    np.testing.assert_array_equal(drives.neighbours(4), [drives.image(3), drives.image(5)])
    np.testing.assert_allclose(drives.poses(4)[1] @ drives.poses(5)[0], np.eye(4), atol=1e-5)
    assert drives.poses(4)[0, 2, 3] > 0 > drives.poses(4)[1, 2, 3]


def test_stills_show_every_class_and_only_the_sky_is_infinitely_far(tmp_path):
    reader = open_world(World(frames=12), SIZE, False, SEVEN, tmp_path)
    labels, depth = (np.array([read(i) for i in range(12)]) for read in (reader.labels, reader.depth))
    assert set(np.unique(labels)) - {IGNORE} == set(range(7)) and depth.min() > 0.3
    np.testing.assert_array_equal(np.isinf(depth), labels == SEVEN.table("cityscapes")[Label.SKY])
    assert "neighbours" not in reader.offers
    with pytest.raises(InputError, match="video"):
        reader.poses(0)


def test_the_camera_and_its_height_are_the_ones_asked_for(tmp_path):
    camera = Camera(700, 650, 300, 100, 640, 480)
    reader = open_world(World(frames=8, camera=camera, mount_height=2.5), (64, 48), False, SEVEN, tmp_path)
    small = reader.camera(0)
    assert small == replace(camera.resized((64, 48)), mount_height=2.5, tilt=0)
    nearest_road = np.median([reader.depth(i)[-1, 30] for i in range(8)])
    assert nearest_road == pytest.approx(small.fy * 2.5 / (47 - small.cy), rel=0.04)


def test_a_camera_that_looks_down_sees_the_road_nearer(tmp_path):
    reader = open_world(World(frames=4, tilt=15), (64, 48), False, SEVEN, tmp_path)
    camera, tilt = reader.camera(0), np.radians(15)
    descent = (47 - camera.cy) / camera.fy * np.cos(tilt) + np.sin(tilt)
    assert np.median([reader.depth(i)[-1, 32] for i in range(4)]) == pytest.approx(1.65 / descent, rel=0.04)


def test_the_road_agrees_with_the_stored_height_and_tilt_of_each_random_camera(tmp_path):
    reader = open_world(World(frames=8, random_camera=RandomCamera((20, 40))), (48, 64), False, SEVEN, tmp_path)
    assert len({reader.camera(i).fx for i in range(8)}) == 8
    for index in range(8):
        camera = reader.camera(index)
        depth = reader.depth(index)
        road = (reader.frame(index).read("labels") == Label.ROAD) & (depth < 5)  # Nearer than any hill.
        points = camera.rays()[road] * depth[road, None]
        plane = np.linalg.lstsq(points, np.ones(len(points)), rcond=None)[0]
        height = 1 / np.linalg.norm(plane)
        assert height == pytest.approx(camera.mount_height, rel=0.005)
        assert np.degrees(np.arcsin(plane[2] * height)) == pytest.approx(camera.tilt, abs=0.05)


@pytest.mark.parametrize("size", [(608, 192), (256, 448)])
def test_random_cameras_keep_to_their_ranges_and_see_the_horizon(size):
    rng = np.random.default_rng(0)
    cameras = [draw_camera(rng, RandomCamera((200, 700)), size) for _ in range(300)]
    for camera in cameras:
        assert 200 <= camera.fx == camera.fy <= 700 and 0.5 <= camera.mount_height <= 3 and -8 <= camera.tilt <= 18
        assert 0.1 < (camera.cy - camera.fy * np.tan(np.radians(camera.tilt))) / size[1] < 0.75
    assert np.mean([1.1 < camera.mount_height < 2 for camera in cameras]) > 0.65


def test_night_rain_and_snow_come_only_when_named():
    assert plan_world(World(), SIZE, False).looks == ("clear", "overcast", "sunset", "dusk", "fog")


def test_looks_change_the_light_and_not_the_street(tmp_path):
    worlds = {name: open_world(World(frames=2, looks=[name]), SIZE, False, SEVEN, tmp_path) for name in LOOKS}
    assert len({world.image(0).tobytes() for world in worlds.values()}) == len(LOOKS)
    assert len({world.depth(0).tobytes() for world in worlds.values()}) == 1
    assert worlds["dusk"].image(0).mean() < worlds["clear"].image(0).mean()


def test_a_reader_survives_pickling_and_forking(drives):
    expected = drives.image(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(pickle.loads(pickle.dumps(drives)).image, (2,)), expected)


@pytest.mark.parametrize(
    ("world", "cause"),
    [
        (World(frames=0), "frames"),
        (World(seed=-1), "seed"),
        (World(looks=["hail"]), "clear, overcast"),
        (World(artefacts=2), "artefacts"),
        (World(random_camera=RandomCamera((90, 60))), "random_camera.focal"),
        (World(random_camera=RandomCamera((60, 90), mount_height=(0, 2))), "random_camera.mount_height"),
        (World(random_camera=RandomCamera((60, 90), off_centre=1)), "off_centre"),
        (World(random_camera=RandomCamera((60, 90)), camera=CAMERA), "only one"),
        (World(fov=180), "fov"),
        (World(mount_height=165), "mount_height"),
        (World(mount_height=float("nan")), "mount_height"),
        (World(camera=Camera(0.58, 1.92, 0.5, 0.5, 640, 192)), "focal length"),
        (World(camera=replace(CAMERA, tilt=60)), "tilt is 60"),
        (World(camera=replace(CAMERA, distortion=(0.1, 0, 0, 0))), "pinhole"),
    ],
)
def test_impossible_settings_are_named(tmp_path, world, cause):
    with pytest.raises(InputError, match=cause):
        open_world(world, SIZE, False, SEVEN, tmp_path)
