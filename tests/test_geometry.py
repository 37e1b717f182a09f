import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from swapcli.faces import align
from swapcli.faces.mesh import window
from swapcli.faces.pose import rigid_fit
from swapcli.faces.steady import steady_mesh
from swapcli.generators.base import Patch
from swapcli.generators.imaging import blur, pixel_grid
from swapcli.generators.paste import paste, place
from swapcli.generators.raster import interpolate, nearest_triangles
from swapcli.resample import resized, sample

seeds = st.integers(0, 2**16)
windows = st.builds(
    lambda x, y, side, angle: window(np.array([x, y]), side, np.array([np.cos(angle), np.sin(angle)])),
    st.floats(150, 250),
    st.floats(150, 250),
    st.floats(40, 200),
    st.floats(0, 6.3),
)
COORDINATES = (np.mgrid[:400, :400][[1, 0, 0]].transpose(1, 2, 0) + 0.5).astype(np.float32).copy()


@given(windows)
def test_alignment_recovers_any_similarity(matrix):
    found = align.similarity(align.transform(align.TEMPLATE, align.invert(matrix)), align.TEMPLATE)
    np.testing.assert_allclose(found, matrix, atol=1e-3)


@given(windows, st.sampled_from([32, 64, 192]))
def test_a_crop_shows_the_points_that_its_matrix_names(matrix, size):
    crop = align.cut(COORDINATES, matrix, size, cv2.INTER_LINEAR)[2:-2, 2:-2, :2]
    places = pixel_grid(size, torch.device("cpu"))[0].permute(1, 2, 0)[2:-2, 2:-2].reshape(-1, 2).numpy()
    np.testing.assert_allclose(crop.reshape(-1, 2), align.transform(places, align.invert(matrix)), atol=0.15)


@given(windows)
def test_pasting_a_crop_back_changes_nothing(matrix):
    picture = (COORDINATES * 160).astype(np.uint16)
    colour = torch.from_numpy(align.cut(picture, matrix, 224) / np.float32(65535)).permute(2, 0, 1)[None]
    result = picture.copy()
    paste(result, *place(Patch(colour, F.pad(torch.ones(1, 1, 180, 180), (22,) * 4)), [matrix], picture.shape))
    assert np.abs(result.astype(int) - picture).max() < 0.2 * 160


@given(windows, windows)
def test_a_gpus_batched_paste_matches_opencvs(hopper, first, second):
    colour = torch.tensor(np.array(hopper.resize((64, 64)))).permute(2, 0, 1).repeat(2, 1, 1, 1) / 255
    alpha = F.pad(colour[:, :1, 8:-8, 8:-8], (8,) * 4)
    first, second = (matrix * align.scale_of(first) / align.scale_of(matrix) / 1.5 for matrix in (first, second))
    # OpenCV takes only float32, so float64 goes the way of a GPU's tensors.
    ours, theirs = (
        place(Patch(colour.to(dtype), alpha.to(dtype)), [first, second], COORDINATES.shape)
        for dtype in (torch.float32, torch.float64)
    )
    for one, other in zip(ours, theirs, strict=True):
        assert one.box == other.box
        assert max(np.abs(one.colour - other.colour).max(), np.abs(one.alpha - other.alpha).max()) < 0.03


@given(seeds)
def test_rigid_fit_recovers_rotation_and_scale(seed):
    random = np.random.default_rng(seed)
    points, rotation = (
        torch.tensor(random.normal(size=(1, 20, 3))),
        torch.tensor(cv2.Rodrigues(random.normal(size=3))[0]),
    )
    found, scale = rigid_fit(points @ rotation * 2.5 + 7, points)
    torch.testing.assert_close((found[0], scale.item()), (rotation, 2.5))


@given(seeds)
def test_the_rasteriser_covers_the_right_pixels_with_the_nearer_triangle(seed):
    corners = np.random.default_rng(seed).uniform(-1.3, 1.3, (2, 3, 2))
    points = torch.tensor(np.dstack([corners, np.array([[0.5] * 3, [-0.5] * 3])])).float().reshape(1, 6, 3)
    triangles, grid = torch.arange(6).view(2, 3), pixel_grid(32, torch.device("cpu"))
    nearest = nearest_triangles(points, triangles, 32)
    places = np.vstack([grid.view(2, -1).numpy(), np.ones(32 * 32)])
    far, near = (np.linalg.solve(np.vstack([triangle.T, np.ones(3)]), places).min(0) > 0 for triangle in corners)
    assert (nearest.flatten().numpy() != np.where(near, 1, np.where(far, 0, -1))).sum() <= 1
    torch.testing.assert_close(
        interpolate(points, triangles, nearest, points[..., :2]), grid * (nearest >= 0), atol=2e-3, rtol=0
    )


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_opencv_and_torch_resample_alike(hopper, mode):
    image = torch.tensor(np.array(hopper.resize((128, 128)))).permute(2, 0, 1)[None].contiguous() / 255
    with_gradient = image.clone().requires_grad_()
    where = pixel_grid(160, image.device) * 0.9 + 0.013
    assert (sample(image, where, mode) - sample(with_gradient, where, mode)).abs().max() < 0.03
    for size in (64, 300):
        assert (resized(image, size) - resized(with_gradient, size)).abs().max() < 1e-4


def test_smoothing_removes_jitter_without_lag_and_keeps_a_blink(swapper, collins):
    mesh, random = swapper.models.detector.find(np.array(collins))[0].mesh, np.random.default_rng(0)
    truth = {n: mesh + np.float32([3 * n, 0.2 * n * n, 0]) for n in range(9)}
    truth[4][159, 1] += 7
    seen = {n: points + random.normal(0, 0.3, points.shape).astype(np.float32) for n, points in truth.items()}
    flow = {n: np.float32([[3, 0.2 * (2 * n - 1)]] * 478) for n in range(1, 9)}  # it misses the blink
    error = (steady_mesh(seen, flow, 4) - truth[4])[:, :2]
    assert error.std() < 0.2
    assert np.abs(error.mean(0)).max() < 0.15
    assert abs(error[159, 1]) < 1


@given(seeds, st.sampled_from([32, 64, 128]), st.sampled_from([0.008, 0.016, 0.025]))
def test_opencv_and_torch_blur_alike_and_keep_maps_apart(seed, size, sigma):
    maps = torch.rand(2, 3, size, size, generator=torch.Generator().manual_seed(seed))[:, 1:]
    torch.testing.assert_close(blur(maps, sigma), blur(maps.clone().requires_grad_(), sigma))
