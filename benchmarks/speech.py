"""Search in speech: accuracy on real recordings, the match calibration, transcription speed and query latency.

python -m benchmarks.speech accuracy PACKAGES DATA [SPLIT]
python -m benchmarks.speech calibrate PACKAGES DATA
python -m benchmarks.speech speed PACKAGES DATA
python -m benchmarks.speech latency PACKAGES [HOURS]

`benchmarks.speech_data` describes PACKAGES. Settings are chosen on the split "calibration", and reported on "test".
"""

import csv
import gzip
import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from statistics import median, quantiles
from typing import Annotated

import numpy as np
import psutil
import pyarrow as pa
import typer
from scipy.optimize import minimize

from benchmarks import speech_data
from brdemo.gallery.connection import GalleryConnection
from brdemo.gallery.gallery import Gallery
from brdemo.gallery.results import MATCH_THRESHOLD
from brdemo.gallery.speech_search import SpeechMatch, search_speech
from brdemo.gallery.storage.store import GalleryStore
from brdemo.gallery.storage.transcript_table import SCHEMA, Column, StoredPassage, to_row
from brdemo.speech.matching import compute_paraphrase_features
from brdemo.speech.sentence_encoder import get_sentence_encoder
from brdemo.speech.terms import to_terms
from brdemo.speech.transcript import Word, build_passages, join_words, split_words
from brdemo.speech.voice_activity import SAMPLE_RATE
from brdemo.video.writer import write_video

MODEL = "fast"
UTTERANCES_PER_VIDEO = 3
MUSIC_GAIN = 0.25  # Of the speech's level: 12 dB below it.
TOLERANCE_SECONDS = 2
WORDS_PER_HOUR = 9000
NEGATIVE_WEIGHT = 4  # Most queries are visual, so a false match is likelier than a miss.
UNRELATED_SENTENCES = 1500  # About two hours of talk.
CALIBRATION_SIZES = (30, 200, UNRELATED_SENTENCES)

app = typer.Typer(add_completion=False)


