"""Downscales images for Harness, which overflows its stack on one of over 3 MB."""

import base64
import io

from afterword_acp.jsonrpc import INVALID_PARAMS, Message, RpcError

MAX_BASE64_LENGTH = 3_500_000  # 2.6 MB of image data.
MAX_SIDE_PIXELS = 2048
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")  # Those that the model service accepts.


def downscale_image(block: Message) -> Message:
    """Returns `block`, or a JPEG copy if it is an image longer than MAX_BASE64_LENGTH."""
    if block.get("type") != "image" or len(data := str(block.get("data"))) <= MAX_BASE64_LENGTH:
        return block
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(base64.b64decode(data)), formats=_FORMATS) as original:
            image = ImageOps.exif_transpose(original).convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        message = "The image is damaged, too large, or not a PNG, JPEG, GIF or WebP file."
        raise RpcError(INVALID_PARAMS, message) from error
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    side_pixels = MAX_SIDE_PIXELS
    while len(data) > MAX_BASE64_LENGTH:
        image.thumbnail((side_pixels, side_pixels))
        image.save(output := io.BytesIO(), "JPEG", quality=90)
        data, side_pixels = base64.b64encode(output.getvalue()).decode(), side_pixels * 3 // 4
    return block | {"mimeType": "image/jpeg", "data": data}
