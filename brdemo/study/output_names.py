"""Names the video files that are written for a result, and finds the result's region."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from brdemo.actions.results import Recognition
from brdemo.errors import InputError
from brdemo.regions import Region, parse_regions
from brdemo.sources import get_files, get_region
from brdemo.utils.filesystem import get_output_subdirectory, sanitize_name, truncate_name

# With a region, a label and timestamps, a name stays within 255 bytes.
MAX_STEM_BYTES, MAX_REGION_BYTES = 140, 40

RegionList = str | Iterable[str | Region] | None


def get_output_prefix(result: Recognition, video: Path, directory: str | Path) -> tuple[Path, str]:
    """Return the directory for the files of `result`, and the start of their names: the source's stem and the region.

    The directory mirrors the video's name, so that `day1/a.mp4` and `day2/a.mp4` stay apart.
    """
    source_name = video.name if len(get_files(video)) > 1 else result.video
    prefix = truncate_name(PurePosixPath(source_name).stem, MAX_STEM_BYTES)
    if result.region:
        prefix += f"_{truncate_name(sanitize_name(result.region), MAX_REGION_BYTES)}"
    return get_output_subdirectory(Path(directory).expanduser(), result.video), prefix


def resolve_regions(result: Recognition, video: Path, regions: RegionList) -> tuple[Region | None, list[Region]]:
    """Return the region of `result`, and the other `regions`. Raise InputError if its rectangle is not given."""
    regions_by_name = {region.name: region for region in (get_region(video), *parse_regions(regions)) if region}
    if result.region and result.region not in regions_by_name:
        raise InputError(f"The result is for the region '{result.region}', which is not among `regions`.")
    return regions_by_name.pop(result.region or "", None), list(regions_by_name.values())
