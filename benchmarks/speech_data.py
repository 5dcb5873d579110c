"""The recordings, sentences and videos of the speech benchmark.

`packages` is a directory into which these Debian packages were extracted with `dpkg -x`: asterisk-core-sounds-en and
asterisk-core-sounds-en-wav (telephone prompts at 8 kHz, read by Allison Smith), pocketsphinx-testdata (LibriVox),
asterisk-moh-opsound-wav (music) and fortunes (unrelated sentences). The paraphrases in speech_paraphrases.csv and the
pairs in speech_sentences.csv are model-written.
"""

import csv
import gzip
import random
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brdemo.speech.voice_activity import SAMPLE_RATE


@dataclass(frozen=True)
class Utterance:
    path: Path
    text: str
    paraphrase: str


def read_table(name: str) -> list[dict[str, str]]:
    with (Path(__file__).parent / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def load_utterances(packages: Path, split: str) -> list[Utterance]:
    """Return the utterances of `split`, which is "calibration" or "test", with their published texts."""
    prompts = gzip.decompress((packages / "usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz").read_bytes())
    librivox = packages / "usr/share/pocketsphinx/test/data/librivox"
    recordings = {
        name: (packages / f"usr/share/asterisk/sounds/en_US_f_Allison/{name}.wav", text)
        for name, text in re.findall(r"(?m)^(\S+): +(.*)", prompts.decode())
    } | {
        name: (librivox / f"{name}.wav", text)
        for text, name in re.findall(r"<s> (.*) </s> \((.*)\)", (librivox / "transcription").read_text())
    }
    rows = [row for row in read_table("speech_paraphrases.csv") if row["split"] == split]
    utterances = [Utterance(*recordings[row["recording"]], row["paraphrase"]) for row in rows]
    return random.Random(0).sample(utterances, len(utterances))


def list_music(packages: Path) -> list[Path]:
    return sorted(packages.glob("usr/share/asterisk/moh/*.wav"))


def load_unrelated_sentences(packages: Path, count: int) -> list[str]:
    """Return `count` sentences on many subjects."""
    paths = sorted(path.with_suffix("") for path in packages.glob("usr/share/games/fortunes/*.dat"))
    text = " ".join(" ".join(path.read_text(errors="replace").split()) for path in paths)
    sentences = dict.fromkeys(re.findall(r"(?<=[.!?%] )[A-Z][A-Za-z,' ]{3,160}[.!?]", text))
    return random.Random(0).sample(list(sentences), count)


def read_audio(path: Path) -> np.ndarray:
    command = ["ffmpeg", "-v", "error", "-i", str(path), "-ar", str(SAMPLE_RATE), "-ac", "1", "-f", "f32le", "-"]
    return np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, np.float32)


def join_recordings(recordings: Sequence[Path], pauses: Sequence[float]) -> tuple[np.ndarray, list[float]]:
    """Return `recordings` in a row, each after its pause in seconds, and their start times."""
    parts, starts = [np.zeros(0, np.float32)], []
    for path, pause in zip(recordings, pauses, strict=True):
        parts.append(np.zeros(int(pause * SAMPLE_RATE), np.float32))
        starts.append(sum(map(len, parts)) / SAMPLE_RATE)
        parts.append(read_audio(path))
    return np.concatenate([*parts, np.zeros(SAMPLE_RATE, np.float32)]), starts


def write_with_audio(path: Path, silent_video: Path, samples: np.ndarray) -> Path:
    """Write `silent_video`, looped to the length of `samples`, with them as its AAC track."""
    command = ["ffmpeg", "-v", "error", "-y", "-stream_loop", "-1", "-i", str(silent_video)]
    command += ["-f", "f32le", "-ar", str(SAMPLE_RATE), "-i", "-", "-map", "0:v", "-map", "1:a", "-c:v", "copy"]
    subprocess.run([*command, "-t", str(len(samples) / SAMPLE_RATE), str(path)], input=samples.tobytes(), check=True)
    return path
