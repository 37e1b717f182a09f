"""The pictures that users bring."""

import io
import struct
import zlib
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageDraw, ImageOps

from swapcli import Choice, Look, verify
from swapcli.examples import SOURCE, TARGET
from swapcli.media.picture import Picture, read_picture, write_picture
from swapcli.media.video.clip import Clip

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def shown(path):
    return np.array(ImageOps.exif_transpose(Image.open(path)).convert("RGB")).astype(int)


def assert_swapped(before, after):
    """For pictures of the `hopper` fixture: the face changed, and the corners did not."""
    difference = np.abs(before - after).mean(2)
    assert difference[105:165, 75:130].mean() > 5
    assert max(difference[:25, :25].mean(), difference[-15:, :25].mean()) < 3


def write_heic(image, path):
    """The wheel that reads HEIC cannot write it, so wrap one HEVC frame by hand."""
    with av.open(movie := io.BytesIO(), "w", "mp4") as output:
        # With B-frames on, x265 gives a lone frame an arbitrary decoding time, which the muxer may refuse.
        options = {"x265-params": "log-level=none:info=0:bframes=0", "crf": "14"}
        stream = output.add_stream("libx265", 1, options, width=image.width, height=image.height)
        output.mux(stream.encode(av.VideoFrame.from_image(image)) + stream.encode(None))
    with av.open(io.BytesIO(movie.getvalue())) as source:
        setup, data = source.streams.video[0].codec_context.extradata, bytes(next(source.demux()))

    def box(kind, *parts):
        return struct.pack(">I", 8 + sum(map(len, parts))) + kind + b"".join(parts)

    def head(offset):
        zero = bytes(4)
        properties = box(b"ipco", box(b"hvcC", setup), box(b"ispe", zero, struct.pack(">II", *image.size)))
        return box(b"ftyp", b"heic", zero, b"mif1heic") + box(
            b"meta",
            zero,
            box(b"hdlr", bytes(8), b"pict", bytes(13)),
            box(b"pitm", zero, b"\0\1"),
            box(b"iloc", zero, struct.pack(">BBHHHHII", 0x44, 0, 1, 1, 0, 1, offset, len(data))),
            box(b"iinf", zero, b"\0\1", box(b"infe", b"\2\0\0\0\0\1\0\0hvc1\0")),
            box(b"iprp", properties, box(b"ipma", zero, struct.pack(">IHBBB", 1, 1, 2, 0x81, 2))),
        )

    Path(path).write_bytes(head(len(head(0)) + 8) + box(b"mdat", data))


@pytest.mark.parametrize(
    ("name", "kind", "output"),
    [
        ("a.JPG", "JPEG", "a.swapped.JPG"),
        ("a.png", "PNG", "a.swapped.png"),
        ("a.webp", "WEBP", "a.swapped.webp"),
        ("a.avif", "AVIF", "a.swapped.avif"),
        ("a.tif", "TIFF", "a.swapped.tif"),
        ("a.bmp", "BMP", "a.swapped.png"),
        ("a.heic", "HEIC", "a.swapped.png"),
        ("wrong.jpg", "PNG", "wrong.swapped.png"),
    ],
)
def test_formats(swapper, hopper, name, kind, output):
    write_heic(hopper, name) if kind == "HEIC" else hopper.save(name, kind)
    assert swapper.swap(SOURCE, name).job.output == Path(output)
    assert_swapped(shown(name), shown(output))
    assert verify(output).tagged
    assert verify(output).credentials == "valid"


def test_names_are_shown_as_they_are(cli, hopper):
    hopper.save("[bold]фото (1) :smile: 顔.jpg")
    assert cli("swap", SOURCE, "[bold]фото (1) :smile: 顔.jpg").out == "[bold]фото (1) :smile: 顔.swapped.jpg\n"
    assert "\x1b" not in cli("swap", SOURCE, "a\x1b[2J.jpg", code=1).err


