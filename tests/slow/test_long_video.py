import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SCRIPT = """
import resource, sys, torch, brdemo
from brdemo.features.video_features import VideoFeatures

recognizer, frames = brdemo.Recognizer(sys.argv[1]), 8 * 3600 * 2
labels = [f"step {index}" for index in range(2000)]
prompts = recognizer.head.encode_semantic_prompts(recognizer.backbone, labels).mean(0)
video = VideoFeatures.from_embeddings(prompts[torch.arange(frames) // 20 % 2000])
for length in (5000, frames):
    recognizer.predict("", video.slice_frames(slice(length)), labels)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def test_memory_does_not_grow_with_length_times_labels(tiny_actions):
    result = subprocess.run([sys.executable, "-c", SCRIPT, tiny_actions], capture_output=True, text=True, check=True)
    short, eight_hours = map(int, result.stdout.split())
    print(f"2,000 labels: peak {short / 1e6:.2f} GB for 42 minutes, {eight_hours / 1e6:.2f} GB for 8 hours")
    assert eight_hours < 1.2 * short
