import io
import random
import struct
import zlib

import msgspec
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from benchmarks.perceptual import pages, photos
from benchmarks.perceptual.copies import saved, scaled
from router.results.config import DEFAULT_IMAGE_DISTANCE, MAX_IMAGE_DISTANCE
from router.results.near.picture import Picture, bands, describe, distance

LETTER = pages.Layout((850, 1100), 16)


def scene(seed=0, size=(640, 480)):
    """Coloured noise at every scale, as in a photo."""
    draw, levels = np.random.default_rng(seed), 128.0
    for side, strength in ((4, 0.6), (16, 0.3), (64, 0.15), (256, 0.08)):
        noise = Image.fromarray(draw.integers(0, 256, (side, side, 3), np.uint8))
        noise = noise if side <= 16 else noise.convert("L").convert("RGB")
        levels += (np.asarray(noise.resize(size, Image.Resampling.BICUBIC)) - 128.0) * strength
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def file_of(image, encoding, **options):
    file = io.BytesIO()
    image.save(file, encoding, **options)
    return file.getvalue()


def hits(asked, stored, threshold=DEFAULT_IMAGE_DISTANCE):
    asked, stored = (describe(x if isinstance(x, bytes) else saved(x)) for x in (asked, stored))
    assert asked is not None and stored is not None
    stored = msgspec.msgpack.decode(msgspec.msgpack.encode(stored), type=Picture)
    return distance(asked, stored, threshold) is not None


def confused(one, other):
    return hits(one, other, MAX_IMAGE_DISTANCE) or hits(other, one, MAX_IMAGE_DISTANCE)


@pytest.mark.parametrize("scale", [0.5, 0.77, 1, 1.5])
@pytest.mark.parametrize(("encoding", "quality"), [("JPEG", 50), ("WEBP", 80), ("PNG", 0)])
def test_a_recompressed_or_resized_photo_hits(encoding, quality, scale):
    assert hits(saved(scaled(scene(), scale), encoding, quality), scene())


def test_a_recompressed_and_resized_page_hits():
    page, _ = pages.page(LETTER, 0)
    assert hits(saved(scaled(page, 1.25), "WEBP", 80), page)
    assert hits(saved(page, "JPEG", 90), page)


def test_two_pages_of_different_text_in_one_layout_miss():
    assert not hits(pages.page(LETTER, 0)[0], pages.page(LETTER, 1)[0], threshold=256)


@pytest.mark.parametrize("layout", pages.LAYOUTS)
def test_a_page_with_one_character_or_word_changed_misses(layout):
    page, versions = pages.page(layout, 1000, pages.typefaces()[:3][-1])
    for change, version in versions.items():
        assert not confused(version, page), change
        assert not hits(saved(scaled(version, 0.5), "JPEG", 70), page), change


@pytest.mark.parametrize(
    ("one", "other"), [("red", "blue"), ("#ff0000", "#008200"), ("white", "#f8f8f8")]
)
def test_plain_pictures_of_different_colours_miss(one, other):
    one, other = (Image.new("RGB", (200, 200), colour) for colour in (one, other))
    assert not confused(one, other)
    assert hits(saved(one, "JPEG", 50), one)


def test_an_edited_photo_misses():
    versions = photos.versions(scene(), 0)
    assert len(versions) == 7
    assert [change for change, version in versions.items() if confused(version, scene())] == []


def test_a_patch_that_changes_only_its_hue_misses():
    one, other = scene(), scene()
    ImageDraw.Draw(one).rectangle((100, 100, 112, 112), "#ff0000")
    ImageDraw.Draw(other).rectangle((100, 100, 112, 112), "#008200")  # as bright
    assert not confused(one, other)


def test_a_page_with_a_number_blurred_out_misses():
    page, _ = pages.page(LETTER, 0)
    hidden, box = page.copy(), (730, 30, 820, 54)
    hidden.paste(page.crop(box).filter(ImageFilter.GaussianBlur(3)), box)
    assert not confused(hidden, page)


def test_the_only_mark_on_a_blank_page_counts():
    blank, marked = (Image.new("RGB", (400, 400), "white") for _ in range(2))
    ImageDraw.Draw(marked).text((200, 200), "1", "grey", font_size=12)
    assert not hits(marked, blank, threshold=256)


def test_a_faint_edit_counts_where_nothing_else_differs():
    edited = np.array(scene())
    edited[100:110, 100:110] += 10
    assert not confused(Image.fromarray(edited), scene())


def test_the_answer_for_a_much_smaller_copy_is_not_served_for_a_large_one():
    large = scene(size=(1200, 900))
    assert hits(scaled(large, 0.5), large)
    assert not hits(large, scaled(large, 0.5))


