"""The label that marks a file as synthetic: writing it, and reading it back."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

import c2pa

from swapcli.errors import SwapError
from swapcli.media.formats import LOCAL_ONLY, open_picture

SOURCE_TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/compositeWithTrainedAlgorithmicMedia"
XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/"'
    ' xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:CreatorTool="swapcli"'
    f' Iptc4xmpExt:DigitalSourceType="{SOURCE_TYPE}"/>'
    "</rdf:RDF></x:xmpmeta>"
).encode()
CONTAINER_TAG = f"Synthetic: face swapped with swapcli. {SOURCE_TYPE}"

_OFFLINE = {
    "verify": {"remote_manifest_fetch": False, "ocsp_fetch": False},
    "builder": {"thumbnail": {"enabled": False}},
}


def sign(source: IO[bytes], destination: Path, media_type: str) -> None:
    """Write `source` to `destination` with signed Content Credentials."""
    from swapcli.media.signing import signer

    action = {"action": "c2pa.edited", "digitalSourceType": SOURCE_TYPE, "softwareAgent": {"name": "swapcli"}}
    manifest = {
        "claim_generator_info": [{"name": "swapcli"}],
        "assertions": [{"label": "c2pa.actions", "data": {"actions": [action]}}],
    }
    try:
        with c2pa.Context.from_dict(_OFFLINE) as context, destination.open("w+b") as signed, signer() as key:
            builder = c2pa.Builder(manifest, context)
            builder.set_intent(c2pa.C2paBuilderIntent.EDIT)
            builder.sign(key, media_type, source, signed)
    except c2pa.C2paError as error:
        raise SwapError(f"could not sign the result: {error}") from error


@dataclass(frozen=True)
class Label:
    tagged: bool  # in XMP, or in a video container's tag
    credentials: str  # "valid", "invalid" (changed since signing), or "none" if none say that it is synthetic

    @property
    def synthetic(self) -> bool:
        return self.tagged or self.credentials == "valid"


def verify(path: str | Path) -> Label:
    """What a picture or a video says of itself."""
    path = Path(path)
    if not path.is_file():
        raise SwapError(f"{path}: no such file")
    tags, kind = _tags(path)
    return Label(SOURCE_TYPE in tags, _credentials(path, kind))


def _tags(path: Path) -> tuple[str, str]:
    """The text where a label would be, and the file's kind by its contents."""
    try:
        with open_picture(path) as image:
            text = [image.info.get(key) for key in ("xmp", "XML:com.adobe.xmp", "comment")]
            return str(text), str(image.format).lower()
    except SwapError:
        import av

        try:
            with av.open(f"file:{path.absolute()}", container_options=LOCAL_ONLY) as video:
                return str(video.metadata), video.format.name.split(",")[0]
        except av.FFmpegError as error:
            raise SwapError(f"{path}: not a picture or a video") from error


def _credentials(path: Path, kind: str) -> str:
    try:
        with c2pa.Context.from_dict(_OFFLINE) as context, path.open("rb") as file:
            reader = c2pa.Reader(kind, file, context=context)
            manifest, state = reader.get_active_manifest() or {}, reader.get_validation_state()
    except c2pa.C2paError:
        return "none"
    lists = [entry["data"]["actions"] for entry in manifest.get("assertions", []) if "c2pa.actions" in entry["label"]]
    if not any(action.get("digitalSourceType") == SOURCE_TYPE for actions in lists for action in actions):
        return "none"
    return "invalid" if state == "Invalid" else "valid"
