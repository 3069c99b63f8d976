"""A prompt with images."""

import base64
import hashlib
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ape.config import Config
from ape.data import field_for
from ape.errors import InputError, describe
from ape.messages import Message
from ape.plugins import Folder, read_rows
from ape.text import shorten

_LARGEST = 20_000_000
_KINDS = re.compile(
    rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)", re.DOTALL
)


class WithImages:
    """One turn: the template's text, and the images in the row's fields `images`."""

    def __init__(
        self,
        template: str | None,
        schema: type[BaseModel],
        config: Config,
        folder: Folder,
        images: str | list[str] = "image",
        image_folder: str | None = None,
    ) -> None:
        self._text = folder.find("prompt", "mustache", "[prompt]")(template, schema, config)
        names = [images] if isinstance(images, str) else images
        self._fields = [field_for(schema, name, "[prompt] images") for name in names]
        data = config.folder / Path(config.data.path).expanduser()
        beside = config.folder if "://" in config.data.path else data.parent
        root = config.folder / Path(image_folder).expanduser() if image_folder else beside
        self._root = root.resolve()
        self._digest = hashlib.sha256()
        for line, cells in read_rows(config, folder, schema) if self._fields else ():
            try:
                for url in self._urls(schema.model_validate(cells)):
                    self._digest.update(url.encode())
            except (InputError, OSError, ValueError) as error:
                raise InputError(f"{config.data.path}, line {line}: {describe(error)}") from None

    def __call__(self, row: Any) -> list[Message]:
        return [Message("user", self._text(row), images=self._urls(row))]

    def identity(self, config: Config) -> Any:
        """The template's partials, and the images of all rows."""
        partials = self._text.identity(config)
        return [partials, self._digest.hexdigest()] if self._fields else partials

    def _urls(self, row: Any) -> tuple[str, ...]:
        cells = (getattr(row, field) for field in self._fields)
        listed = (item for cell in cells for item in (cell if isinstance(cell, list) else [cell]))
        return tuple(_url(item, self._root) for item in listed if item)


def _url(image: Any, root: Path) -> str:
    if isinstance(image, dict):  # as the Hugging Face hub stores one
        image = image.get("bytes") or image.get("path")
    if isinstance(image, str) and image.startswith(("https://", "http://", "data:image/")):
        return image
    name = "The image" if isinstance(image, bytes) else f"The image {shorten(repr(image), 200)}"
    if not isinstance(image, bytes):
        path = (root / str(image).strip()).resolve()
        # A dataset from elsewhere must not be able to send the user's other pictures.
        if not (path.is_relative_to(root) and path.is_file()):
            raise InputError(f"{name} is not a file within {root}. See [prompt] image_folder.")
        with path.open("rb") as file:
            image = file.read(_LARGEST + 1)
    if len(image) > _LARGEST:
        raise InputError(f"{name} is over the limit of {_LARGEST:,} bytes.")
    if not (kind := _KINDS.match(image)):
        raise InputError(f"{name} is not a PNG, JPEG, GIF or WebP.")
    return f"data:image/{kind.lastgroup};base64,{base64.b64encode(image).decode()}"
