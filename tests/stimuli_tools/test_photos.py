import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from stimuli_tools.geometry import Rect
from stimuli_tools.sources import photos
from stimuli_tools.sources.photos import inspect_photo, load_photo
from tests.stimuli_tools.helper import save_photo

CELL = Rect(0, 0, 120, 90)
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    6: Image.Transpose.ROTATE_90,
    8: Image.Transpose.ROTATE_270,
}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_exif_rotation_is_undone(tmp_path, orientation, suffix):
    upright = Image.new("RGB", (300, 600), "blue")
    upright.paste("red", (0, 0, 150, 300))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    upright.transpose(STORED_AS[orientation]).save(tmp_path / f"a.{suffix}", exif=exif)
    image, original_px = load_photo(tmp_path / f"a.{suffix}", CELL)
    assert (image.size, original_px) == ((45, 90), (300, 600))
    assert image.getpixel((8, 8)) == pytest.approx((255, 0, 0), abs=6)
    assert image.getpixel((36, 8)) == pytest.approx((0, 0, 255), abs=6)
    assert not image.info


@pytest.mark.parametrize(
    ("mode", "fill", "suffix", "expected"),
    [
        ("CMYK", (0, 255, 255, 0), "jpg", (255, 0, 0)),
        ("L", 100, "jpg", (100, 100, 100)),
        ("1", 1, "png", (255, 255, 255)),
        ("I;16", 100 * 257, "png", (100, 100, 100)),
        ("I;16", 100 * 257, "tif", (100, 100, 100)),
        ("RGBA", (0, 0, 0, 0), "png", (255, 255, 255)),
        ("RGBA", (255, 0, 0, 128), "png", (255, 127, 127)),
        ("LA", (0, 0), "png", (255, 255, 255)),
        ("P", (0, 200, 0), "gif", (0, 200, 0)),
    ],
)
def test_every_mode_becomes_rgb(tmp_path, mode, fill, suffix, expected):
    Image.new(mode, (240, 180), fill).save(tmp_path / f"a.{suffix}")
    image = load_photo(tmp_path / f"a.{suffix}", CELL).image
    assert (image.mode, image.size) == ("RGB", (120, 90))
    assert image.getpixel((60, 45)) == pytest.approx(expected, abs=2)


def test_a_transparent_palette_entry_becomes_white(tmp_path):
    Image.new("P", (20, 20), (0, 0, 0)).save(tmp_path / "a.png", transparency=0)
    image = load_photo(tmp_path / "a.png", CELL).image
    assert (image.size, image.getpixel((5, 5))) == ((20, 20), (255, 255, 255))


def test_colour_profiles_are_applied_or_passed_over(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    for profile, expected in ((swapped, (0, 0, 255)), (b"damaged", (255, 0, 0))):
        Image.new("RGB", (20, 20), "red").save(tmp_path / "a.png", icc_profile=profile)
        image = load_photo(tmp_path / "a.png", CELL).image
        assert image.getpixel((5, 5)) == pytest.approx(expected, abs=3)


def test_a_200_megapixel_jpeg_is_read(tmp_path):
    Image.new("L", (16320, 12240), 90).save(tmp_path / "a.jpg")
    image, original_px = load_photo(tmp_path / "a.jpg", CELL)
    assert (image.size, original_px) == ((120, 90), (16320, 12240))


def test_an_image_over_the_limit_is_named_as_such(tmp_path, monkeypatch):
    monkeypatch.setattr(photos, "MAX_DECODED_PIXELS", 1000)
    assert "too large" in inspect_photo(save_photo(tmp_path / "a.png")).fault


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "gif", "bmp"])
def test_damage_is_a_fault_and_never_a_crash(tmp_path, suffix):
    path = save_photo(tmp_path / f"a.{suffix}")
    whole = path.read_bytes()
    for length in (0, 20, len(whole) // 2):
        path.write_bytes(whole[:length])
        assert inspect_photo(path).fault
    rng = np.random.default_rng(0)
    for _ in range(20):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(0, 150, 2)] = rng.integers(0, 256, 2)
        path.write_bytes(damaged.tobytes())
        found = inspect_photo(path)
        assert bool(found.fault) != bool(found.fingerprint)
