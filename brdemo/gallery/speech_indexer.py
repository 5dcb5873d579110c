"""`SpeechIndexer`: the part of an indexing run that follows the frames. It stores dates, subtitles and transcripts."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path

from brdemo.errors import ModelError, VideoError
from brdemo.gallery.results import IndexReport
from brdemo.gallery.storage.file_table import VideoFile
from brdemo.gallery.storage.status_table import SpeechStatus, compute_sidecar_digest
from brdemo.gallery.storage.store import COMMIT_SECONDS, GalleryStore
from brdemo.gallery.storage.transcript_table import StoredPassage
from brdemo.speech.container import ContainerInfo, read_container
from brdemo.speech.sentence_encoder import get_sentence_encoder
from brdemo.speech.sidecars import find_sidecars
from brdemo.speech.subtitles import build_tag_passages, read_subtitles
from brdemo.speech.transcriber import TRANSCRIBING_STAGE, get_batch_size, transcribe_windows
from brdemo.speech.transcript import Passage, Source, build_passages, split_final_passages
from brdemo.speech.voice_activity import SpeechWindow, iter_speech_windows
from brdemo.utils.progress import ProgressCallback, track_progress
from brdemo.video.files import format_video_error

READING_STAGE = "Reading subtitles"
# A shorter title is found by its words only, so that a silent video with a title needs no sentence encoder.
MIN_EMBEDDED_TAG_WORDS = 6
# Progress is reported, and so cancellation is possible, after this many passages.
PASSAGES_PER_STEP = 128


class SpeechIndexer:
    """Updates the entries at `paths` (all if None), and those that have never been read. The caller holds the lock.

    Passages are committed before the status that accounts for them, so a run that is killed repeats its last step.
    """

    def __init__(
        self, store: GalleryStore, paths: Collection[Path] | None, report: IndexReport, progress: ProgressCallback
    ) -> None:
        self.store, self.report, self.progress = store, report, progress
        self.statuses = store.statuses.read_statuses()
        entries = store.files.read_files()
        selected_hashes = {
            file.content_hash
            for file in entries
            if paths is None or file.path in paths or file.content_hash not in self.statuses
        }
        self.files_by_hash: dict[str, list[VideoFile]] = defaultdict(list)
        """The intact entries of each selected video."""
        for file in entries:
            if file.content_hash in selected_hashes and file.is_intact():
                self.files_by_hash[file.content_hash].append(file)
        self.new_files: list[VideoFile] = []
        self.new_passages: list[StoredPassage] = []
        self.new_statuses: dict[str, SpeechStatus] = {}
        self.stored_hashes = store.transcripts.get_content_hashes()
        self.last_commit_time = time.monotonic()
        self.encoder_error: ModelError | None = None

    def read_containers(self) -> None:
        """Store the dates, subtitles and tags of the videos that are new or whose sidecars changed."""
        sidecars_by_path = find_sidecars(file.path for files in self.files_by_hash.values() for file in files)
        pending = []
        for content_hash, files in self.files_by_hash.items():
            sidecars = [sidecar for file in files for sidecar in sidecars_by_path.get(file.path, ())]
            status, digest = self.statuses.get(content_hash), compute_sidecar_digest(sidecars)
            is_outdated = status is None or status.sidecar_digest != digest
            if is_outdated or not all(file.stored_date for file in files):
                pending.append((files, sidecars, digest if is_outdated else None))
        if not pending:
            return
        try:
            for done, (files, sidecars, new_digest) in enumerate(track_progress(pending, READING_STAGE, self.progress)):
                report_progress = partial(self._report_reading, done, len(pending))
                try:
                    container = read_container(files[0].path, report_progress)
                except VideoError as error:
                    self.report.warnings.append(format_video_error(files[0].name, error))
                    continue
                self.new_files += [
                    replace(file, stored_date=container.recorded_at or file.recorded_at) for file in files
                ]
                if new_digest:
                    self._add_text(files[0], container, sidecars, new_digest, report_progress)
                self._commit_if_due()
        finally:
            self._commit_pending()
        if self.encoder_error:
            self.report.warnings.append(
                f"Subtitles are found by their words only, not by meaning, until you index again. {self.encoder_error}"
            )

    def transcribe_videos(self) -> None:
        """Transcribe the videos that have audio and no subtitles, each from where it was interrupted."""
        files = [
            files[0]
            for content_hash, files in self.files_by_hash.items()
            if content_hash in self.statuses and self.statuses[content_hash].resume_time is not None
        ]
        if not files:
            return
        batch: list[tuple[VideoFile, SpeechWindow | None]] = []
        try:
            with closing(self._iter_windows(files)) as windows:
                for file, window in windows:
                    batch.append((file, window))
                    # A batch spans videos, because a GPU call costs more than a short video does.
                    if sum(window is not None for _, window in batch) in (0, get_batch_size()):
                        self._transcribe_batch(batch)
                        batch = []
            self._transcribe_batch(batch)
            self.progress(TRANSCRIBING_STAGE, len(files), len(files))
        except ModelError as error:
            unfinished_count = sum(self.statuses[file.content_hash].resume_time is not None for file in files)
            self.report.warnings.append(
                f"The speech of {unfinished_count} video(s) is not searchable yet; indexing again continues. {error}"
            )
        finally:
            self._commit_pending()

    def _report_reading(self, done: int, total: int, position_seconds: float = 0) -> None:
        self.progress(READING_STAGE, done, total)

    def _add_text(
        self,
        file: VideoFile,
        container: ContainerInfo,
        sidecars: Sequence[Path],
        digest: str,
        report_progress: Callable[[], None],
    ) -> None:
        """Replace the subtitles and tags of `file`. Its transcript stays unless subtitles now replace it."""
        subtitles = read_subtitles(container, sidecars, file.duration)
        self.report.warnings += [f"{file.name}: {warning}" for warning in subtitles.warnings]
        self.report.subtitled += bool(subtitles.passages)
        tags = build_tag_passages(container.tags, file.duration)
        embedded = [*subtitles.passages, *(tag for tag in tags if len(tag.words) >= MIN_EMBEDDED_TAG_WORDS)]
        unembedded = [tag for tag in tags if len(tag.words) < MIN_EMBEDDED_TAG_WORDS]
        rows = []
        for passages in batched(embedded, PASSAGES_PER_STEP):
            report_progress()
            try:
                rows += [] if self.encoder_error else _embed_passages(file, passages)
            except ModelError as error:
                self.encoder_error = error
            if self.encoder_error:
                unembedded, digest = [*unembedded, *passages], ""
        rows += [StoredPassage(file.content_hash, passage) for passage in unembedded]
        previous = self.statuses.get(file.content_hash)
        sources: list[Source] = ["subtitles", "tags"]
        if previous and not previous.has_subtitles and not subtitles.covers_speech:
            status = replace(previous, sidecar_digest=digest)
        else:
            resume_time = 0.0 if container.has_audio and not subtitles.covers_speech else None
            status = SpeechStatus(file.content_hash, digest, subtitles.covers_speech, resume_time)
            sources.append("transcript")
        if file.content_hash in self.stored_hashes:
            # Until the new passages are committed, the status says that there are none.
            self.store.statuses.upsert_statuses([replace(status, sidecar_digest="")])
            self.store.transcripts.delete_videos([file.content_hash], sources)
        self._add_passages(rows, status)

    def _iter_windows(self, files: Sequence[VideoFile]) -> Generator[tuple[VideoFile, SpeechWindow | None], None, None]:
        """Yield the windows of each of `files` that still await transcription, then None to mark its end."""
        for done, file in enumerate(files):
            status = self.statuses[file.content_hash]
            assert status.resume_time is not None
            if file.content_hash in self.stored_hashes:
                uncommitted_start = status.pending_words[0].start if status.pending_words else status.resume_time
                self.store.transcripts.truncate_transcript(file.content_hash, uncommitted_start)

            def report_position(seconds: float, done: int = done, duration: float = file.duration) -> None:
                self.progress(TRANSCRIBING_STAGE, done + min(max(seconds, 0) / duration, 1), len(files))

            try:
                for window in iter_speech_windows(file.path, status.resume_time, file.duration, report_position):
                    yield file, window
            except VideoError as error:
                self.report.warnings.append(format_video_error(file.name, error))
            else:
                yield file, None

    def _transcribe_batch(self, batch: Sequence[tuple[VideoFile, SpeechWindow | None]]) -> None:
        windows = [window for _, window in batch if window]
        if windows:
            get_sentence_encoder()  # Fails before the transcription, which would otherwise be lost.
        words_by_window = iter(transcribe_windows(windows) if windows else ())
        for file, window in batch:
            status = self.statuses[file.content_hash]
            if window:
                passages, pending_words = split_final_passages([*status.pending_words, *next(words_by_window)])
                new_status = replace(status, resume_time=window[-1].end, pending_words=tuple(pending_words))
            else:
                passages = build_passages(status.pending_words, "transcript")
                new_status = replace(status, resume_time=None, pending_words=())
                self.report.transcribed += bool(passages)
            self._add_passages(_embed_passages(file, passages), new_status)
        self._commit_if_due()

    def _add_passages(self, passages: Sequence[StoredPassage], status: SpeechStatus) -> None:
        self.new_passages += passages
        self.statuses[status.content_hash] = self.new_statuses[status.content_hash] = status

    def _commit_if_due(self) -> None:
        if time.monotonic() - self.last_commit_time >= COMMIT_SECONDS:
            self._commit_pending()

    def _commit_pending(self) -> None:
        files, passages, statuses = self.new_files, self.new_passages, list(self.new_statuses.values())
        self.new_files, self.new_passages, self.new_statuses = [], [], {}
        self.store.files.upsert_files(files)
        self.store.transcripts.add_passages(passages)
        self.store.statuses.upsert_statuses(statuses)
        if passages:
            self.store.transcripts.update_indexes()
        self.last_commit_time = time.monotonic()


def _embed_passages(file: VideoFile, passages: Sequence[Passage]) -> list[StoredPassage]:
    embeddings = get_sentence_encoder().encode_texts([passage.text for passage in passages]) if passages else ()
    return [StoredPassage(file.content_hash, *pair) for pair in zip(passages, embeddings, strict=True)]