@app.command("accuracy")
def measure_accuracy(packages: Path, data: Path, split: Annotated[str, typer.Argument()] = "test") -> None:
    """Mix the utterances into silent clips, a third of them over music, and search for each."""
    utterances, rng = speech_data.load_utterances(packages, split), random.Random(0)
    clips, music = sorted((data / "msrvtt-val").glob("*.mp4")), speech_data.list_music(packages)
    with tempfile.TemporaryDirectory() as temp_directory:
        targets = []
        for index, group in enumerate(batched(utterances, UTTERANCES_PER_VIDEO)):
            samples, starts = speech_data.join_recordings([u.path for u in group], [rng.uniform(1, 8) for _ in group])
            if index % 3 == 0:
                background = speech_data.read_audio(music[index // 3 % len(music)])[10 * SAMPLE_RATE :][: len(samples)]
                samples = samples + background * MUSIC_GAIN * samples[samples != 0].std() / background.std()
            video = speech_data.write_with_audio(Path(temp_directory, f"{index}.mp4"), clips[index], samples)
            targets += [(video.name, start) for start in starts]
        gallery = Gallery(Path(temp_directory, ".gallery"), MODEL)
        print(gallery.index(temp_directory).summary())
        store = GalleryConnection(gallery.folder).open()
        names = {video.content_hash: video.name for video in gallery.videos()}
        counts: Counter[str] = Counter()
        errors = []
        for utterance, (name, start) in zip(utterances, targets, strict=True):
            queries = {
                "words": utterance.text,
                "quoted words": f'"{utterance.text}"',
                "paraphrase": utterance.paraphrase,
            }
            for kind, query in queries.items():
                matches = find_matches(store, query)
                ranks = [
                    rank
                    for rank, match in enumerate(matches)
                    if names[match.content_hash] == name and abs(match.start - start) <= TOLERANCE_SECONDS
                ]
                counts.update({f"{kind}, first": 0 in ranks, f"{kind}, among the matches": bool(ranks)})
                if kind == "words" and ranks:
                    errors.append(abs(matches[ranks[0]].start - start))
                elif kind != "quoted words" and 0 not in ranks:
                    print(f"  {kind}: {query!r} gave {[(match.text, match.score) for match in matches[:2]]}")
            first_hits = {kind: gallery.search(query, 1).results for kind, query in queries.items()}
            for kind, hits in first_hits.items():
                is_right = any(hit.video == name and abs(hit.start - start) <= TOLERANCE_SECONDS for hit in hits)
                counts[f"{kind}, first in the ranking with frames"] += is_right
        for label, count in sorted(counts.items()):
            print(f"{label}: {count} of {len(utterances)} ({count / len(utterances):.0%})")
        print(f"start time error: median {median(errors):.2f} s, maximum {max(errors):.2f} s")
        with (data / "msrvtt-val" / "captions.csv").open(encoding="utf-8") as file:
            captions = [row["caption"] for row in csv.DictReader(file)][:200]
        print(f"visual queries that match speech: {sum(bool(find_matches(store, c)) for c in captions)} of 200")


def find_matches(store: GalleryStore, query: str) -> list[SpeechMatch]:
    return [match for match in search_speech(store, query, 10).matches if match.score >= MATCH_THRESHOLD]


@app.command("calibrate")
def fit_paraphrase_weights(packages: Path, data: Path) -> None:
    """Fit a logistic regression: paraphrases against queries with their nearest unrelated sentence."""
    pairs = [(u.paraphrase, u.text) for u in speech_data.load_utterances(packages, "calibration")]
    pairs += [(row["paraphrase"], row["sentence"]) for row in speech_data.read_table("speech_sentences.csv")]
    with gzip.open(data / "captions" / "msrvtt-train-9k.csv.gz", "rt", encoding="utf-8") as file:
        visual_queries = random.Random(0).sample([row["caption"] for row in csv.DictReader(file)], 250)
    subjects = (Path(__file__).parents[1] / "recipes" / "absent.txt").read_text(encoding="utf-8").splitlines()
    visual_queries += subjects + [subject.split()[-1] for subject in subjects]
    sentences = speech_data.load_unrelated_sentences(packages, UNRELATED_SENTENCES)
    paraphrases, targets = zip(*pairs, strict=True)
    encode = get_sentence_encoder().encode_texts
    pair_similarities = (encode(paraphrases) * encode(targets)).sum(1)
    queries = [*visual_queries, *paraphrases]
    similarities = encode(queries) @ encode(sentences).T

    def compute_features(query: str, passage: str, similarity: float, size: int) -> list[float]:
        term_count = min(len(to_terms(query)), len(to_terms(passage)))
        return [*compute_paraphrase_features(similarity, term_count, size), 1]

    # Both have the shape (gallery sizes, examples, features).
    positives = np.array(
        [
            [
                compute_features(*pair, similarity, size)
                for pair, similarity in zip(pairs, pair_similarities, strict=True)
            ]
            for size in CALIBRATION_SIZES
        ]
    )
    negatives = np.array(
        [
            [
                compute_features(query, sentences[row.argmax()], row.max(), size)
                for query, row in zip(queries, similarities[:, :size], strict=True)
            ]
            for size in CALIBRATION_SIZES
        ]
    )

    def compute_loss(weights: np.ndarray) -> float:
        positive_loss, negative_loss = np.logaddexp(0, -positives @ weights), np.logaddexp(0, negatives @ weights)
        return positive_loss.mean() + NEGATIVE_WEIGHT * negative_loss.mean()

    fitted = minimize(compute_loss, np.zeros(positives.shape[-1])).x
    print(f"PARAPHRASE_WEIGHTS = {tuple(fitted[:-1].round(2).tolist())}, PARAPHRASE_BIAS = {fitted[-1]:.2f}")
    for size, is_found, is_false in zip(
        CALIBRATION_SIZES, positives @ fitted >= 0, negatives @ fitted >= 0, strict=True
    ):
        print(f"{size} passages: {is_found.mean():.0%} of paraphrases and {is_false.mean():.0%} of other queries match")


@app.command("speed")
def measure_speed(packages: Path, data: Path) -> None:
    """Time the transcription of continuous speech, music and silence, once the frames are indexed."""
    recordings = [utterance.path for utterance in speech_data.load_utterances(packages, "test")]
    speech, _ = speech_data.join_recordings(recordings, [0.1] * len(recordings))
    music = np.concatenate(
        [speech_data.read_audio(path)[: 60 * SAMPLE_RATE] for path in speech_data.list_music(packages)]
    )
    noise = np.random.default_rng(0).normal(0, 0.02, len(speech)).astype(np.float32)
    tracks = {
        "warm-up": speech[: 5 * SAMPLE_RATE],
        "speech": speech,
        "music": music,
        "noise": noise,
        "silence": 0 * noise,
    }
    with tempfile.TemporaryDirectory() as temp_directory:
        still = write_still_video(Path(temp_directory, "still.mp4"))
        gallery = Gallery(Path(temp_directory, "gallery"), MODEL)
        for name, samples in tracks.items():
            video = speech_data.write_with_audio(Path(temp_directory, f"{name}.mp4"), still, samples)
            gallery.index(video, speech=False)
            start_time, start_cpu_time = time.perf_counter(), get_cpu_seconds()
            report, seconds = gallery.index(video), len(samples) / SAMPLE_RATE
            print(
                f"{name}, {seconds:.0f} s: {seconds / (time.perf_counter() - start_time):.1f} times real time, "
                f"{seconds / (get_cpu_seconds() - start_cpu_time):.1f} s for each CPU second, "
                f"{'text' if report.transcribed else 'no text'}"
            )


def write_still_video(path: Path) -> Path:
    write_video(path, [(second, np.zeros((48, 64, 3), np.uint8)) for second in range(10)], 1)
    return path


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and its decoders."""
    return sum(sum(process.cpu_times()[:4]) for process in (psutil.Process(), *psutil.Process().children()))


@app.command("latency")
def measure_latency(packages: Path, hours: Annotated[int, typer.Argument()] = 1000) -> None:
    """Time queries over synthetic transcripts: real sentences, repeated with noise in their embeddings."""
    words = split_words(" ".join(speech_data.load_unrelated_sentences(packages, 10_000)))
    passages = build_passages([Word(word, 0.4 * i, 0.4 * (i + 1)) for i, word in enumerate(words)], "transcript")
    rows = pa.Table.from_pylist([to_row(StoredPassage("", passage)) for passage in passages], SCHEMA)
    centres = get_sentence_encoder().encode_texts([passage.text for passage in passages[:UNRELATED_SENTENCES]])
    rows_per_hour, rng = round(len(rows) * WORDS_PER_HOUR / len(words)), np.random.default_rng(0)

    def generate_batches() -> Iterator[pa.RecordBatch]:
        for hour in range(hours):
            indices = rng.choice(len(rows), rows_per_hour, replace=False)
            embeddings = centres[indices % len(centres)] + rng.normal(0, 0.03, (len(indices), centres.shape[1]))
            embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
            columns = dict(zip(SCHEMA.names, rows.take(indices).columns, strict=True)) | {
                Column.CONTENT_HASH: [f"{hour:032x}"] * len(indices),
                Column.EMBEDDING: pa.FixedSizeListArray.from_arrays(embeddings.astype("f2").ravel(), centres.shape[1]),
                Column.IS_EMBEDDED: [True] * len(indices),
            }
            yield from pa.table(columns, SCHEMA).to_batches()

    with tempfile.TemporaryDirectory() as temp_directory:
        Gallery(temp_directory, MODEL).refresh()
        store = GalleryConnection(temp_directory).open()
        store.transcripts.table.add(pa.RecordBatchReader.from_batches(SCHEMA, generate_batches()))
        store.transcripts.rebuild_text_index()
        store.transcripts.update_indexes()
        print(f"{hours} hours, {store.transcripts.table.count_rows():,} passages")
        queries = {
            "paraphrase": [row["paraphrase"] for row in speech_data.read_table("speech_sentences.csv")],
            "words": [join_words(passage.words[:6]) for passage in passages[:40]],
            "quoted phrase": [f'"{join_words(passage.words[:4])}"' for passage in passages[40:80]],
        }
        search_speech(store, "the first query loads the indexes", 10)
        for kind, texts in queries.items():
            wall_times, cpu_times = zip(*(time_query(store, text) for text in texts), strict=True)
            print(
                f"{kind}: median {median(wall_times):.0f} ms, p90 {quantiles(wall_times, n=10)[-1]:.0f} ms; "
                f"median CPU time {median(cpu_times):.0f} ms"
            )


def time_query(store: GalleryStore, text: str) -> tuple[float, float]:
    """Return the wall time and the CPU time in milliseconds, including the query's embedding."""
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    search_speech(store, text, 10)
    return 1000 * (time.perf_counter() - start_time), 1000 * (time.process_time() - start_cpu_time)


if __name__ == "__main__":
    app()
