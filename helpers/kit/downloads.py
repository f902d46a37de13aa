"""The per-user cache, and downloads into it that are whole or absent."""

import os
from dataclasses import dataclass
from pathlib import Path

import pooch
import requests
from tqdm.auto import tqdm

from helpers.kit.errors import CourseError

CACHE_VARIABLE = "COURSE_CACHE"
TIMEOUT_SECONDS = 20


class DownloadFailed(CourseError):
    def _render_traceback_(self) -> list[str]:
        """Keep the message on one line: wrapping would cut its addresses at their hyphens."""
        return [str(self)]


@dataclass(frozen=True)
class Archive:
    url: str
    md5: str
    megabytes: int

    @property
    def path(self) -> Path:
        return cache_folder() / self.url.rpartition("/")[2]


def cache_folder() -> Path:
    chosen = os.environ.get(CACHE_VARIABLE) or pooch.os_cache("densities-and-doubt")
    return Path(chosen).expanduser().absolute()


def download(archive: Archive) -> Path:
    """Return the archive's file, downloading it unless a copy with the right checksum is there."""

    def announce_and_get(url: str, partial: str, _registry: object) -> None:
        if archive.path.exists():
            print(f"{archive.path} fails its checksum, so it will not be used.")
        print(f"Downloading {archive.megabytes} MB from {url} to {cache_folder()}", flush=True)
        total = archive.megabytes * 10**6
        with tqdm(total=total, unit="B", unit_scale=True, leave=False) as bar:
            get = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16, timeout=TIMEOUT_SECONDS)
            get(url, partial, None)

    pooch.get_logger().setLevel("WARNING")
    name = archive.path.name
    try:
        # Pooch writes to a temporary name, and renames the file only once its checksum is right.
        pooch.retrieve(
            archive.url, f"md5:{archive.md5}", name, cache_folder(), downloader=announce_and_get
        )
    except requests.HTTPError as error:
        raise DownloadFailed(f"The server would not send {name} ({error}).") from None
    except requests.RequestException:
        raise DownloadFailed(f"The connection failed while fetching {name}.") from None
    except ValueError:
        raise DownloadFailed(f"The download of {name} failed its checksum.") from None
    return archive.path