@pytest.mark.parametrize(("mode", "name"), [("L", "a.jpg"), ("P", "a.png"), ("CMYK", "a.jpg"), ("LA", "a.png")])
def test_colour_modes(swapper, hopper, mode, name):
    (hopper.quantize() if mode == "P" else hopper.convert(mode)).save(name, quality=95)
    output = swapper.swap(SOURCE, name).job.output
    assert_swapped(shown(name), shown(output))
    assert Image.open(output).mode == (mode if "L" in mode else "RGB")


def test_exif_rotation(swapper, hopper):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    hopper.rotate(90, expand=True).save("a.jpg", exif=exif, quality=95, subsampling=0)
    assert_swapped(shown("a.jpg"), shown(swapper.swap(SOURCE, "a.jpg").job.output))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_pictures_are_turned_like_ordinary_ones(hopper, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    hopper.save("8.png", exif=exif)
    deep = np.array(hopper).astype(np.uint16) * 257
    tifffile.imwrite("16.tif", deep, photometric="rgb", extratags=[(274, "H", 1, orientation, True)])
    block = np.frombuffer(exif.tobytes()[6:], np.uint8)
    cv2.imwriteWithMetadata("16.png", deep[..., ::-1], [cv2.IMAGE_METADATA_EXIF], [block])
    for name in ("16.tif", "16.png"):
        assert np.array_equal(read_picture(Path(name)).rgb8(), shown("8.png"))


@pytest.mark.parametrize(
    ("suffix", "dtype"), [("png", np.uint8), ("webp", np.uint8), ("png", np.uint16), ("tif", np.uint16)]
)
def test_lossless_pictures_change_only_under_the_matte(swapper, hopper, suffix, dtype):
    random, scale = np.random.default_rng(0), np.iinfo(dtype).max // 255
    pixels = (np.array(hopper).astype(dtype) * scale) | random.integers(scale, size=(240, 200, 3), dtype=dtype)
    alpha = random.integers(255 * scale, size=(240, 200), dtype=dtype)
    write_picture(Picture(pixels, alpha, profile=PROFILE), Path(f"a.{suffix}"))
    result = read_picture(swapper.swap(SOURCE, f"a.{suffix}", matte="matte.png").job.output)
    changed, matte = (result.pixels != pixels).any(2), np.array(Image.open("matte.png"))
    assert result.pixels.dtype == dtype
    assert result.profile == PROFILE
    assert np.array_equal(result.alpha, alpha)
    assert changed.mean() > 0.1
    assert not (changed & (matte == 0)).any()
    assert not matte[:20].any()
    assert verify("matte.png").synthetic


@given(
    st.integers(1, 40),
    st.integers(1, 40),
    st.sampled_from([np.uint8, np.uint16]),
    st.booleans(),
    st.booleans(),
    st.sampled_from(["png", "tif"]),
)
def test_any_lossless_picture_survives_writing(height, width, dtype, transparent, grey, suffix):
    values = np.random.default_rng(width).integers(np.iinfo(dtype).max, size=(height, width, 4), dtype=dtype)
    picture = Picture(
        values[..., [0, 0, 0] if grey else [0, 1, 2]].copy(), values[..., 3] if transparent else None, grey
    )
    write_picture(picture, path := Path(f"a.{suffix}"))
    again = read_picture(path)
    assert np.array_equal(again.pixels, picture.pixels)
    assert np.array_equal(again.alpha, picture.alpha)
    assert verify(path).tagged


def test_gps_and_second_images_are_not_copied(swapper, hopper):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSAreaInformation: b"secret place"}
    hopper.save("private-name.jpg", "MPO", exif=exif, save_all=True, append_images=[hopper], comment="secret place")
    written = swapper.swap(SOURCE, "private-name.jpg", "out.jpg").job.output.read_bytes()
    assert written.count(b"\xff\xd8\xff") == 1
    assert not any(
        word in written for word in (b"secret place", b"private-name", b"astronaut", b"out.jpg", b"thumbnail")
    )
    assert not Image.open("out.jpg").getexif()


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_turned_faces(swapper, hopper, angle):
    hopper.save("upright.png")
    hopper.rotate(angle, expand=True).save("turned.png")
    upright, turned = (shown(swapper.swap(SOURCE, name).job.output) for name in ("upright.png", "turned.png"))
    assert np.abs(np.rot90(turned, -angle // 90) - upright)[105:165, 75:130].mean() < 7
    assert_swapped(np.array(hopper).astype(int), np.rot90(turned, -angle // 90))


@pytest.mark.parametrize(
    "box", [(188, 85, 262, 165), (205, 0, 400, 260), (125, 0, 325, 150)], ids=["close-up", "left", "chin"]
)
def test_faces_that_the_frame_cuts(swapper, box):
    cropped = Image.open(SOURCE).crop(box)
    cropped.resize((cropped.width * 3, cropped.height * 3)).save("a.png")
    result = shown(swapper.swap("random:1", "a.png").job.output)
    x, y = (225 - box[0]) * 3, (120 - box[1]) * 3
    assert np.abs(result - shown("a.png"))[y - 60 : y + 60, x - 50 : x + 50].mean() > 5


def test_a_40_pixel_face_in_a_group(cli, hopper, collins):
    group = Image.new("RGB", (1800, 900), "grey")
    group.paste(hopper.resize((500, 600)), (100, 100))
    group.paste(collins.resize((84, 101)), (1400, 400))
    group.save("group.png")
    assert [face["face"] for face in cli("faces", "group.png", "--json", "-o", "drawn.jpg").json] == [1, 2]
    cli("swap", TARGET, "group.png", "--face", "2")
    changed = np.abs(shown("group.swapped.png") - shown("group.png")).any(2)
    assert changed[400:500, 1400:1484].sum() == changed.sum() > 1000
    assert verify("drawn.jpg").synthetic


def test_100_megapixels(swapper):
    huge = Image.new("RGB", (12_000, 8_400), "grey")
    huge.paste(Image.open(SOURCE), (9000, 5000))
    huge.save("huge.jpg")
    swapper.swap(TARGET, "huge.jpg", "out.jpg")
    before, after = (
        np.array(Image.open(name).crop((9180, 5080, 9270, 5170))).astype(int) for name in ("huge.jpg", "out.jpg")
    )
    assert Image.open("out.jpg").size == huge.size
    assert np.abs(before - after).mean() > 5


def test_detail_follows_a_large_face(swapper):
    """Grain that no 256 px render could hold is still there."""
    large = np.array(Image.open(SOURCE).crop((125, 0, 325, 240)).resize((1200, 1440), Image.Resampling.BICUBIC))
    Image.fromarray(
        (large + np.random.default_rng(0).normal(0, 4, (1440, 1200, 1))).clip(0, 255).astype(np.uint8)
    ).save("a.png")
    cheek = shown(swapper.swap(TARGET, "a.png").job.output)[720:780, 430:490, 1].astype(np.float32)
    assert (cheek - cv2.GaussianBlur(cheek, (0, 0), 1.5)).std() > 2


def test_several_faces_in_the_source(cli, hopper, collins, likeness):
    both = Image.new("RGB", (600, 360))
    both.paste(hopper, (0, 0))
    both.paste(collins.resize((330, 396)), (250, 0))
    both.save("both.png")
    assert "2 faces; using the largest" in cli("swap", "both.png", TARGET, "-o", "out.png").err
    assert likeness("out.png", SOURCE) > likeness(TARGET, SOURCE) + 0.2


def test_what_covers_the_target_stays(swapper):
    target = Image.open(SOURCE).crop((125, 0, 325, 240)).resize((400, 480))
    ImageDraw.Draw(target).line((120, 330, 290, 240), (20, 90, 200), 26)
    target.save("a.png")
    difference = np.abs(shown(swapper.swap(TARGET, "a.png").job.output) - shown("a.png")).max(2)
    bar = cv2.erode((np.array(target) == (20, 90, 200)).all(2).astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
    assert np.percentile(difference[bar], 99) <= 3
    assert difference[180:230, 150:250].mean() > 5


@pytest.mark.parametrize("width", [7, 2], ids=["thick", "wire"])
def test_clear_glasses_keep_their_frames_and_show_new_eyes(swapper, width):
    target = Image.open(SOURCE).crop((125, 0, 325, 240)).resize((400, 480))
    draw = ImageDraw.Draw(target)
    for x, y in ((157, 203), (244, 208)):
        draw.rounded_rectangle((x - 38, y - 24, x + 38, y + 30), 20, outline=(15, 15, 15), width=width)
    draw.line((194, 197, 207, 198), (15, 15, 15), width)
    target.save("a.png")
    result = shown(swapper.swap("random:3", "a.png").job.output)
    frames = result[(np.array(target) == 15).all(2)]
    assert np.median(frames) < 30
    assert np.percentile(frames, 80) < 60
    assert np.abs(result - shown("a.png"))[192:220, 140:175].mean() > 5


def test_what_covers_the_source_does_not_come_along(swapper, hopper):
    source = Image.open(SOURCE).crop((125, 0, 325, 240)).resize((400, 480))
    ImageDraw.Draw(source).polygon([(90, 60), (310, 60), (310, 175), (90, 165)], (20, 200, 40))
    source.save("hat.png")
    target = Image.open(SOURCE).crop((125, 0, 325, 240))
    ImageOps.mirror(target).save("a.png")
    face = shown(swapper.swap("hat.png", "a.png").job.output)[60:160, 65:135]
    assert (face[..., 1] - face[..., 0]).max() < 25


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)) + chunk(b"IDAT")
    )


@pytest.mark.parametrize(
    ("name", "make", "code", "cause"),
    [
        ("wall.png", lambda path: Image.new("RGB", (200, 200), "tan").save(path), 3, "no face"),
        ("strip.png", lambda path: Image.new("RGB", (900, 3)).save(path), 3, "no face"),
        ("empty.jpg", Path.touch, 1, "empty"),
        ("cut.jpg", lambda path: path.write_bytes(TARGET.read_bytes()[:20_000]), 1, "cut off"),
        ("missing.jpg", lambda path: None, 1, "no such file"),
        ("film.mp4", lambda path: path.write_bytes(b"\0\0\0\x18ftypmp42" + bytes(99)), 1, "swapcli video"),
        ("vast.png", lambda path: path.write_bytes(png_header(20_000, 20_000)), 1, "250 megapixels"),
    ],
)
@pytest.mark.parametrize("as_source", [False, True])
def test_bad_input_gets_one_line(cli, name, make, code, cause, as_source):
    make(Path(name))
    (line,) = cli("swap", *((name, TARGET) if as_source else (SOURCE, name)), code=code).err.splitlines()
    assert name in line
    assert cause in line
    assert {path.name for path in Path().iterdir()} <= {name}


def test_strength_and_skin(swapper, hopper):
    hopper.save("a.png")
    cheek, before = np.s_[135:150, 70:85], shown("a.png")

    def swapped(**look):
        return shown(swapper.swap(SOURCE, "a.png", look=Look(**look), choice=Choice(), force=True).job.output)

    changes = [np.abs(swapped(strength=strength) - before).mean() for strength in (0, 0.5, 1)]
    assert 0 == changes[0] < changes[1] < changes[2]
    source_skin = shown(SOURCE)[118:128, 195:207].mean((0, 1))
    distances = [np.abs(swapped(skin=skin)[cheek].mean((0, 1)) - source_skin).sum() for skin in ("source", "target")]
    assert distances[0] < distances[1]


@pytest.mark.parametrize("frame", [56, 224, 281])
def test_a_blurred_plant_is_not_taken_for_the_largest_face(swapper, shared, frame):
    pixels = next(islice(Clip(shared / "data/videos/moving_720p.mp4").frames(), frame, None)).overview()
    (face,) = swapper.models.detector.find(pixels)
    assert face.box[0] < 720 < face.box[2]