def test_print_too_fine_to_verify_is_left_to_matching_by_content():
    assert describe(saved(pages.page(pages.FINE_PRINT, 0)[0])) is None


@pytest.mark.parametrize("place", [(1500, 1000), (1533, 1018), (1520, 1003), (0, 0)])
def test_so_is_a_lone_small_digit_on_a_large_picture(place):
    blank = Image.new("RGB", (3000, 2000), "white")
    ImageDraw.Draw(blank).text(place, "8", "black", font_size=12)
    assert describe(saved(blank)) is None


def test_the_threshold_bounds_the_distance():
    picture = describe(saved(scene()))
    other = msgspec.structs.replace(picture, hash=bytes([picture.hash[0] ^ 7]) + picture.hash[1:])
    assert distance(other, picture, 3) == 3
    assert distance(other, picture, 2) is None


def test_hashes_within_the_distance_share_a_bucket_and_other_pictures_seldom_do():
    picture, draw = describe(saved(scene())), random.Random(0)
    for _ in range(200):
        flips = sum(1 << bit for bit in draw.sample(range(256), DEFAULT_IMAGE_DISTANCE))
        near = (int.from_bytes(picture.hash) ^ flips).to_bytes(32)
        assert set(bands(picture)) & set(bands(msgspec.structs.replace(picture, hash=near)))
    others = [describe(saved(scene(seed))) for seed in range(1, 11)]
    assert sum(bool(set(bands(picture)) & set(bands(other))) for other in others) <= 1


def test_a_photo_is_turned_as_its_exif_says():
    exif = Image.Exif()
    exif[0x0112] = 3
    upside_down = scene().rotate(180)
    tagged = file_of(upside_down, "JPEG", exif=exif)
    assert hits(tagged, scene())
    assert not confused(tagged, upside_down)


def test_what_is_transparent_is_white():
    layer, white = scene().convert("RGBA"), scene()
    ImageDraw.Draw(layer).rectangle((0, 0, 200, 200), (0, 0, 0, 0))
    ImageDraw.Draw(white).rectangle((0, 0, 200, 200), "white")
    assert hits(file_of(layer, "PNG"), white)
    assert not confused(file_of(layer, "PNG"), layer.convert("RGB"))


def test_a_transparent_colour_counts_in_a_palette_but_as_in_vllm_not_in_rgb():
    black, white = (Image.new("RGB", (64, 64), colour) for colour in ("black", "white"))
    assert hits(file_of(black.convert("P"), "PNG", transparency=0), white)
    assert hits(file_of(black, "PNG", transparency=(0, 0, 0)), black)


@pytest.mark.parametrize("encoding", ["GIF", "PNG", "WEBP"])
def test_an_animation_is_not_described(encoding):
    first, second = scene(0, (64, 64)), scene(1, (64, 64))
    assert describe(file_of(first, encoding)) is not None
    assert describe(file_of(first, encoding, save_all=True, append_images=[second])) is None


def test_a_cameras_jpeg_with_a_preview_is_its_first_picture():
    assert hits(file_of(scene(), "MPO", save_all=True, append_images=[scene(1)]), scene())


def test_what_is_not_a_whole_picture_in_a_common_format_is_not_described():
    jpeg, png, tiff = (file_of(scene(), encoding) for encoding in ("JPEG", "PNG", "TIFF"))
    icon = file_of(scene(size=(16, 16)), "PNG")
    for data in (b"", b"<svg/>", jpeg[: len(jpeg) // 2], png[: len(png) // 2], tiff, icon):
        assert describe(data) is None


@pytest.mark.parametrize("encoding", ["JPEG", "PNG", "WEBP", "GIF", "BMP"])
@pytest.mark.filterwarnings("ignore")
def test_damage_never_raises(encoding):
    whole, draw = file_of(scene(size=(48, 48)), encoding), random.Random(0)
    refused = 0
    for _ in range(40):
        data = bytearray(whole)
        data[draw.randrange(40)] ^= draw.randint(1, 255)
        refused += describe(bytes(data)) is None
    assert refused


def test_too_many_pixels_are_refused_before_decoding(monkeypatch):
    data = bytearray(file_of(scene(size=(64, 64)), "PNG"))
    data[16:24] = struct.pack(">II", 6000, 6000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    assert Image.open(io.BytesIO(data)).size == (6000, 6000)
    allocated = []
    monkeypatch.setattr(Image.core, "new", lambda *arguments: allocated.append(arguments))
    assert describe(bytes(data)) is None
    assert allocated == []


def test_what_would_take_100_kb_to_store_is_not_described():
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (320, 320, 3), np.uint8))
    assert describe(saved(noise)) is None
